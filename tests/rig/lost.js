// Losing agents, and getting them back.

import assert from "node:assert/strict";

import { processesOf } from "./fleet.js";
import { find, kill, until } from "./system.js";

export const lost = async (world) => (await world.json("list")).lost;

/** Kills the agent, once we have seen it. */
export async function crash(world, pane) {
  // Up to 0.7 s after its box shows, a new agent asks the terminal for its version. The shell would get that answer as text.
  const before = await pane.rested(1200);
  await world.cli("list");
  await kill(before.pid);
  await until("the crash to show", async () => (await lost(world)).some((it) => it.pane === pane.name));
  return before;
}

/** We see the agents first, unless `unseen`. */
export async function killServer(world, panes, { unseen } = {}) {
  const before = await processesOf(panes);
  if (!unseen) await world.cli("list");
  const roots = await Promise.all(panes.map((pane) => pane.rootPid()));
  await world.tmux([], "kill-server");
  for (const pid of [panes[0].serverPid, ...roots, ...before.map(({ pid }) => pid)])
    await until("its end", async () => !(await find(pid)));
  return before;
}

export async function restored(world) {
  const report = await world.json("restore", "--wait");
  assert.equal(report.state, "done", JSON.stringify(report));
  return Promise.all(report.panes.map(({ pane }) => world.opened(pane)));
}
