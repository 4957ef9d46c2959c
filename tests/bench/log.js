// Commands over a long history: ten times the cycles, and a filtered `logs` over a million events.

import assert from "node:assert/strict";
import path from "node:path";

import { fillLog, sql } from "../rig/journal.js";
import { run } from "../rig/system.js";
import { programs, World } from "../rig/world.js";
import { median, printFigures, report } from "./figures.js";

const EVENTS = 1_000_000;
const MOST_MEGABYTES = 60;

/** Runs a command with its output counted and dropped. Prints its peak resident size in KB, its seconds and its lines. */
const MEASURE = `
import resource, subprocess, sys, time
began = time.monotonic()
command = subprocess.Popen(sys.argv[1:], stdout=subprocess.PIPE)
lines = sum(chunk.count(b"\\n") for chunk in iter(lambda: command.stdout.read(65536), b""))
assert command.wait() == 0
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss, time.monotonic() - began, lines)`;

const world = await World.create();

async function measure(...args) {
  const command = [path.join(programs, "selfcycle"), ...args];
  const { stdout, stderr } = await run("python3", ["-c", MEASURE, ...command], { env: world.env });
  assert.equal(stderr, "");
  const [kilobytes, seconds, lines] = stdout.split(" ").map(Number);
  return { megabytes: kilobytes / 1024, seconds, lines };
}

/** Copies the first cycle, with its events, until there are `count` cycles. */
function copyCycles(count) {
  const columns = "agent, mode, pane, address, spec, prompt, binding, state, reason, progress, ended_at";
  return sql(
    world,
    `WITH RECURSIVE counted(n) AS (SELECT max(seq) + 1 FROM cycles UNION ALL SELECT n + 1 FROM counted WHERE n < ${count})
     INSERT INTO cycles (id, ${columns}) SELECT printf('%08x', n), ${columns} FROM counted, cycles WHERE seq = 1;
     INSERT INTO events (cycle, at, level, message, seen)
     SELECT copy.id, at, level, message, seen FROM cycles AS copy, events
     WHERE events.cycle = (SELECT id FROM cycles WHERE seq = 1) AND copy.id NOT IN (SELECT cycle FROM events WHERE cycle NOT NULL)`,
  );
}

async function tenTimesTheCycles(pane) {
  const commands = [
    ["list"],
    ["status", "--pane", pane.name],
    ["logs", "--pane", pane.name],
    ["pause", "--dry-run", "--pane", pane.name],
  ];
  const costs = commands.map(() => []);
  for (const count of [3000, 30_000]) {
    await copyCycles(count);
    for (const [at, args] of commands.entries()) {
      const runs = [];
      while (runs.length < 11) runs.push(await measure(...args));
      costs[at].push({ megabytes: runs[0].megabytes, milliseconds: 1000 * median(runs.map(({ seconds }) => seconds)) });
    }
  }
  for (const [at, [few, many]] of costs.entries()) {
    const shown = ({ megabytes, milliseconds }) => `${megabytes.toFixed(1)} MB, ${milliseconds.toFixed(0)} ms`;
    const isFlat = many.megabytes < 1.5 * few.megabytes && many.milliseconds < 1.5 * few.milliseconds;
    report(`${commands[at].join(" ")}, 30,000 cycles`, shown(many), `as with 3,000: ${shown(few)}`, isFlat);
  }
  await sql(world, "PRAGMA foreign_keys = ON; DELETE FROM cycles WHERE seq > 1");
}

try {
  const pane = await world.agent();
  await world.reaches(await world.arm("send", pane, "the oldest events"), "done");
  await tenTimesTheCycles(pane);
  await fillLog(world, EVENTS);
  for (const [flags, leastLines] of [
    [["--grep", "LINE 77777 "], 1],
    [["--grep", "été"], 1],
    [["--level", "warn"], 1000],
    [["--pane", pane.name], 5],
    [["--grep", "transcript", "--limit", String(EVENTS)], EVENTS],
  ]) {
    const { megabytes, seconds, lines } = await measure("logs", ...flags);
    assert.ok(lines >= leastLines, `${lines} lines`);
    const measured = `${megabytes.toFixed(1)} MB, ${seconds.toFixed(2)} s`;
    report(`logs ${flags.join(" ")}`, measured, `${MOST_MEGABYTES} MB`, megabytes < MOST_MEGABYTES);
  }
} finally {
  await world.destroy();
}
printFigures();
