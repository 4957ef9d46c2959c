// What a watchdog costs once its hold has lasted.

import { setTimeout as sleep } from "node:timers/promises";

import { megabytes, pageFaultsOfChildren, processorSeconds, sum } from "../rig/footprint.js";
import { busy } from "../rig/queue.js";
import { World } from "../rig/world.js";
import { printFigures, report } from "./figures.js";

/** Claude Code takes its hints off the screen in about 20 s, and that is a change. */
const [SETTLING_SECONDS, SECONDS] = [35, 30];
const SAMPLE_MS = 100;

const world = await World.create();

async function longHold(reason, cause) {
  const pane = await world.agent({ name: reason });
  await cause(pane);
  const { watchdog_pid: pid } = await world.reaches(
    await world.arm("refresh", pane, "later"),
    "holding",
    new RegExp(reason),
  );
  await sleep(SETTLING_SECONDS * 1000);
  const [faults, seconds, sizes] = [pageFaultsOfChildren(pid), processorSeconds(pid), []];
  while (sizes.length < (SECONDS * 1000) / SAMPLE_MS) sizes.push(await sleep(SAMPLE_MS, megabytes(pid, "Rss")));
  const mean = sum(sizes) / sizes.length;
  const memory = `${mean.toFixed(1)} MB on average, ${megabytes(pid, "Anonymous").toFixed(1)} of it unshared`;
  report(`holding for a ${reason}: resident size`, memory, "8 MB", mean <= 8);
  const isQuiet = pageFaultsOfChildren(pid) === faults;
  const percent = (100 * (processorSeconds(pid) - seconds)) / SECONDS;
  report(
    `holding for a ${reason}: programs started`,
    `${isQuiet ? "none" : "some"}; ${percent.toFixed(2)}% of a core`,
    "none",
    isQuiet,
  );
}

try {
  await world.pane();
  await Promise.all([longHold("draft", (pane) => pane.draft("x")), longHold("turn", (pane) => busy(pane, "for ever"))]);
} finally {
  await world.destroy();
}
printFigures();
