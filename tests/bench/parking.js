// How much memory ten agents take while they run, and while they are parked.

import assert from "node:assert/strict";

import { agents, processesOf } from "../rig/fleet.js";
import { familyMegabytes, megabytes } from "../rig/footprint.js";
import { World } from "../rig/world.js";
import { median, printFigures, report } from "./figures.js";

/** Of every process in the pane. */
const memoryOf = async (pane) => familyMegabytes(await pane.rootPid());

const world = await World.create();
try {
  const panes = await agents(world, 10);
  const running = median((await processesOf(panes)).map(({ pid }) => megabytes(pid)));
  assert.equal((await world.cli("park", "--all", "--wait")).code, 0);
  await world.watchdogsExit();
  const parked = Math.max(...(await Promise.all(panes.map(memoryOf))));
  report("an idle agent, PSS", `${running.toFixed(0)} MB`, "", true);
  report("the largest of ten parked panes, PSS", `${parked.toFixed(2)} MB`, "5 MB", parked < 5);
} finally {
  await world.destroy();
}
printFigures();
