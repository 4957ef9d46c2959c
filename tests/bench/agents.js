// The work of a fleet of 20 real agents, and of 200, in the windows of one session. It needs 12 GB of memory.

import assert from "node:assert/strict";

import { agents } from "../rig/fleet.js";
import { megabytes, openFiles, sum } from "../rig/footprint.js";
import { kill, processes } from "../rig/system.js";
import { World } from "../rig/world.js";
import { bareRespawns, bareSends } from "./baselines.js";
import { printFigures, report, timed } from "./figures.js";
import { costOf } from "./measure.js";

const SIZES = [20, 200];
const SESSION = "work";

const world = await World.create();
const panes = [];

/** Runs a sweep to its end. Returns its seconds, and the most that its watchdogs and its sweeper took at once. */
async function sweep(...args) {
  const most = { processes: 0, MB: 0 };
  const isOfSweep = ({ name, command }) => name === "selfcycle" && / (watchdog|sweeper) /.test(command);
  const sampling = setInterval(async () => {
    const own = (await processes()).filter(isOfSweep);
    most.processes = Math.max(most.processes, own.length);
    most.MB = Math.max(most.MB, sum(own.map(({ pid }) => megabytes(pid))));
  }, 1000);
  const milliseconds = await timed(async () => {
    const { code, stdout } = await world.cli(...args, "--wait", { timeout: 900_000 });
    assert.equal(code, 0, stdout);
  }).finally(() => clearInterval(sampling));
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

const seconds = async (act) => ({ s: (await timed(act)) / 1000 });

const JOBS = {
  async list() {
    const { milliseconds, megabytes } = await costOf(world, ["list"]);
    return { ms: milliseconds, MB: megabytes };
  },
  watch: watching,
  "bare sends": () => seconds(() => bareSends(world, panes, `by hand to ${panes.length}`)),
  async "send --all"() {
    const text = `to all ${panes.length}`;
    const cost = await sweep("send", "--all", text);
    assert.equal(new Set(world.model.asked(text).map(({ session }) => session)).size, panes.length);
    assert.equal(world.model.asked(text).length, panes.length);
    return cost;
  },
  sweep: () => sweep("sweep"),
  "bare respawns": () => seconds(() => bareRespawns(world, panes)),
};

/** Idle agents load the machine by themselves, so these jobs may grow as fast as their baselines do. */
const BASELINES = { "send --all": "bare sends", sweep: "bare respawns" };

try {
  await world.pane({ name: SESSION });
  const costs = Object.fromEntries(Object.keys(JOBS).map((job) => [job, []]));
  for (const size of SIZES) {
    const options = { flags: "--permission-mode manual", inSession: SESSION };
    panes.push(...(await agents(world, size - panes.length, options)));
    for (const [job, measure] of Object.entries(JOBS)) costs[job].push(await measure());
  }
  const shown = (cost) =>
    Object.entries(cost)
      .map(([unit, value]) => `${value.toFixed(["s", "MB"].includes(unit) ? 1 : 0)} ${unit}`)
      .join(", ");
  for (const [job, [few, many]] of Object.entries(costs)) {
    const baseline = costs[BASELINES[job]];
    const growth = (unit) => 1.2 * (baseline && unit === "s" ? baseline[1].s / baseline[0].s : 10);
    const isLinear = Object.keys(few).every((unit) => many[unit] <= growth(unit) * few[unit]);
    const measured = `${shown(few)}; ${shown(many)}`;
    if (Object.values(BASELINES).includes(job)) report(`${job}: 20 agents; 200`, measured);
    else report(`${job}: 20 agents; 200`, measured, `${growth("s").toFixed(0)} times`, isLinear);
  }
} finally {
  await world.destroy();
}
printFigures();
