// Rounds of the soak: a cycle of any kind, or the work of a queue, a sweep or a host, each with a fault at a random moment.

import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";

import { FAULTS as FAULTS_OF_ONE_CYCLE } from "./faults.js";
import { HOST_FAULTS } from "./host-faults.js";
import { QUEUE_FAULTS } from "./queue-faults.js";
import { KINDS } from "./subject.js";
import { SWEEP_FAULTS } from "./sweep-faults.js";

/** The seed fixes the kinds, the faults and their delays. How the processes then race is up to the machine. */
export function seeded(seed) {
  let state = (seed % 2147483646) + 1;
  const next = () => (state = (state * 48271) % 2147483647) / 2147483647;
  for (let warming = 0; warming < 5; warming++) next();
  const below = (limit) => Math.floor(next() * limit);
  return { below, pick: (items) => items[below(items.length)] };
}

const FAULTS = { ...FAULTS_OF_ONE_CYCLE, ...QUEUE_FAULTS, ...SWEEP_FAULTS, ...HOST_FAULTS };

/** With any other fault, a cycle has to end `done`. */
const MAY_STOP_A_CYCLE = [
  "agent killed",
  "API error",
  "a person types",
  "a question opens as we type",
  "pane closed",
  "racing arms",
  "racing abort",
  "clock jump",
  "suspend",
  "a queue, its agent killed",
  "a sweep, aborted",
  "a sweep, an agent killed",
];

/** A queue tries its prompt again. Codex drops a request that has joined a turn, if a refused question ends that turn. */
const EXCUSED = /its prompt is back in the queue|daemon took the request to pause, but it never reached/;

/** A process that ssh starts has no token of cmux's app, so an agent there cannot be on a host. */
export const faultsFor = (world) => Object.keys(FAULTS).filter((fault) => !(world.cmux && fault in HOST_FAULTS));

/** Runs one round, and returns its cycles. */
export async function endure(subject, random, fault = random.pick(faultsFor(subject.world))) {
  const isOfOneCycle = fault in FAULTS_OF_ONE_CYCLE;
  const kind = isOfOneCycle ? random.pick(["refresh", "refresh", "send", ...Object.keys(KINDS)]) : "send";
  const [words, delay] = [random.pick([1, 8, 8, 90]), random.below(random.pick([100, 400, 1200]))];
  const everyone = () => [subject, ...subject.neighbours];
  const allCycles = () => everyone().flatMap(({ story }) => story.cycles);
  const known = new Set(allCycles());
  const untilFault = () => sleep(delay).then(() => subject.lookAtProcesses());
  const begin = async (options) => {
    const cycle = await subject.arm(kind, { words, ...options });
    await untilFault();
    return cycle;
  };

  (subject.world.rounds ??= []).push(`${new Date().toISOString()} ROUND ${kind}, ${fault}`);
  await subject.prepareFor(kind, { willWork: fault.includes("question") });
  await FAULTS[fault]({ subject, random, begin, untilFault });
  await subject.settle();
  for (const each of fault in SWEEP_FAULTS ? everyone() : [subject]) {
    const means = await each.tend();
    assert.ok(
      means === "nothing" || /agent killed|pane closed/.test(fault),
      `after ${fault}, the agent needed ${means}`,
    );
  }
  const cycles = allCycles().filter((cycle) => !known.has(cycle));
  assert.ok(cycles.length > 0, `a ${kind} was refused: ${subject.lastAnswer}`);
  return cycles.map((cycle) =>
    Object.assign(cycle, {
      fault,
      unexpected: !MAY_STOP_A_CYCLE.includes(fault) && cycle.state !== "done" && !EXCUSED.test(cycle.reason),
    }),
  );
}
