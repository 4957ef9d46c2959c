// Agents that were started through something else.

import assert from "node:assert/strict";
import fs from "node:fs";

import { falseClock } from "../doubles/clock.js";
import { crash, killServer, restored } from "../rig/lost.js";
import { fullOnly, needsLinux, scenario } from "../rig/scenario.js";
import { behindRelay, installRelease, STARTS, writeRelay } from "../rig/starts.js";
import { find, kill, processes, until } from "../rig/system.js";
import { olderAgent, realAgent } from "../rig/world.js";
import { differences, portrait } from "../trials/likeness.js";

/** The soak and `--full` try every way. */
const USUAL = /temporary settings|relay|npx/;

async function started(world, command, options) {
  const pane = await world.pane(options);
  await pane.shell(`${command} --permission-mode manual --session-id ${crypto.randomUUID()}`);
  await pane.ready();
  await pane.converse("hello");
  return pane;
}

for (const [name, start] of Object.entries(STARTS)) {
  (USUAL.test(name) ? scenario : fullOnly)(
    `an agent that was started ${name} comes back the same, twice and from parking`,
    async (world) => {
      const pane = await started(world, start(world));
      const before = portrait((await pane.agent()).pid);
      for (const text of ["one", "two"]) {
        const [old, cycle] = [await pane.ready(), await world.arm("refresh", pane, text)];
        await pane.assertDelivered(cycle, text);
        assert.deepEqual(differences(before, portrait((await pane.assertRestarted(old)).pid)), []);
        const { compared } = await world.cycle(cycle);
        assert.deepEqual(new Set(compared.map(({ likeness }) => likeness)), new Set(["same"]));
      }
      await world.reaches(await world.arm("park", pane), "done");
      assert.equal((await world.json("wake", "--pane", pane.name, "--wait")).state, "done");
      assert.deepEqual(differences(before, portrait((await pane.ready()).pid)), []);
    },
  );
}

for (const name of Object.keys(STARTS).filter((name) => name.includes("relay"))) {
  scenario(`an agent that was started ${name} is brought back after a crash, but not past its relay`, async (world) => {
    world.exportAtLogin();
    const pane = await started(world, STARTS[name](world));
    const wrapper = `${name.includes("execs") ? "leaves" : "relays"}/claude`;
    await crash(world, pane);
    await pane.assertDelivered(await world.arm("refresh", pane, "after the crash"), "after the crash");

    await crash(world, pane);
    world.write(wrapper, `#!/bin/sh\nexec ${realAgent} "$@"\n`, 0o755);
    const cycle = await world.arm("refresh", pane, "past the relay");
    await world.reaches(cycle, "failed", /without the helper that its ANTHROPIC_BASE_URL led to/);
    await pane.assertNotDelivered(cycle);
  });
}

scenario("a dev server in the pane is a job to wait for, though a variable names its port", async (world) => {
  const prefix = `node ${writeRelay(world)} ~/address & until [ -s ~/address ]; do :; done; APP_URL=$(cat ~/address)`;
  const pane = await world.agent({ prefix });
  await world.reaches(await world.arm("refresh", pane), "holding", /job.*relay/);
});

scenario("a wrapper's new --settings does not replace the agent's rules", async (world) => {
  const pane = await world.agent({ flags: `--settings '{"permissions":{"deny":["WebSearch"]}}'` });
  world.script("claude", `exec ${realAgent} "$@" --settings '{}'`);
  await pane.assertDelivered(await world.arm("refresh", pane, "go on"), "go on");
  assert.ok(!world.model.asked("go on")[0].tools.includes("WebSearch"));
  assert.doesNotMatch(await pane.commandLine(), /{}/);
});

scenario("a job of the start script holds a refresh, and is named", async (world) => {
  const pane = await started(world, world.script("work", 'sleep 500 & claude "$@"'));
  const cycle = await world.arm("refresh", pane, "after the job");
  await world.reaches(cycle, "holding", /sleep 500/);
  const [root, table] = [await pane.rootPid(), await processes()];
  const terminal = table.find(({ pid }) => pid === root).tty;
  await kill(table.find(({ tty, command }) => tty === terminal && command === "sleep 500").pid);
  await pane.assertDelivered(cycle, "after the job");
});

scenario(
  "a relay that its wrapper has left behind is still known after the clock was set forward",
  async (world) => {
    const pane = await started(world, STARTS["through a wrapper that leaves a relay and execs"](world));
    const { env, jump } = falseClock(world);
    jump(3600);
    await pane.assertDelivered(await world.arm("refresh", pane, "an hour on", { env }), "an hour on");
  },
  { skip: needsLinux("a false clock") },
);

scenario(
  "a relay that a restart would not start again refuses the refresh, until a person accepts that",
  async (world) => {
    const pane = await started(world, world.script("work", behindRelay(world)));
    const before = await pane.agent();
    const { kind, losses, refusal } = await world.json("refresh", "--pane", pane.name);
    assert.deepEqual([kind, losses.length], ["would_lose", 1]);
    assert.match(refusal, /depends on \S+ \(pid \d+\).*--accept-loss helper:/);
    assert.equal((await world.json("sweep", "--dry-run")).dry_run.panes[0].verdict, "refused");
    assert.equal((await world.cli("refresh", "--pane", pane.name, "--accept-loss", "history")).code, 3);
    await pane.assertUntouched(before);

    const cycle = await world.arm("refresh", pane, "--when", "now", "--accept-loss", losses[0].name);
    await world.reaches(cycle, "done");
    assert.match((await world.cli("status", cycle)).stdout, /history +same[^]*helpers +loss accepted/);
  },
);

