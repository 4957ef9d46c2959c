// Killing one process at one named step of a cycle.

import assert from "node:assert/strict";
import fs from "node:fs";

import { kill, until } from "../rig/system.js";
import { KINDS, restarts } from "./subject.js";

export const VICTIMS = ["watchdog", "launcher", "agent"];

/** Each kind of cycle undisturbed, and the detours that alone lead to some steps. */
export const ROUTES = {
  ...Object.fromEntries(Object.keys(KINDS).map((kind) => [kind, { kind }])),
  question: { kind: "refresh", atHome: true, only: /select|confirm/, notInCodex: ["daemon", "embedded"] },
  abort: { kind: "send", abortAt: "before-commit", only: /erase/, ending: "aborted", notInCodex: ["daemon"] },
};

/** Tells apart the steps that a cycle passes more than once: by leg, and a wait by whether the leg has acted. */
function namer() {
  let [leg, acted] = [1, false];
  return (step) => {
    if (acted && leg === 1 && /before-(type|prepare)|^before-(commit|request)/.test(step)) [leg, acted] = [2, false];
    acted ||= /after-(submit|respawn|request)/.test(step);
    return `${leg === 2 ? "second leg, " : ""}${step}${step.endsWith("wait") && acted ? " for proof" : ""}`;
  };
}

/** Runs a cycle a step at a time. Returns its steps, and whether there was a `victim` to kill at `target`. */
async function stepThrough(subject, { kind, abortAt }, target, victim) {
  await subject.prepareFor(kind);
  const folder = subject.world.mkdir(`${subject.world.state}/steps`);
  const [steps, name, arming] = [new Set(), namer(), subject.arm(kind)];
  let killed = false;
  const step = async () => {
    for (const file of fs.readdirSync(folder)) {
      const [point, pid] = file.split(".");
      const named = name(point);
      steps.add(named);
      assert.ok((await subject.pidsOf("agent")).length <= 1, `there are two agents at ${named}`);
      if (point === abortAt) {
        const cycle = await arming;
        cycle.abortWon = (await subject.world.cli("abort", cycle.id)).code === 0;
      }
      if (named === target) {
        // Until there is a watchdog, the command stands in its place.
        const pids = point === "armed" && victim === "watchdog" ? [Number(pid)] : await subject.pidsOf(victim);
        for (const pid of pids) await kill(pid);
        killed = pids.length > 0;
      }
      if (named === target || point === "before-end") return true;
      fs.rmSync(`${folder}/${file}`);
    }
  };
  await until(`${kind} to reach ${target ?? "its end"}`, step, { everyMs: 5 });
  // In one move, since the processes are still writing there.
  fs.renameSync(folder, `${subject.world.path("steps")}-${performance.now()}`);
  const cycle = await arming;
  await subject.settle();
  return { steps: [...steps], killed, cycle, means: await subject.tend() };
}

/** The named steps of a route. */
export async function stepsOf(subject, name) {
  const { only = /./, ending = "done" } = ROUTES[name];
  const { steps, cycle } = await stepThrough(subject, ROUTES[name]);
  assert.equal(cycle.state, ending, cycle.reason);
  const own = steps.filter((step) => only.test(step) && !step.includes("after-wait"));
  assert.ok(own.length > 0, `${name} passed only ${steps}`);
  return own;
}

/** Returns how it ended, or nothing if there was no such step or process this time. Only the agent's own death may change a route's ending. */
export async function crash(subject, name, step, victim) {
  const { kind, ending = "done" } = ROUTES[name];
  const { killed, cycle, means } = await stepThrough(subject, ROUTES[name], step, victim);
  if (!killed) return undefined;
  const story = `${name}, its ${victim} killed at ${step}: ${cycle?.reason}`;
  if (!cycle) assert.deepEqual([step, victim, means], ["armed", "watchdog", "nothing"], story);
  else if (victim !== "agent") assert.deepEqual([cycle.state, means], [ending, "nothing"], story);
  const { panes, lost } = await subject.world.json("list");
  assert.deepEqual([panes.flatMap(({ agent, name }) => (agent ? name : [])), lost], [[subject.name], []], story);
  assert.doesNotMatch(story, /may still be in the input box/);
  if (victim === "launcher" && !restarts(kind)) await subject.renewLauncher();
  return `${victim}: ${cycle?.state ?? "never armed"}${means === "nothing" ? "" : `, then ${means}`}`;
}
