// A filtered `logs` over a million events.

import assert from "node:assert/strict";
import path from "node:path";

import { fillLog } from "../rig/journal.js";
import { run } from "../rig/system.js";
import { programs, World } from "../rig/world.js";
import { printFigures, report } from "./figures.js";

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
    const command = [path.join(programs, "selfcycle"), "logs", ...flags];
    const { stdout, stderr } = await run("python3", ["-c", MEASURE, ...command], { env: world.env });
    const [kilobytes, seconds, lines] = stdout.split(" ").map(Number);
    assert.ok(lines >= leastLines, stdout + stderr);
    const megabytes = kilobytes / 1024;
    const measured = `${megabytes.toFixed(1)} MB, ${seconds.toFixed(2)} s`;
    report(`logs ${flags.join(" ")}`, measured, `${MOST_MEGABYTES} MB`, megabytes < MOST_MEGABYTES);
  }
} finally {
  await world.destroy();
}
printFigures();
