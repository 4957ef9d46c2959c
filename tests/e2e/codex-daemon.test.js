// Sweeps that restart Codex's shared daemon.

import assert from "node:assert/strict";
import fs from "node:fs";

import { CODEX_KEY, newestCodex, olderCodex } from "../rig/codex.js";
import { armSweep, sweepSays } from "../rig/fleet.js";
import { withCodex } from "../rig/scenario.js";
import { kill, processes, until } from "../rig/system.js";
import { olderAgent, realAgent } from "../rig/world.js";

const ON_OLDER_DAEMON = {
  modes: ["daemon"],
  installed: olderCodex,
  copiesDaemon: true,
  settings: 'sandbox_mode = "danger-full-access"',
};
const versions = async (world) => (await world.json("list")).panes.map(({ agent }) => agent.version);

withCodex(
  "one sweep upgrades a fleet of both agents, and restarts the daemon once, when all its threads are idle",
  async (world, codex) => {
    world.install(olderAgent);
    const flags = `-s workspace-write --add-dir ${world.mkdir("home/library")}`;
    const [idle, busy, leftOut] = [await codex.agent({ flags }), await codex.agent(), await codex.agent({ flags })];
    const others = [await codex.agent({ mode: "embedded" }), await world.agent({ prefix: "CLAUDE_CODE_NO_FLICKER=1" })];
    const [{ settings }] = await idle.prompts();
    const [oldDaemon, oldVersions] = [codex.daemonPid, await versions(world)];
    codex.install(newestCodex);
    world.install(realAgent);

    // A new viewer on the old daemon is as outdated as before.
    await world.reaches(await world.arm("refresh", idle), "done", /daemon is still outdated.*selfcycle sweep/);
    assert.deepEqual((await world.listed(idle)).outdated, [
      `${newestCodex.version} is installed; it runs ${olderCodex.version}`,
    ]);

    await busy.say("{{hold:turn}}");
    await busy.status("busy");
    await leftOut.draft("my draft");
    const sweep = await armSweep(world, "sweep", "--except", leftOut.name, "upgraded");
    await world.logs(/waiting for every conversation on the agent's daemon to be idle.*Task/);
    assert.equal(codex.daemonPid, oldDaemon);
    world.model.release("turn");
    await sweepSays(world, sweep, /^done/);

    const newVersions = await versions(world);
    assert.deepEqual(newVersions.slice(0, 4), Array(4).fill(newestCodex.version));
    assert.notEqual(newVersions[4], oldVersions[4]);
    assert.equal(world.log.match(/daemon was restarted/g).length, 1);
    for (const pane of [idle, busy, ...others]) assert.equal((await pane.prompts("upgraded")).length, 1);
    assert.deepEqual((await idle.prompts("upgraded"))[0].settings, settings);
    await until("the pane to connect", async () => !/Reconnecting/.test(await leftOut.screen()));
    assert.equal(await leftOut.box(), "my draft");
    assert.deepEqual(
      (await leftOut.assertDelivered(await world.arm("send", leftOut, "as ever"), "as ever")).settings,
      settings,
    );
  },
  ON_OLDER_DAEMON,
);

withCodex(
  "a sweep gives the daemon a new key, also if its watchdog dies meanwhile, and a single refresh is refused",
  async (world, codex) => {
    const panes = [await codex.agent({ flags: "-s workspace-write" }), await codex.agent()];
    const [{ settings }] = await panes[0].prompts();
    const env = { OPENAI_API_KEY: "sk-proj-made-up-and-rotated-2222222222" };
    const change = ["--env", "OPENAI_API_KEY", "rotated", { env }];
    assert.match((await world.cli("refresh", "-p", "project", ...change)).stdout, /change them with `selfcycle sweep`/);

    const sweep = await armSweep(world, "sweep", ...change);
    await until("the restart to begin", () => world.exists("home/.codex/app-server-daemon/selfcycle-restart.json"), {
      everyMs: 5,
    });
    for (const { pid, command } of await processes()) if (command.includes(` watchdog ${world.state}`)) await kill(pid);
    await sweepSays(world, sweep, /^done/);
    assert.deepEqual(
      world.model.asked("rotated").map(({ key }) => key),
      [env.OPENAI_API_KEY, env.OPENAI_API_KEY],
    );
    assert.deepEqual((await panes[0].prompts("rotated"))[0].settings, settings);
    for (const key of [CODEX_KEY, env.OPENAI_API_KEY]) assert.ok(!world.stored().join().includes(key));
  },
  { modes: ["daemon"], usual: ["daemon"], settings: ON_OLDER_DAEMON.settings },
);

withCodex(
  "a release whose daemon does not start leaves every agent up on the old daemon",
  async (world, codex) => {
    const pane = await codex.agent({ flags: "-s workspace-write" });
    await codex.agent();
    const [before, [{ settings }]] = [await pane.agent(), await pane.prompts()];
    // It gets as far as Codex's own update does with such a release: the old daemon is gone, and another is selected.
    const current = `${codex.home}/packages/app-server-daemon/current`;
    world.script(
      "codex",
      `[ "$1" != --version ] || { echo codex-cli 9.9.9; exit; }
      [ "$4" = --from-cli ] || exec ${olderCodex.script} "$@"
      ${olderCodex.script} app-server daemon stop; ln -sfn ${world.mkdir("broken")} ${current}
      echo tried >>~/updates; echo "Error: daemon package selected but could not start" >&2; exit 1`,
    );
    const selected = fs.readlinkSync(current);
    await sweepSays(world, await armSweep(world, "sweep"), /^(failed|stopped)/);
    assert.equal(world.read("home/updates"), "tried\n");
    assert.match(world.log, /daemon could not be restarted.*could not start/);
    assert.equal(fs.readlinkSync(current), selected);
    await pane.assertUntouched(before);
    assert.deepEqual((await pane.assertDelivered(await world.arm("send", pane, "alive"), "alive")).settings, settings);
  },
  ON_OLDER_DAEMON,
);

withCodex("a release that does not start is rolled back", async (world, codex) => {
  const pane = await codex.agent();
  world.script("codex", `[ "$1" = --version ] && echo 'codex-cli 9.9.9' || exit 1`);
  await world.reaches(
    await world.arm("refresh", pane, "go on"),
    "failed",
    /installed version does not start.*is back on/,
  );
  assert.ok((await pane.prompts("go on"))[0].answered);
});

withCodex(
  "a fresh environment restarts the daemon once, though each login differs",
  async (world, codex) => {
    const panes = [await codex.agent(), await codex.agent({ cwd: world.mkdir("home/other") })];
    world.exportAtLogin({ FLAVOUR: "quince" });
    fs.appendFileSync(world.path("home/.bash_profile"), "export SESSION_KEY=$RANDOM\n");
    await sweepSays(world, await armSweep(world, "sweep", "--fresh-env"), /^done/);
    assert.equal(world.log.match(/daemon was restarted/g).length, 1);
    await panes[0].converse("{{bash:echo $FLAVOUR >seen}}");
    assert.equal(world.read("home/project/seen"), "quince\n");
  },
  { modes: ["daemon"] },
);