scenario("an agent that comes back different is never done, and gets no prompt", async (world) => {
  const elsewhere = world.mkdir("home/project/elsewhere");
  for (const [change, how] of [
    ["unset FLAVOUR", /without its variable FLAVOUR/],
    ["umask 000", /umask/],
    [`cd ${elsewhere}`, /in the folder \S+elsewhere|exited/],
  ]) {
    world.install(realAgent);
    const pane = await world.agent({ prefix: "FLAVOUR=quince" });
    world.script("claude", `${change}; exec ${realAgent} "$@"`);
    const cycle = await world.arm("refresh", pane, "only for the same agent");
    await world.reaches(cycle, "failed", how);
    await pane.assertNotDelivered(cycle);
  }
});

scenario(
  "what a wrapper does besides forcing bypass mode is kept",
  async (world) => {
    world.write("home/.claude/settings.json", { skipDangerousModePermissionPrompt: true });
    world.script("claude", `TEAM=pears IS_SANDBOX=1 exec ${realAgent} --dangerously-skip-permissions --verbose "$@"`);
    const pane = await world.agent({ flags: "" });
    await pane.press("BTab");
    await pane.shows(/(auto|manual) mode on/);
    const { mode } = await pane.assertDelivered(await world.arm("refresh", pane, "narrow"), "narrow");
    const after = portrait((await pane.ready()).pid);
    assert.match(mode, /^(auto|default)$/);
    assert.deepEqual([after.$TEAM, after["--verbose"]], ["pears", ""]);
  },
  { skip: needsLinux("reading another process's variables") },
);

fullOnly("a version manager's upgrade is noticed and followed, also once the old release has gone", async (world) => {
  world.remove("bin/claude");
  const use = (folder) => world.exportAtLogin({ PATH: `${folder}:${world.env.PATH}` });
  const old = installRelease(world, "2.1.1", olderAgent);
  use(old);
  const panes = [];
  while (panes.length < 2) panes.push(await world.agent({ prefix: `PATH=${old}:$PATH` }));
  use(installRelease(world, "2.1.2"));
  assert.match((await world.listed(panes[0])).outdated.join(), /installed/);

  const before = await panes[0].agent();
  await panes[0].assertDelivered(await world.arm("refresh", panes[0], "newer"), "newer");
  const { version } = await panes[0].ready();
  assert.notEqual(version, before.version);
  world.remove("home/installs/claude/2.1.1");
  await killServer(world, panes);
  for (const pane of await restored(world)) assert.equal((await pane.ready()).version, version);
});

scenario(
  "an agent inside a tool with its own terminal is found, sent to and restarted",
  async (world) => {
    const pane = await world.pane();
    await pane.shell("clear; script -qc bash /dev/null");
    await until("the inner shell", async () => (await pane.format("pane_current_command")) === "script");
    await pane.shell("claude --permission-mode manual");
    const before = await pane.ready();
    await pane.assertDelivered(await world.arm("send", pane, "typed"), "typed");
    await pane.assertDelivered(await world.arm("refresh", pane, "restarted"), "restarted");
    await pane.assertRestarted(before);
  },
  { skip: needsLinux("this form of script(1)") },
);

scenario("--channels is kept, and a flag that named a pipe gets advice that can be followed", async (world) => {
  const flags = `--channels plugin:chat@example --mcp-config <(echo '{"mcpServers":{}}')`;
  const pane = await world.agent({ flags });
  const { refusal, losses } = await world.json("refresh", "--pane", pane.name);
  assert.match(refusal, /save the text that came through that pipe in a file/);
  await pane.assertDelivered(await world.arm("refresh", pane, "on", "--accept-loss", losses[0].name), "on");
  assert.match(await pane.commandLine(), /--channels plugin:chat@example/);
});

scenario("other tools see the pane as running the agent", async (world) => {
  const pane = await world.agent({ flags: "--effort low" });
  const { sessionId } = await pane.agent();
  await world.reaches(await world.arm("refresh", pane), "done");
  // tmux-resurrect saves this command line, and types it into a new shell.
  const root = await pane.rootPid();
  const { command, pid } = (await processes()).find(({ parent }) => parent === root);
  assert.match(command, new RegExp(`^claude .*--resume ${sessionId}`));
  await killServer(world, [pane]);
  await until("its end", async () => !(await find(pid)));
  const rebuilt = await world.pane();
  await rebuilt.shell(command);
  assert.equal((await rebuilt.ready()).sessionId, sessionId);
  assert.match(await rebuilt.commandLine(), /--effort low/);
});

scenario("after a refresh, Ctrl-Z and fg work, and the shell has its folder, variables and history", async (world) => {
  const cwd = world.mkdir("home/project/deep");
  const pane = await world.pane();
  await pane.shell("export FLAVOUR=quince UID; cd deep");
  await pane.shell("claude --permission-mode manual");
  await pane.ready();
  await pane.assertDelivered(await world.arm("refresh", pane, "back"), "back");
  const { pid } = await pane.ready();
  await pane.press("C-z");
  await pane.shell("fg");
  await pane.ready();
  await pane.converse("still here");
  assert.equal(pane.lastSeen.pid, pid);
  await pane.say("/exit");
  await pane.shell('(echo "$PWD $FLAVOUR"; history) >~/part; mv ~/part ~/shell');
  assert.match(
    await until("the shell's answer", () => world.read("home/shell")),
    new RegExp(`^${cwd} quince\n[^]*cd deep`),
  );
  assert.deepEqual(fs.readdirSync(`${world.state}/shells`), []);
});
