/* global $effect, $state */

import { flushSync } from "svelte";
import { expect, onTestFinished, test } from "vitest";

import { resource } from "../src/resource.svelte";
import { settled, startApp } from "./app.js";

/** Follows the fleet with reads that last until the test settles them. */
async function following() {
  const app = startApp();
  const reads = [];
  const input = $state({ id: "first" });
  let result;
  const stop = $effect.root(() => {
    result = resource("fleet", () => new Promise((resolve, reject) => reads.push({ id: input.id, resolve, reject })));
  });
  onTestFinished(stop);
  await settled();
  const state = () => ({ value: result.value, failure: result.failure, loading: result.loading });
  return { app, reads, input, state, stop };
}

test("a resource reads at once, and again for its own topic only", async () => {
  const { app, reads, state } = await following();
  expect(state()).toEqual({ loading: true });
  reads[0].resolve("data");
  await app.announce("journal");
  expect(state()).toEqual({ loading: false, value: "data" });
  expect(reads).toHaveLength(1);
  await app.announce("fleet");
  expect(reads).toHaveLength(2);
});

test("announcements during a read become one more read after it", async () => {
  const { app, reads } = await following();
  for (let count = 0; count < 3; count++) await app.announce("fleet");
  expect(reads).toHaveLength(1);
  reads[0].resolve();
  await settled();
  reads[1].resolve();
  await settled();
  expect(reads).toHaveLength(2);
});

test("a failed read keeps the last value, and the next good read clears the failure", async () => {
  const { app, reads, state } = await following();
  reads[0].resolve("old");
  await app.announce("fleet");
  reads[1].reject({ refusal: "no_agent", message: "from the engine" });
  await app.announce("fleet");
  expect(state()).toMatchObject({ value: "old", failure: { refusal: "no_agent", message: "from the engine" } });
  reads[2].reject("from Tauri");
  await app.announce("fleet");
  expect(state().failure).toEqual({ refusal: null, losses: [], message: "from Tauri" });
  reads[3].resolve("new");
  await settled();
  expect(state()).toEqual({ loading: false, value: "new" });
});

test("a new input drops the old value, and a late answer for the old input is ignored", async () => {
  const { app, reads, input, state } = await following();
  reads[0].resolve("of first");
  await app.announce("fleet");
  input.id = "second";
  flushSync();
  expect(state()).toEqual({ loading: true });
  expect(reads.map(({ id }) => id)).toEqual(["first", "first", "second"]);
  reads[2].resolve("of second");
  reads[1].resolve("of first, late");
  await settled();
  expect(state().value).toBe("of second");
});

test("stopping drops a read that was still to come", async () => {
  const { app, reads, stop } = await following();
  await app.announce("fleet");
  stop();
  reads[0].resolve();
  await app.announce("fleet");
  expect(reads).toHaveLength(1);
});
