// Queued prompts, and what the model got of them.

import assert from "node:assert/strict";

import { processes, until } from "./system.js";

/** Returns the prompt's id. */
export async function enqueue(world, agent, ...args) {
  const reply = await world.json("send", "-p", agent, ...args);
  assert.ok(reply.armed, JSON.stringify(reply));
  return reply.cycle;
}

export const queue = async (world) => (await world.json("queue")).queue.map(({ id, state }) => [id, state]);

export function queueSays(world, pattern) {
  const says = async () => (await world.json("queue")).queue.some(({ reason }) => pattern.test(reason));
  return until(`the queue to say ${pattern}`, says, { everyMs: 200 });
}

/** The prompts of cycles that reached the model, in order and without their tags and notes. */
export function sent(world) {
  return world.model.requests.flatMap(({ text }) => text.match(/^\[selfcycle \w+\] (.*)/)?.[1] ?? []);
}

export const untilSent = (world, text) => until(`the model to get "${text}"`, () => sent(world).includes(text));

/** Starts a turn that lasts until the model is released from this hold. */
export async function busy(pane, hold) {
  await pane.say(`{{hold:${hold}}}`);
  return pane.status("busy");
}

export function dispatcherOf(world) {
  const isOurs = ({ command }) => command.includes(`selfcycle dispatcher ${world.state} `);
  return until("a dispatcher", async () => (await processes()).find(isOurs)?.pid);
}
