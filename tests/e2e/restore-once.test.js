// A lost agent comes back once, and stays on offer until it has.

import assert from "node:assert/strict";

import { agents, armSweep, processesOf, sweepSays } from "../rig/fleet.js";
import { crash, killServer, lost, restored } from "../rig/lost.js";
import { onBoth, scenario } from "../rig/scenario.js";
import { UNTIL_GO } from "../rig/steering.js";
import { find, processes, until } from "../rig/system.js";

const copiesOf = async ({ sessionId }) =>
  (await processes()).filter(({ name, command }) => name === "claude" && command.includes(sessionId)).length;

scenario("three restores at once, one from another home, open each conversation once", async (world) => {
  world.exportAtLogin();
  const panes = await agents(world, 2);
  const otherHome = { env: { SELFCYCLE_HOME: world.mkdir("other") } };
  await world.cli("list", otherHome);
  const before = await killServer(world, panes);
  // A server of the test's own, so that the world ends it.
  await world.pane({ name: "kept" });
  await Promise.all([{}, {}, otherHome].map((options) => world.cli("restore", "--wait", options)));
  await until(
    "both to be back",
    async () => (await world.json("list")).panes.filter(({ binding }) => binding).length >= 2,
  );
  assert.deepEqual(await Promise.all(before.map(copiesOf)), [1, 1]);
  await until("no pane to be left empty", async () => (await world.json("list")).panes.length === 3);
});

scenario("an exit from a second copy of the conversation does not count as the first agent's", async (world) => {
  world.exportAtLogin();
  const first = await world.agent();
  const second = await world.pane();
  await second.shell(`claude --resume ${(await first.agent()).sessionId}`);
  await second.ready();
  await world.cli("list");
  await second.say("/exit");
  await second.shows(/shell\$\n$/);
  const [before] = await killServer(world, [first], { unseen: true });
  const [back, ...more] = await restored(world);
  await back.assertRestarted(before);
  assert.deepEqual(more, []);
});

scenario("a crashed agent stays on offer through an Enter in its pane, and a new agent there", async (world) => {
  world.exportAtLogin();
  const pane = await world.agent();
  const before = await crash(world, pane);
  await pane.press("Enter");
  await pane.shows(/shell\$[^]*shell\$/);
  assert.equal((await lost(world))[0].pane, pane.name);
  await pane.type("claude\n");
  await pane.status("idle");
  await (await restored(world))[0].assertRestarted(before);
});

scenario("a restore waits for an agent that is still exiting", async (world) => {
  world.exportAtLogin();
  const slowExit = { hooks: { SessionEnd: [{ hooks: [{ type: "command", command: UNTIL_GO, timeout: 60 }] }] } };
  world.write("home/project/a1/.claude/settings.json", slowExit);
  const panes = await agents(world, 2);
  const before = await processesOf(panes);
  await world.cli("list");
  await world.tmux([], "kill-server");
  const restoring = restored(world);
  await until("the first to end", async () => !(await find(before[0].pid)));
  assert.match(
    (await world.cli("restore", "--dry-run")).stdout,
    /a1 +new +refused +its process has not finished exiting/,
  );
  world.write("home/project/a1/go", "");
  for (const [at, pane] of (await restoring).entries()) await pane.assertRestarted(before[at]);
  assert.equal((await restoring).length, 2);
});

onBoth("an aborted restore leaves no empty pane", async (world) => {
  if (!world.cmux) world.exportAtLogin();
  const pane = await world.agent();
  await crash(world, pane);
  await pane.type("true\n");
  await until("the use to show", async () => (await lost(world))[0].pane === null);
  const point = world.pauseAt("armed");
  const id = await armSweep(world, "restore");
  await point.reached();
  assert.equal((await world.json("list")).panes.length, 2);
  await world.cli("abort", id);
  point.release();
  await sweepSays(world, id, /^aborted/);
  await until("the pane to close", async () => (await world.json("list")).panes.length === 1);
  assert.equal((await lost(world)).length, 1);
});
