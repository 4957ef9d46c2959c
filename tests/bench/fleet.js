// Listing and sweeping 20 real agents.

import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";

import { agents, booting } from "../rig/fleet.js";
import { run, until } from "../rig/system.js";
import { World } from "../rig/world.js";
import { bareRespawns } from "./baselines.js";
import { median, printFigures, report, spread, timed } from "./figures.js";

const [AGENTS, PANES] = [20, 200];
const [LIST_ROUNDS, SWEEP_ROUNDS] = [31, 7];
/** As long as a sweep waits to see that a new agent does not die at once. */
const STAYS_UP_MS = 300;

const world = await World.create();

/** Times each act in turn, `rounds` times over. */
async function race(rounds, acts, between = () => {}) {
  const times = acts.map(() => []);
  for (let round = 0; round < rounds; round++) {
    for (const [at, act] of acts.entries()) {
      await between();
      times[at].push(await timed(act));
    }
  }
  return times;
}

const list = async () => assert.equal((await world.cli("list")).code, 0);

async function listing() {
  const theirs = async () => assert.equal((await run("claude", ["agents", "--json"], { env: world.env })).code, 0);
  const [ours, agentsOwn] = await race(LIST_ROUNDS, [list, theirs]);
  report("claude agents --json, 20 agents", spread(agentsOwn));
  report("list, 20 agents", spread(ours), "faster", median(ours) < median(agentsOwn));
  return median(ours);
}

async function manyPanes(ofTwenty) {
  const newestPid = async () => Number((await run("sh", ["-c", "echo $$"])).stdout);
  const started = async () => -(await newestPid()) + (await list(), await newestPid());
  const before = await started();
  while (world.panes.length < PANES) await world.pane();
  await world.panes.at(-1).shows(/shell\$/);
  const [times] = await race(LIST_ROUNDS, [list]);
  const [ratio, after] = [median(times) / ofTwenty, await started()];
  report("list, 200 panes", `${spread(times)}, ${ratio.toFixed(1)} times`, "12 times", ratio <= 12);
  report(
    "processes and threads begun: 20 panes, 200",
    `${before}, ${after}`,
    "none for each pane",
    after < before + AGENTS,
  );
}

/** The floor for a sweep, with no Selfcycle in it: one agent goes first, and an agent counts once it has stayed up. */
async function safeRespawns([first, ...others]) {
  for (const panes of [[first], others]) {
    await bareRespawns(world, panes);
    await sleep(STAYS_UP_MS);
  }
}

async function sweeping(panes) {
  const sweep = async () => assert.equal((await world.cli("sweep", "--wait")).code, 0);
  const rest = async () => {
    for (const pane of panes) await pane.rested(3000);
    await until("the agents to finish starting", () => booting(world).length === 0, { everyMs: 250 });
  };
  const ways = [sweep, () => bareRespawns(world, panes), () => safeRespawns(panes)];
  const [ours, bare, floor] = await race(SWEEP_ROUNDS, ways, rest);
  const ratio = median(ours) / median(bare);
  report("bare respawns of 20, three at a time", spread(bare));
  report("safe respawns by a script", `${spread(floor)}, ${(median(floor) / median(bare)).toFixed(2)} times`);
  report("a sweep of 20", `${spread(ours)}, ${ratio.toFixed(2)} times`, "1.10 times", ratio <= 1.1);
}

try {
  const panes = await agents(world, AGENTS, { flags: "--permission-mode manual", prefix: "" });
  const ofTwenty = await listing();
  await sweeping(panes);
  await manyPanes(ofTwenty);
} finally {
  await world.destroy();
}
printFigures();
