// What a restore gives back besides the agents.

import assert from "node:assert/strict";

import { crash, killServer, restored } from "../rig/lost.js";
import { fullOnly, onBoth, scenario } from "../rig/scenario.js";
import { pause } from "../rig/steering.js";
import { TmuxPane } from "../rig/tmux.js";
import { until } from "../rig/system.js";

const CARRY_ON = "ended in the middle of your turn";

/** Each pane's session, window, place, size and folder. tmux names a window by itself unless a person has. */
async function desk(world) {
  const format = [
    "#{session_name}:#{window_index}.#{pane_index} #{?automatic-rename,,#{window_name}}",
    "#{pane_left},#{pane_top} #{pane_width}x#{pane_height} #{pane_current_path}",
  ];
  return (await world.tmux([], "list-panes", "-a", "-F", format.join(" "))).trim().split("\n");
}

async function opens(world, folder, ...command) {
  const where = ["-d", "-P", "-F", "#{pane_id} #{pid}", "-c", world.mkdir(`home/project/${folder}`)];
  const [id, pid] = (await world.tmux([], ...command, ...where, "exec bash --login")).trim().split(" ");
  return new TmuxPane(world, [], id, Number(pid));
}

scenario(
  "a restore rebuilds sessions, windows and splits, and tells only an agent in mid-turn to carry on",
  async (world) => {
    world.exportAtLogin();
    const idle = await world.agent({ name: "day job", size: [200, 50] });
    await world.tmux([], "rename-window", "-t", idle.id, "code ##1; é");
    await opens(world, "notes", "new-window", "-t", "day job:7", "-n", "notes");
    const logs = await opens(world, "logs", "new-window", "-t", "day job:3", "-n", "api");
    const working = await opens(world, "api", "split-window", "-h", "-l", "130", "-t", logs.id);
    await opens(world, "tests", "split-window", "-v", "-l", "10", "-t", logs.id);
    await working.shell("claude --permission-mode manual");
    await working.ready();
    await working.converse("hello");
    await working.say("{{hold:never}}");
    await until("its turn", () => world.model.asked("{{hold:never}}").length);

    const arranged = await desk(world);
    const before = await killServer(world, [idle, working]);
    assert.equal(
      (await world.cli("restore", "--dry-run")).stdout.replace(/\s+/g, " ").match(/told to carry on/g).length,
      1,
    );
    await restored(world);

    assert.deepEqual(await desk(world), arranged);
    assert.deepEqual(
      world.model.asked("[selfcycle").map(({ session, text }) => [session, text.includes(CARRY_ON)]),
      [[before[1].sessionId, true]],
    );
  },
);

fullOnly("an agent that is restored later takes its own place in the rebuilt window", async (world) => {
  world.exportAtLogin();
  const first = await world.agent({ name: "work", size: [220, 50] });
  const second = await opens(world, "second", "split-window", "-h", "-t", first.id);
  await second.shell("claude");
  await second.ready();
  await second.converse("hello");
  const arranged = await desk(world);
  await killServer(world, [first, second]);

  for (const name of ["second", "project"]) {
    const { state, panes } = await world.json("restore", "--wait", "--pane", name);
    assert.equal(state, "done");
    await world.opened(panes[0].pane);
  }
  assert.deepEqual(await desk(world), arranged);
});

fullOnly("a session that a person has just started gets the old windows too", async (world) => {
  world.exportAtLogin();
  const pane = await world.agent({ name: "work" });
  await opens(world, "logs", "new-window", "-t", "work:5", "-n", "logs");
  await killServer(world, [pane]);
  await world.pane({ name: "work" });
  await restored(world);
  assert.match((await desk(world)).join("\n"), /^work:5\.0 logs /m);
});

onBoth.fullOnly("an agent that was paused or interrupted is not told to carry on", async (world) => {
  if (!world.cmux) world.exportAtLogin();
  const [paused, interrupted] = [await world.agent(), await world.agent()];
  await pause(world, paused);
  await interrupted.say("{{hold:never}}");
  await until("its turn", () => world.model.asked("{{hold:never}}").length);
  await interrupted.press("Escape");
  for (const pane of [paused, interrupted]) await crash(world, pane);
  await restored(world);
  assert.deepEqual(world.model.asked(CARRY_ON), []);
});
