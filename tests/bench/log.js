// A filtered `logs` over a million events.

import assert from "node:assert/strict";

import { fillLog } from "../rig/journal.js";
import { World } from "../rig/world.js";
import { printFigures, report } from "./figures.js";
import { costOf, shown } from "./measure.js";

const EVENTS = 1_000_000;
const MOST_MEGABYTES = 60;

const world = await World.create();
try {
  const pane = await world.agent();
  await world.reaches(await world.arm("send", pane, "the oldest events"), "done");
  await fillLog(world, EVENTS);
  for (const [flags, leastLines] of [
    [["--grep", "LINE 77777 "], 1],
    [["--grep", "été"], 1],
    [["--level", "warn"], 1000],
    [["--pane", pane.name], 5],
    [["--grep", "transcript", "--limit", String(EVENTS)], EVENTS],
  ]) {
    const cost = await costOf(world, ["logs", ...flags], 1);
    assert.ok(cost.lines >= leastLines, `${cost.lines} lines`);
    report(`logs ${flags.join(" ")}`, shown(cost), `${MOST_MEGABYTES} MB`, cost.megabytes < MOST_MEGABYTES);
  }
} finally {
  await world.destroy();
}
printFigures();
