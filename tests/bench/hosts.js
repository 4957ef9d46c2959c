// 20 hosts of 50 simulated agents, each behind a real sshd and running the real `selfcycle serve`. Linux only.

import assert from "node:assert/strict";

import { simulatedAgent } from "../doubles/agents.js";
import { Desktop } from "../rig/desktop.js";
import { host } from "../rig/hosts.js";
import { until } from "../rig/system.js";
import { World } from "../rig/world.js";
import { median, printFigures, report, spread } from "./figures.js";
import { counting, ROUNDS, timeListOfAgents } from "./window.js";

const [HOSTS, AGENTS, LIST_ROUNDS] = [20, 50, 11];
/** The round trip to the nearest host and to the farthest. */
const [NEAREST_MS, FARTHEST_MS] = [10, 200];

const world = await World.create();

async function startHost(name, original) {
  const far = await host(world, name);
  const agents = [];
  for (const number of counting(AGENTS)) {
    const own = `a${100 + number}`;
    agents.push({ name: `${name}/${own}`, setStatus: await simulatedAgent(far, original, own) });
  }
  await far.cli("list");
  return Object.assign(far, { name, agents });
}

async function timeList(count, ...args) {
  const began = performance.now();
  const { code, stdout } = await world.cli("list", ...args);
  const took = performance.now() - began;
  assert.deepEqual([code, stdout.match(/^h\d+\/a\d+ /gm).length], [0, count], stdout);
  return took;
}

async function compareLists(figure, slowest, target) {
  const [all, alone] = [[], []];
  while (all.length < LIST_ROUNDS) {
    alone.push(await timeList(AGENTS, "--host", slowest.name));
    all.push(await timeList(HOSTS * AGENTS));
  }
  const ratio = median(all) / median(alone);
  report(`${figure}: the slowest host alone`, spread(alone));
  report(`${figure}: all hosts`, spread(all));
  report(`${figure}: the ratio`, ratio.toFixed(2), target ?? "", ratio <= (target ?? Infinity));
}

function setRoundTrips(hosts, nearest, farthest) {
  hosts.forEach(({ link }, index) => (link.delayMs = (nearest + ((farthest - nearest) * index) / (HOSTS - 1)) / 2));
}

try {
  // The simulated agents copy this agent's files. It is on a machine that no list asks.
  const model = await World.create();
  world.cleanups.push(() => model.destroy());
  const original = await model.agent();
  const hosts = [];
  while (hosts.length < HOSTS) hosts.push(await startHost(`h${10 + hosts.length}`, original));
  await until("every host", async () => (await world.cli("list")).code === 0);

  await compareLists("list, with no delay", hosts.at(-1));
  setRoundTrips(hosts, NEAREST_MS, FARTHEST_MS);
  await compareLists(`list, with round trips of ${NEAREST_MS} to ${FARTHEST_MS} ms`, hosts.at(-1), 1.5);

  setRoundTrips(hosts, NEAREST_MS, NEAREST_MS);
  const window = await Desktop.window(world);
  const changing = counting(ROUNDS).map((round) => hosts[round % HOSTS].agents[round]);
  await timeListOfAgents(window, { count: HOSTS * AGENTS, search: "h29/a149", changing });
  await window.screenshot("hosts-1000");
} finally {
  await world.destroy();
}
printFigures();
