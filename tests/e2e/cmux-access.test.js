// Finding cmux's socket, getting in, and what is said when we cannot.

import assert from "node:assert/strict";
import fs from "node:fs";

import { NEW, OLD } from "../rig/cmux.js";
import { fullOnlyInCmux, inCmux, scenario } from "../rig/scenario.js";
import { go, UNTIL_GO } from "../rig/steering.js";
import { killWithGuard, until } from "../rig/system.js";
import { realAgent } from "../rig/world.js";

const outside = { env: { CMUX_SOCKET_CAPABILITY: undefined } };
const SETTING = /Settings > Automation > Socket Control Mode to Automation/;

/** Everything that we have stored or would print. */
async function everythingKept(world) {
  const commands = [["list"], ["list", "--json"], ["status", "--json"], ["logs"], ["doctor"]];
  const printed = await Promise.all(commands.map(async (args) => (await world.cli(...args)).stdout));
  return [...world.stored(), ...printed, JSON.stringify((await world.cmux.state()).notifications)].join("\n");
}

for (const [how, socket, point] of [
  ["its per-user name", `home/.local/state/cmux/cmux-${process.getuid()}.sock`],
  ["its older folder", "home/Library/Application Support/cmux/cmux.sock"],
  ["its marker", "odd.sock", (world, path) => world.write("home/.local/state/cmux/last-socket-path", `${path}\n`)],
  ["the variable", "odd.sock", (world, path) => (world.env.CMUX_SOCKET_PATH = path)],
  ["the older variable", "odd.sock", (world, path) => (world.env.CMUX_SOCKET = path)],
]) {
  scenario(`the socket is found by ${how}`, async (world) => {
    await world.startCmux({ ...NEW, socket });
    // With no process in it, nothing else can lead to the socket.
    const pane = await world.pane({ cold: true });
    point?.(world, world.path(socket));
    assert.deepEqual(
      (await world.json("list")).panes.map(({ id }) => id),
      [pane.name],
    );
  });
}

scenario("the socket of another build is found through its panes, and a dead one is no problem", async (world) => {
  await (await world.startCmux()).crash();
  await world.startCmux({ ...NEW, socket: "nightly.sock" });
  const pane = await world.pane({ name: "nightly" });
  await pane.shows(/shell\$/);
  const { panes, problems } = await world.json("list");
  assert.deepEqual([panes.map(({ workspace }) => workspace), problems], [["nightly"], []]);
});

fullOnlyInCmux("the token reaches a watchdog and its successor, and nothing that we store or print", async (world) => {
  const pane = await world.agent();
  await pane.converse(`{{say:it is ${world.cmux.token}}}`);
  await pane.say(`{{bash:${UNTIL_GO}}}`);
  await pane.status("busy");
  const cycle = await world.arm("refresh", pane, "kept");
  await killWithGuard((await world.reaches(cycle, "holding", /turn/)).watchdog_pid);
  await world.cli("doctor", outside);
  await world.reaches(cycle, "holding", /turn/);
  go(world);
  await pane.assertDelivered(cycle, "kept");

  await pane.draft("a draft");
  world.configure("[limits]\nhold_secs = 1\n");
  await world.reaches(await world.arm("send", pane, "expires"), "failed");
  await until("the plans to go", () => !fs.readdirSync(`${world.state}/cycles`).length);
  const kept = await everythingKept(world);
  assert.match(kept, /it is \[redacted\]/);
  assert.ok(!kept.includes(world.cmux.token));
});

fullOnlyInCmux("an agent that has lost its token refreshes itself with its shell's", async (world) => {
  const pane = await world.pane();
  await pane.shell(`env -u CMUX_SOCKET_CAPABILITY ${realAgent} --permission-mode manual --allowedTools Bash`);
  await pane.ready();
  await pane.say("{{bash:selfcycle refresh 'let in' >armed}}");
  await pane.assertDelivered(
    await until("arming", () => world.read("home/project/armed").match(/cycle=(\w+)/)?.[1]),
    "let in",
  );
});

inCmux(
  "a cmux with no token would shut the watchdog out, so arming is refused",
  async (world) => {
    const pane = await world.agent();
    await pane.converse("{{bash:selfcycle refresh >armed}}");
    assert.match(world.read("home/project/armed"), /^SELFCYCLE_ABORT .*shut out our detached watchdog/);
    assert.match(world.read("home/project/armed"), SETTING);
  },
  [{ ...OLD, mode: "cmuxOnly" }],
);

fullOnlyInCmux(
  "a stranger is told what to change, still sees the agents, and is let in once it is changed",
  async (world) => {
    const pane = await world.agent();
    const inTmux = await world.agent({ inTmux: true });
    const before = await pane.agent();
    const { code, stdout } = await world.cli("list", "--json", outside);
    const { panes, problems } = JSON.parse(stdout);
    assert.equal(code, 1);
    assert.match(problems.join(), /run \S*selfcycle in a cmux pane/);
    assert.match(problems.join(), SETTING);
    assert.deepEqual(
      panes.map(({ id, binding, refusal }) => [id, binding.session_id, refusal]),
      [
        [pane.name, before.sessionId, problems[0]],
        ["tmux:%0", (await inTmux.agent()).sessionId, null],
      ],
    );
    assert.match((await world.cli("refresh", "--pane", pane.name, outside)).stdout, SETTING);
    assert.match((await world.cli("doctor", outside)).stdout, /FAIL cmux +cmux admits only/);
    await inTmux.assertDelivered(await world.arm("send", inTmux, "unaffected", outside), "unaffected");

    await world.cmux.do("configure", { mode: "automation" });
    await pane.assertDelivered(await world.arm("refresh", pane, "welcome", outside), "welcome");
  },
  [{ ...OLD, mode: "cmuxOnly" }, NEW],
);

