// The faults that the soak gives to a queue of prompts.

import assert from "node:assert/strict";

import { enqueue } from "../rig/queue.js";
import { until } from "../rig/system.js";
import { killEach, stallMultiplexer } from "./faults.js";
import { numberOf } from "./subject.js";

async function queuePrompt(subject, words) {
  const text = subject.newText({ words });
  subject.expect(text, "queued send");
  return { id: await enqueue(subject.world, subject.pane.name, "--queue", text), number: numberOf(text) };
}

/** Waits for the queue to empty. The person cancels a stuck prompt, and sends on after a turn that a kill cut off. */
async function drain(subject, prompts, { mayStick }) {
  const { world } = subject;
  const hasNews = subject.followEnds();
  const isEmpty = async () => {
    const [next] = (await world.json("queue")).queue;
    if (next?.state === "stuck") {
      assert.ok(mayStick, `prompt ${next.id} is stuck: ${next.reason}`);
      prompts.find(({ id }) => id === next.id).cancelled = true;
      await world.cli("queue", "cancel", next.id);
    } else if (mayStick && /a turn that ends well/.test(next?.reason)) {
      await world.cli("queue", "send", next.id);
    }
    return (await subject.hasSettled()) && !next;
  };
  await until("the queue to empty", () => hasNews() && isEmpty(), { everyMs: 400, seconds: 180 });
  await until("the dispatcher to exit", async () => (await subject.pidsOf("dispatcher")).length === 0);
}

const queueWith =
  (disturb, { mayStick = false } = {}) =>
  async ({ subject, random, untilFault }) => {
    await subject.endPauseOrError();
    const prompts = [];
    for (let left = 2 + random.below(7); left > 0; left--)
      prompts.push(await queuePrompt(subject, random.pick([1, 8, 90])));
    subject.story.queues.push(prompts);
    await untilFault();
    await disturb(subject, random);
    await drain(subject, prompts, { mayStick });
  };

async function killAgent(subject) {
  await killEach(subject, "agent");
  await until("the agent's end", async () => !(await subject.pidsOf("agent")).includes(subject.before.pid));
  await subject.bringBack();
}

export const QUEUE_FAULTS = {
  "a queue, its dispatcher killed": queueWith((subject) => killEach(subject, "dispatcher")),
  "a queue, its watchdog killed": queueWith((subject) => killEach(subject, "watchdog")),
  "a queue, its multiplexer stalled": queueWith(stallMultiplexer),
  "a queue, through a refresh": queueWith((subject) => subject.arm("refresh")),
  "a queue, its agent killed": queueWith(killAgent, { mayStick: true }),
};
