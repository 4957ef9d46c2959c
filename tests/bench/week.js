// A week of the app's life, in steps of a quarter of an hour. Linux only.

import assert from "node:assert/strict";
import fs from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";

import { simulatedAgent } from "../doubles/agents.js";
import { falseClock } from "../doubles/clock.js";
import { Desktop } from "../rig/desktop.js";
import { family, megabytes, openFiles, processorSeconds, sum, threads } from "../rig/footprint.js";
import { query } from "../rig/journal.js";
import { World } from "../rig/world.js";
import { printFigures, report } from "./figures.js";

const [AGENTS, DAYS, STEPS_A_DAY] = [20, 7, 96];
/** So that the history is as long as it gets from the third day on. */
const KEEP_DAYS = 2;
/** The app pauses for 50 ms after a change, and its snapshot takes about as long. */
const STEP_MS = 150;

const world = await World.create();

function stateMegabytes() {
  const names = fs.readdirSync(world.state, { recursive: true }).filter((name) => !/^programs|-wal$|-shm$/.test(name));
  return sum(names.map((name) => fs.statSync(`${world.state}/${name}`, { throwIfNoEntry: false })?.size ?? 0)) / 1e6;
}

try {
  world.configure(`[history]\nkeep_days = ${KEEP_DAYS}\n`);
  const real = await world.agent();
  const simulated = [];
  while (world.panes.length < AGENTS) simulated.push(await simulatedAgent(world, real, `a${simulated.length}`));
  const { env, jump } = falseClock(world, { firesTimers: true });
  const desktop = await Desktop.start(world);
  Object.assign(desktop.env, env);
  const { pid } = await desktop.launch({ args: ["--background"] });
  for (const name of Object.keys(env)) delete desktop.env[name];

  const days = [];
  for (let step = 1, seconds = 0; step <= DAYS * STEPS_A_DAY; step++) {
    const ahead = (step * 86_400) / STEPS_A_DAY;
    jump(ahead);
    // Each agent begins or ends a turn at every other step, and the real agent has a cycle every three hours.
    for (const [at, setStatus] of simulated.entries())
      if ((step + at) % 2 === 0) setStatus((step + at) % 4 ? "busy" : "idle", Date.now() + ahead * 1000);
    if (step % 12 === 0) {
      const { code, stdout } = await world.cli("send", "--wait", "--pane", real.name, `step ${step}`, { env });
      assert.equal(code, 0, stdout);
    }
    await sleep(STEP_MS);
    if (step % STEPS_A_DAY !== 0) continue;
    days.push({
      "MB of its own memory": megabytes(pid, "Anonymous"),
      "open files": openFiles(pid),
      threads: threads(pid),
      processes: (await family(pid)).length,
      "MB of state": stateMegabytes(),
      "statuses on record": (await query(world, "SELECT count(*) FROM statuses"))[0][0],
      "seconds of processor": -seconds + (seconds = processorSeconds(pid)),
    });
  }
  assert.equal(await desktop.onlyApp(), pid);
  assert.ok(days[0]["statuses on record"] > STEPS_A_DAY, "the app did not follow the agents");
  for (const name of Object.keys(days[0])) {
    const values = days.map((day) => day[name]);
    // Against the larger of two days, since a sample may fall on a snapshot.
    const isLevel =
      values.at(-1) <=
      1.25 * Math.max(...values.slice(KEEP_DAYS, KEEP_DAYS + 2)) + (Number.isInteger(values[0]) ? 2 : 0);
    report(`${name}, day by day`, values.map((value) => +value.toFixed(1)).join(" "), "level from day 3", isLevel);
  }
} finally {
  await world.destroy();
}
printFigures();
