// The watchdog killed before and after each act of compact, pause and resume.

import assert from "node:assert/strict";

import { COMPACTION } from "../rig/model.js";
import { fullOnly, inCmux, inTurn, isFull } from "../rig/scenario.js";
import { assertResumed, boundaries, pause, pausesWith } from "../rig/steering.js";
import { kill } from "../rig/system.js";

const around = (...acts) => acts.flatMap((act) => [`before-${act}`, `after-${act}`]);
const TYPING = [...around("type", "commit", "submit"), "before-end"];

/** A step that starts with `2:` is that of the second leg. */
async function killedAt(world, step, arm) {
  const [, second, name] = step.match(/(2:)?(.*)/);
  const firstEnter = second && world.pauseAt("after-submit");
  let point = second ? undefined : world.pauseAt(name);
  const known = (await world.json("status")).cycles.length;
  const arming = world.cli(...arm);
  if (second) {
    await firstEnter.reached();
    const between = world.pauseAt("before-wait");
    firstEnter.release();
    await between.reached();
    point = world.pauseAt(name);
    between.release();
  }
  await kill(await point.reached());
  point.release();
  await arming;
  await world.cli("doctor");
  return world.nthCycle(known + 1);
}

const count = async (pane, text) => (await pane.prompts(text)).length;

const CYCLES = {
  async compact(world, pane, step) {
    const [asked, made] = [world.model.asked(COMPACTION).length, (await boundaries(pane)).length];
    await pane.assertDelivered(await killedAt(world, step, ["compact", "--pane", pane.name, "go on"]), "go on");
    assert.deepEqual([world.model.asked(COMPACTION).length, (await boundaries(pane)).length], [asked + 1, made + 1]);
    const commands = (await pane.records()).filter(({ message }) => /^<command-name>\/compact/.test(message?.content));
    assert.equal(commands.length, made + 1);
  },
  async pause(world, pane, step) {
    const cycle = await killedAt(world, step, ["pause", "--checkpoint", "--pane", pane.name]);
    await world.reaches(cycle, "done", /with a checkpoint/);
    assert.deepEqual([await count(pane, cycle), world.model.asked(cycle).length], [1, 1]);
  },
  async resume(world, pane, step) {
    await pause(world, pane);
    await assertResumed(world, pane, await killedAt(world, step, ["resume", "--pane", pane.name]));
  },
  async "refresh --checkpoint"(world, pane, step) {
    const before = await pane.agent();
    const cycle = await killedAt(world, step, ["refresh", "--checkpoint", "--pane", pane.name]);
    await assertResumed(world, pane, cycle);
    await pane.assertRestarted(before);
    assert.equal(await count(pane, `${cycle} pause]`), 1);
  },
};

const FIRST_LEG = [...around("type", "submit"), "before-wait"];
const STEPS = {
  compact: [...FIRST_LEG, ...TYPING.map((step) => `2:${step}`)],
  pause: TYPING,
  resume: TYPING,
  "refresh --checkpoint": [...FIRST_LEG, ...around("prepare", "respawn")],
};

for (const [kind, run] of Object.entries(CYCLES)) {
  const through = (steps) => async (world) => {
    const pane = await world.agent();
    pausesWith(world);
    await inTurn(steps, async (step) => {
      await pane.ready();
      await run(world, pane, step);
    });
  };
  fullOnly(`${kind} ends done, with nothing twice, whichever step its watchdog is killed at`, through(STEPS[kind]));
  if (kind === "resume" && !isFull)
    fullOnly("a resume whose watchdog is killed after its commit is delivered", through(["after-commit"]));
  if (isFull) inCmux(`${kind} survives its watchdog's death around Enter`, through(around("submit")));
}
