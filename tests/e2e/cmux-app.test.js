// What cmux's Mac app does, by its source, that a simpler multiplexer would not. All of it runs on the double.

import assert from "node:assert/strict";

import { MIDDLE, NEW, NEWEST, OLD } from "../rig/cmux.js";
import { agents, armSweep, sweepSays } from "../rig/fleet.js";
import { fullOnly, fullOnlyInCmux, inCmux } from "../rig/scenario.js";
import { descendants, processes, until } from "../rig/system.js";

const connections = async (world) => (await world.cmux.state()).connections;

fullOnlyInCmux("no connection stays open through a hold, or beside a restarted agent", async (world) => {
  const pane = await world.agent();
  await pane.say("{{hold:turn}}");
  await pane.status("busy");
  const cycle = await world.arm("refresh", pane, "later");
  await world.reaches(cycle, "holding", /turn/);
  // cmux itself closes a silent connection after 30 s.
  const closes = () => until("no connection", async () => (await connections(world)).open === 0, { seconds: 15 });
  await closes();
  world.model.release("turn");
  await pane.assertDelivered(cycle, "later");
  await closes();
});

fullOnly(
  "a sweep of 40 agents stays inside the limit of 32 connections",
  async (world) => {
    const panes = await agents(world, 40);
    const sweep = await armSweep(world, "sweep", "swept");
    await sweepSays(world, sweep, /^done/, 480);
    for (const pane of panes) await pane.bound((await pane.agent()).sessionId);
    const { peak, refused } = await connections(world);
    console.log(`at most ${peak} connections were open`);
    // Each busy agent's forwarder takes a connection too, which the double's does not.
    assert.ok(refused === 0 && peak <= 16, `${peak} were open at once, and ${refused} refused`);
  },
  { cmux: NEWEST },
);

fullOnlyInCmux(
  "an agent's own deny rule outlasts two refreshes, and cmux's additions are not doubled",
  async (world) => {
    const settings = world.write("mine.json", { permissions: { deny: ["Bash(touch:*)"] } });
    const pane = await world.agent({ flags: `--settings ${settings} --permission-mode manual --allowedTools Bash` });
    const flags = async () => (await pane.commandLine()).match(/--settings|--mcp-config/g);
    const before = await flags();
    for (const prompt of ["once", "twice"])
      await pane.assertDelivered(await world.arm("refresh", pane, prompt), prompt);
    assert.deepEqual(await flags(), before);
    await pane.converse("{{bash:touch denied}}");
    await pane.converse("{{bash:echo >allowed}}");
    assert.deepEqual([world.exists("home/project/denied"), world.exists("home/project/allowed")], [false, true]);
    const { pid, sessionId } = await pane.agent();
    await pane.bound(sessionId);
    const helpers = descendants(await processes(), pid).map(({ command }) => command.match(/hooks claude (\S+)$/)?.[1]);
    const expected = world.cmux.settings.version === NEWEST.version ? ["inbox-wait", "spool-forwarder"] : [];
    assert.deepEqual([...new Set(helpers.filter(Boolean))].sort(), expected);
  },
  [OLD, MIDDLE, NEW, NEWEST],
);

fullOnlyInCmux("after a respawn, cmux knows the surface's folder and tty again", async (world) => {
  const pane = await world.agent();
  await world.reaches(await world.arm("refresh", pane), "done");
  const { cwd, tty, reportedTty } = await pane.do("describe");
  assert.deepEqual([cwd, reportedTty], [world.project, tty]);
});

inCmux("one hang-up, as when cmux changes its mode, is not taken for a refusal", async (world) => {
  await world.pane({ cold: true });
  await world.cmux.do("plant", "system.ping", "hangUp");
  const { panes, problems } = await world.json("list");
  assert.deepEqual([panes.length, problems], [1, []]);
});

inCmux(
  "the app of cmux 1.0, whose socket has none of our methods, is no problem while its daemon runs",
  async (world) => {
    const fromFinder = { env: { CMUX_SOCKET_CAPABILITY: undefined } };
    assert.match((await world.json("list")).problems[0], /no system.tree method.*1\.0 with its daemon running/);
    const pane = await (await world.startDaemon("cmux-app")).open();
    for (const options of [{}, fromFinder]) {
      const { panes, problems, lockout } = await world.json("list", options);
      assert.deepEqual([panes.map(({ id }) => id), problems, lockout], [[pane.name], [], null]);
    }
  },
  [{ version: "1.0.0", mode: "cmuxOnly", without: ["system.tree", "surface.read_text", "surface.respawn"] }],
);
