// The work of a fleet of 20 real agents, and of 200. It needs 12 GB of memory.

import assert from "node:assert/strict";

import { agents, armSweep, sweepSays } from "../rig/fleet.js";
import { megabytes, openFiles, sum } from "../rig/footprint.js";
import { kill, processes } from "../rig/system.js";
import { World } from "../rig/world.js";
import { printFigures, report, timed } from "./figures.js";
import { costOf } from "./measure.js";

const SIZES = [20, 200];

const world = await World.create();

/** Runs a sweep to its end. Returns its seconds, and the most that its watchdogs and its sweeper took at once. */
async function sweep(...args) {
  const most = { processes: 0, MB: 0 };
  const isOfSweep = ({ name, command }) => name === "selfcycle" && / (watchdog|sweeper) /.test(command);
  const sampling = setInterval(async () => {
    const own = (await processes()).filter(isOfSweep);
    most.processes = Math.max(most.processes, own.length);
    most.MB = Math.max(most.MB, sum(own.map(({ pid }) => megabytes(pid))));
  }, 500);
  const all = new RegExp(`^done: ${world.panes.length} of `);
  const milliseconds = await timed(async () => sweepSays(world, await armSweep(world, ...args), all, 900)).finally(() =>
    clearInterval(sampling),
  );
  return { s: milliseconds / 1000, ...most };
}

async function watching() {
  const watch = world.background("watch");
  await watch.says(/has started/);
  // Its first snapshot is over by the time that a list is.
  await costOf(world, ["list"], 3);
  const cost = { MB: megabytes(watch.pid, "Rss"), "open files": openFiles(watch.pid) };
  await kill(watch.pid, "SIGTERM");
  return cost;
}

const JOBS = {
  async list() {
    const { milliseconds, megabytes } = await costOf(world, ["list"]);
    return { ms: milliseconds, MB: megabytes };
  },
  watch: watching,
  async "send --all"() {
    const text = `to all ${world.panes.length}`;
    const cost = await sweep("send", "--all", text);
    assert.equal(new Set(world.model.asked(text).map(({ session }) => session)).size, world.panes.length);
    assert.equal(world.model.asked(text).length, world.panes.length);
    return cost;
  },
  sweep: () => sweep("sweep"),
};

try {
  const costs = Object.fromEntries(Object.keys(JOBS).map((job) => [job, []]));
  for (const size of SIZES) {
    await agents(world, size - world.panes.length, { flags: "--permission-mode manual" });
    for (const [job, measure] of Object.entries(JOBS)) costs[job].push(await measure());
  }
  const shown = (cost) =>
    Object.entries(cost)
      .map(([unit, value]) => `${value.toFixed(unit === "s" ? 1 : 0)} ${unit}`)
      .join(", ");
  for (const [job, [few, many]] of Object.entries(costs)) {
    const isLinear = Object.keys(few).every((unit) => many[unit] <= 12 * few[unit]);
    report(`${job}, 200 agents`, shown(many), `12 times that of 20: ${shown(few)}`, isLinear);
  }
} finally {
  await world.destroy();
}
printFigures();