inCmux(
  "with the socket off, the agents are shown with the setting to change",
  async (world) => {
    const pane = await world.agent();
    const { panes, problems } = await world.json("list");
    assert.deepEqual(
      panes.map(({ id, agent }) => [id, agent.state]),
      [[pane.name, "idle"]],
    );
    assert.match(problems.join(), /no socket/);
    assert.match((await world.cli("send", "--pane", pane.name, "hi")).stdout, SETTING);
  },
  [{ ...NEW, mode: "off" }],
);

inCmux(
  "password mode works by the file or the variable, and a missing or wrong password is named",
  async (world) => {
    const { password } = world.cmux.settings;
    const file = world.write("home/.local/state/cmux/socket-control-password", `${password}\n`);
    const pane = await world.agent();
    await pane.assertDelivered(await world.arm("refresh", pane, "by file"), "by file");
    // A watchdog still needs the password to tidy its pane.
    await world.watchdogsExit();

    fs.rmSync(file);
    const send = (CMUX_SOCKET_PASSWORD) =>
      world.cli("send", "--pane", pane.name, "hi", { env: { CMUX_SOCKET_PASSWORD } });
    assert.match((await send(undefined)).stdout, /asks for a password.*CMUX_SOCKET_PASSWORD/);
    assert.match((await send("wrong")).stdout, /did not accept our password/);
    await pane.assertDelivered((await send(password)).stdout.match(/cycle=(\w+)/)[1], "hi");
    await world.watchdogsExit();
    assert.ok(!(await everythingKept(world)).includes(password));
  },
  [OLD, NEW].map((version) => ({ ...version, mode: "password", password: 'open "sesame" 42' })),
);

inCmux(
  "a version without a method that we need is refused by that method's name",
  async (world) => {
    const pane = await world.agent();
    const before = await pane.agent();
    assert.match((await world.cli("refresh", "--pane", pane.name)).stdout, /^SELFCYCLE_ABORT .*no surface\.respawn/);
    assert.match((await world.json("list")).panes[0].refusal, /no surface\.respawn/);
    await pane.assertDelivered(await world.arm("send", pane, "still types"), "still types");
    for (const method of ["surface.read_text", "system.tree", "system.capabilities"]) {
      await world.cmux.do("configure", { without: [method] });
      const { code, stdout } = await world.cli("send", "--pane", pane.name, "hi");
      assert.equal(code, 3);
      assert.match(stdout, new RegExp(`no ${method} method`));
    }
    await pane.assertUntouched(before);
  },
  [{ ...NEW, without: ["surface.respawn", "surface.resume.get"] }],
);

inCmux("a long list waits out the rate limit on one connection", async (world) => {
  for (let count = 0; count < 20; count += 1) {
    const pane = await world.pane({ cold: true });
    await pane.do("set", { binding: { kind: "claude", command: `claude --name n${count}` } });
  }
  const { panes, problems } = await world.json("list");
  assert.deepEqual([panes.filter(({ tracked }) => tracked).length, problems], [20, []]);
  assert.equal((await world.cmux.requests("system.ping")).length, 1);
  const limited = (await world.cmux.requests("surface.list")).filter(({ error }) => error === "rate_limited");
  assert.ok(limited.length > 0 && limited.length <= 2 * 20, "each refusal was waited out, not hammered at");
});

inCmux(
  "doctor --probe tries each call in a scratch workspace, closes it, and prints nothing private",
  async (world) => {
    const pane = await world.agent({ name: "secret-project" });
    const before = await pane.agent();
    const { code, stdout } = await world.cli("doctor", "--probe");
    assert.equal(code, 0, stdout);
    assert.match(stdout, new RegExp(`ok +system.capabilities +version ${world.cmux.settings.version}`));
    assert.match(stdout, /ok +processes +found by ancestry and environment, at 100x36/);
    for (const secret of [world.cmux.token, world.home, pane.id, "secret-project"]) assert.ok(!stdout.includes(secret));
    const { workspaces, sidebar, requests } = await world.cmux.state();
    assert.deepEqual([workspaces, sidebar], [["secret-project"], []]);
    const acts = requests.filter(({ method }) => /respawn|send_|paste|focus/.test(method));
    assert.ok(acts.length > 5 && acts.every(({ params }) => params.surface_id && params.surface_id !== pane.id));
    await pane.assertUntouched(before);

    await world.cmux.do("plant", "notification.create", "internal_error");
    const failed = await world.cli("doctor", "--probe");
    assert.equal(failed.code, 1);
    assert.match(failed.stdout, /FAIL notification.create +cmux answered internal_error[^]*ok +workspace.close/);
  },
  [OLD, NEW],
);

scenario("doctor --probe with no cmux says so", async (world) => {
  const { code, stdout } = await world.cli("doctor", "--probe");
  assert.equal(code, 1);
  assert.match(stdout, /FAIL socket +no cmux is listening/);
});
