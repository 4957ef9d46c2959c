// Today's program beside the latest release's. The two take turns, so that the machine's moods hit both alike.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { randomUUID } from "node:crypto";

import { agents } from "../rig/fleet.js";
import { setUp } from "../rig/steering.js";
import { until } from "../rig/system.js";
import { World } from "../rig/world.js";
import { median, printFigures, report, timed } from "./figures.js";

const [AGENTS, PANES] = [10, 200];
/** Two runs of one program differ by about this much. */
const NOISE = 1.1;

const worlds = [await World.create(process.env.SELFCYCLE_RELEASED), await World.create()];
let serial = 0;

/** `measure` returns one time for each of the `figures`. */
async function compare(figures, rounds, measure) {
  const runs = worlds.map(() => []);
  for (let round = 0; round < rounds; round++) {
    for (const index of round % 2 ? [1, 0] : [0, 1]) runs[index].push([await measure(worlds[index])].flat());
  }
  for (const [at, figure] of figures.entries()) {
    const [released, now] = runs.map((times) => median(times.map((each) => each[at])));
    report(figure, `${now.toFixed(1)} ms`, `${released.toFixed(1)} ms`, now <= NOISE * released);
  }
}

async function succeeds(world, ...args) {
  const { code, stdout } = await world.cli(...args);
  assert.equal(code, 0, stdout);
}

/** How long until the command returns, and until its prompt reaches the model. */
async function cycle(world, mode) {
  const pane = world.panes[0];
  await pane.rested(500);
  const text = `round ${serial++}.`;
  const began = performance.now();
  const id = await world.arm(mode, pane, text);
  const returned = performance.now() - began;
  const { at } = await until("the request", () => world.model.asked(text)[0], { everyMs: 50 });
  await world.reaches(id, "done");
  return [returned, at - began];
}

function stopHook(world) {
  const plugin = world.path("home/.claude/selfcycle/plugin");
  const { command } = JSON.parse(world.read(`${plugin}/hooks/hooks.json`)).hooks.Stop[0].hooks[0];
  const input = JSON.stringify({ session_id: randomUUID(), stop_hook_active: false });
  const env = { ...world.env, CLAUDE_PLUGIN_ROOT: plugin };
  return timed(() => execFileSync("/bin/sh", ["-c", command], { input, env }));
}

async function sweep(world) {
  for (const pane of world.panes) await pane.rested(1000);
  return timed(() => succeeds(world, "sweep", "--wait"));
}

const list = (world) => timed(() => succeeds(world, "list"));

try {
  for (const world of worlds) await agents(world, 1);
  await compare(["arming a refresh", "refresh to request"], 41, (world) => cycle(world, "refresh"));
  await compare(["arming a send", "send to request"], 21, (world) => cycle(world, "send"));
  for (const world of worlds) await agents(world, AGENTS - 1);
  await compare([`list, ${AGENTS} agents`], 41, list);
  await compare([`a sweep of ${AGENTS}`], 5, sweep);
  for (const world of worlds) while (world.panes.length < PANES) await world.pane();
  await compare([`list, ${PANES} panes`], 41, list);
  for (const world of worlds) await setUp(world);
  await compare(["the Stop hook"], 401, stopHook);
} finally {
  for (const world of worlds) await world.destroy();
}
printFigures();
