// Timing a command from Python, whose `wait4` also gives the command's peak memory.

import assert from "node:assert/strict";
import path from "node:path";

import { run } from "../rig/system.js";
import { median } from "./figures.js";

/** Reads the commands and their input as JSON, and prints a list of runs for each command. */
const PROGRAM = `
import json, os, subprocess, sys, time
commands, rounds, text = json.load(sys.stdin)
runs = [[] for _ in commands]
for _ in range(rounds):
    for command, own in zip(commands, runs):
        reader, writer = os.pipe()
        os.write(writer, text.encode())
        os.close(writer)
        began = time.perf_counter()
        child = subprocess.Popen(command, stdin=reader, stdout=subprocess.PIPE)
        lines = sum(chunk.count(b"\\n") for chunk in iter(lambda: child.stdout.read(65536), b""))
        _, status, usage = os.wait4(child.pid, 0)
        own.append(dict(milliseconds=1000 * (time.perf_counter() - began), megabytes=usage.ru_maxrss * 1024 / 1e6, lines=lines))
        os.close(reader)
        assert status == 0, command
print(json.dumps(runs))`;

/** Runs the commands in turns. Each run has its `milliseconds`, its peak resident `megabytes` and its `lines` of output. */
export async function timeAlternately(commands, { rounds, env, input = "" }) {
  const { code, stdout, stderr } = await run("python3", ["-c", PROGRAM], {
    env,
    input: JSON.stringify([commands, rounds, input]),
  });
  assert.equal(code, 0, stderr);
  return JSON.parse(stdout);
}

/** The medians of a command of ours. */
export async function costOf(world, args, rounds = 11) {
  const [runs] = await timeAlternately([[path.join(world.programs, "selfcycle"), ...args]], { rounds, env: world.env });
  return Object.fromEntries(Object.keys(runs[0]).map((name) => [name, median(runs.map((each) => each[name]))]));
}

export const shown = ({ megabytes, milliseconds }) => `${milliseconds.toFixed(0)} ms, ${megabytes.toFixed(1)} MB`;
