// Many agents, and sweeps of them.

import assert from "node:assert/strict";

import { until } from "./system.js";
import { realAgent } from "./world.js";

/** With this an agent sets no mark at its start, which a sweep would wait 10 s for. */
const UNMARKED = "CLAUDE_CODE_NO_FLICKER=1";

/** Agents in folders of their own, named a0, a1 and so on. */
export async function agents(world, count, options) {
  const panes = [];
  while (panes.length < count) {
    const name = `a${world.panes.length}`;
    panes.push(await world.agent({ name, cwd: world.mkdir(`home/project/${name}`), prefix: UNMARKED, ...options }));
  }
  return panes;
}

export const processesOf = (panes) => Promise.all(panes.map((pane) => pane.agent()));

/** The pids of the agents that have not yet counted their start a success. */
export const booting = (world) => Object.keys(JSON.parse(world.read("home/.claude.json")).fullscreenBootPending ?? {});

export async function armSweep(world, ...args) {
  const { code, stdout, stderr } = await world.cli(...args);
  assert.equal(code, 0, stdout + stderr);
  return stdout.match(/^SELFCYCLE_ARMED mode=sweep cycle=(\w+) pane=all\n/)[1];
}

/** Waits for the sweep's summary to match. */
export function sweepSays(world, id, pattern, seconds = 120) {
  const hasNews = world.followLog();
  const says = async () => {
    if (!hasNews()) return false;
    const [sweep] = (await world.json("status", id)).sweeps;
    const summary = `${sweep.state}: ${sweep.reason}`;
    assert.ok(pattern.test(summary) || !sweep.ended_at, `expected ${pattern}, got ${JSON.stringify(sweep)}`);
    return pattern.test(summary) && sweep;
  };
  return until(`sweep ${id} to say ${pattern}`, says, { seconds });
}

/** The version that the agents run stops working, so there is no older program to go back to. */
export function breakInstalledProgram(world) {
  world.script("claude", `[ "$1" = --version ] && exec ${realAgent} --version || exit 1`);
  return () => world.install(realAgent);
}

/** A release that says its version, and then will not start. */
export function installBrokenRelease(world) {
  world.script("claude", `[ "$1" = --version ] && echo '9.9.9 (Claude Code)' || exit 1`);
  return () => world.install(realAgent);
}
