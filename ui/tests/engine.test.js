import { expect, test, vi } from "vitest";

import { follow } from "../src/engine";
import { settled, startApp } from "./app.js";

/** Follows the fleet with reads that last until the test settles them. */
async function following() {
  const [app, reads, report] = [startApp(), [], vi.fn()];
  const stop = follow("fleet", () => new Promise((resolve, reject) => reads.push({ resolve, reject })), report);
  await settled();
  return { app, reads, report, stop };
}

test("follow reads at once, and again for its own topic only", async () => {
  const { app, reads } = await following();
  reads[0].resolve();
  await app.announce("journal");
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

test("a failed read is reported, and the next good one clears it", async () => {
  const { app, reads, report } = await following();
  reads[0].reject({ refused: true, message: "from the engine" });
  await app.announce("fleet");
  reads[1].reject("from Tauri");
  await app.announce("fleet");
  reads[2].resolve("data");
  await settled();
  expect(report.mock.calls).toEqual([
    [{ refused: true, message: "from the engine" }],
    [{ refused: false, message: "from Tauri" }],
    [undefined],
  ]);
});

test("stopping drops a read that was still to come", async () => {
  const { app, reads, stop } = await following();
  await app.announce("fleet");
  stop();
  reads[0].resolve();
  await app.announce("fleet");
  expect(reads).toHaveLength(1);
});
