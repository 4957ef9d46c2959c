// What a scripted model needs in order to pause, and ways to count what an agent was given.

import assert from "node:assert/strict";

import { until } from "./system.js";

export const CHECKPOINT = `PAUSE_CHECKPOINT: ACTIVE
- **Goal and done condition:** Move invoices to Postgres; done when \`make test\` passes.
- **Completed:** The schema, and the naïve copy of 1,204 rows.
- **Current stopping point:** test_refunds fails on rounding.
- **Remaining work:** Refunds, then the docs.
- **First action on resume:** Open billing/refunds.py.
- **Do not repeat:** The copy; it is not idempotent.
- **Constraints and settled decisions:** No ORM.
- **Live state, running work, and facts to recheck:** Nothing is running.

Say "continue" to resume.`;

export const PAUSE = /\] Please pause/;

export function pausesWith(world, words = `{{say:Stopping here.\n\n${CHECKPOINT}}}`) {
  world.model.rules = [[PAUSE, words]];
}

export async function pause(world, pane) {
  pausesWith(world);
  await world.reaches(await world.arm("pause", pane, "--checkpoint"), "done", /with a checkpoint/);
}

export async function boundaries(pane) {
  return (await pane.records()).filter(({ subtype }) => subtype === "compact_boundary");
}

/** Waits for `done`, then checks that the checkpoint reached the transcript and the model whole, once. */
export async function assertResumed(world, pane, cycle) {
  await world.reaches(cycle, "done");
  const [prompt, ...repeats] = await pane.prompts(`[selfcycle ${cycle}]`);
  assert.deepEqual([repeats, prompt.answered], [[], true]);
  assert.ok(prompt.text.includes(`\n${CHECKPOINT}\n</checkpoint>`), prompt.text);
  assert.equal(world.model.asked(prompt.text).length, 1);
  return prompt.text;
}

export async function setUp(world) {
  const { code, stdout, stderr } = await world.cli("setup");
  assert.equal(code, 0, stdout + stderr);
}

/** The texts of the self-messages that reached the model, in order. */
export function handed(world, session) {
  const requests = world.model.requests.filter((request) => !session || request.session === session);
  return requests
    .map(({ text }) => text.match(/^Stop hook feedback:\n\[selfcycle message \w+\].*\n([^]*)/)?.[1])
    .filter(Boolean);
}

/** Has the agent run a command in a turn of its own, and returns what it printed with its exit code. */
export async function agentRuns(world, pane, command) {
  const file = world.write(`ran/${world.model.requests.length}`, "");
  await pane.ready();
  await pane.say(`{{bash:sh ${world.write(`${file}.sh`, `{ ${command}\n} >${file} 2>&1; echo "exit $?" >>${file}`)}}}`);
  return until("the command's end", () => world.read(file).match(/^[^]*exit \d+/)?.[0]);
}

/** A shell command that runs until `go` is called, in the project's folder. */
export const UNTIL_GO = "until [ -e go ]; do sleep 0.05; done";
export const go = (world) => world.write("home/project/go", "");
