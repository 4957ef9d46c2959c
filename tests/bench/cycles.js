// The speed of a refresh and a send, and the size of a watchdog.

import { execFileSync } from "node:child_process";
import { randomUUID } from "node:crypto";
import fs from "node:fs";

import { setUp } from "../rig/steering.js";
import { find, until } from "../rig/system.js";
import { World } from "../rig/world.js";
import { median, printFigures, report, spread } from "./figures.js";

const ROUNDS = 31;
// A start varies by a third from one to the next, so its median needs more.
const RESTART_ROUNDS = 75;
const MEGABYTE = 1e6;

const world = await World.create();
let serial = 0;

/** Milliseconds from starting `command` until it returns, and until its prompt reaches the model. */
async function timed(pane, command, length = 0) {
  await pane.rested(1000);
  const text = `round ${serial++} `.padEnd(length, "lorem ipsum ") + ".";
  const began = performance.now();
  const cycle = await command(text);
  const returned = performance.now() - began;
  const { at } = await until("the request", () => world.model.asked(text)[0], { everyMs: 50 });
  await until("the reply", async () => (await pane.prompts(text))[0]?.answered);
  if (cycle) await pane.assertDelivered(cycle, text);
  return { returned, reached: at - began };
}

async function refreshAgainstBareRespawn(pane) {
  const resume = ["claude", "--permission-mode", "manual", "--resume", pane.lastSeen.sessionId, "--"];
  const [ours, bare] = [[], []];
  for (let round = 0; round < RESTART_ROUNDS; round++) {
    const turns = [
      async () => ours.push(await timed(pane, (text) => world.arm("refresh", pane, text))),
      async () => bare.push(await timed(pane, (text) => bareRespawn(pane, [...resume, text]))),
    ];
    for (const turn of round % 2 ? turns.reverse() : turns) await turn();
  }
  const [ourTimes, bareTimes] = [ours, bare].map((runs) => runs.map(({ reached }) => reached));
  const ratio = median(ourTimes) / median(bareTimes);
  report("refresh to request", spread(ourTimes));
  report("bare respawn to request", spread(bareTimes));
  report("ratio of the medians", ratio.toFixed(2), "at most 1.2", ratio <= 1.2);
  const arming = ours.map(({ returned }) => returned);
  report("arming returns", spread(arming), "100 ms", median(arming) <= 100);
}

async function bareRespawn(pane, command) {
  await pane.tmux(
    "respawn-pane",
    "-k",
    "-e",
    `PATH=${world.env.PATH}`,
    "--",
    `${world.bin}/${command[0]}`,
    ...command.slice(1),
  );
}

async function send(pane) {
  const times = [];
  for (let round = 0; round < ROUNDS; round++) {
    times.push((await timed(pane, (text) => world.arm("send", pane, text), 199)).reached);
  }
  report("200-character send to request", spread(times), "250 ms", median(times) <= 250);
}

/** The largest resident size of the watchdog, from its hold to its exit, with the largest prompt. */
async function watchdogMemory(pane, mode) {
  await pane.draft("x");
  const text = Array.from({ length: 12_800 }, (_, index) => `w${index}`.padEnd(7, "_")).join(" ");
  const cycle = await world.arm(mode, pane, "--prompt-file", "-", { input: text });
  const { watchdog_pid } = await world.reaches(cycle, "holding", /draft/);
  let most = 0;
  const began = performance.now();
  await pane.press("BSpace");
  const sample = async () => {
    const highWater = world.read(`/proc/${watchdog_pid}/status`).match(/VmHWM:\s+(\d+)/)?.[1];
    const watchdog = await find(watchdog_pid);
    most = Math.max(most, highWater ?? 0, watchdog?.kilobytes ?? 0);
    return !watchdog;
  };
  await until("the watchdog to exit", sample, { seconds: 600 });
  const seconds = ((performance.now() - began) / 1000).toFixed(1);
  await pane.assertDelivered(cycle, text);
  const megabytes = (most * 1024) / MEGABYTE;
  report(`watchdog's peak, 100 KB ${mode}`, `${megabytes.toFixed(1)} MB, over ${seconds} s`, "15 MB", megabytes < 15);
}

/** Everything that reads a transcript: the list, a refresh's checks, and a send up to its proof. */
async function transcriptSize() {
  const panes = [];
  for (const megabytes of [1, 500]) {
    const pane = await world.agent();
    const line = `${JSON.stringify({ type: "progress", data: "x".repeat(10_000) })}\n`.repeat(100);
    for (let written = 0; written < megabytes; written++) fs.appendFileSync(await pane.transcript(), line);
    await pane.converse("after the padding");
    panes.push({ pane, times: [] });
  }
  for (let round = 0; round < ROUNDS; round++) {
    for (const { pane, times } of panes) {
      await pane.rested(1000);
      const began = performance.now();
      for (const args of [
        ["refresh", "--dry-run"],
        ["send", "--wait", "go"],
      ]) {
        const { code, stdout } = await world.cli(...args, "--pane", pane.name);
        if (code !== 0) throw new Error(stdout);
      }
      times.push(performance.now() - began);
    }
  }
  const [small, large] = panes.map(({ times }) => times);
  report("dry run and proven send, 1 MB transcript", spread(small));
  report("the same, 500 MB transcript", spread(large), "within 10%", median(large) <= 1.1 * median(small));
}

/** As Claude Code runs it: the plugin's command, in a shell, with the event on standard input. */
async function stopHook() {
  await setUp(world);
  const plugin = world.path("home/.claude/selfcycle/plugin");
  const { command } = JSON.parse(world.read(`${plugin}/hooks/hooks.json`)).hooks.Stop[0].hooks[0];
  const input = JSON.stringify({ session_id: randomUUID(), stop_hook_active: false });
  const env = { ...world.env, CLAUDE_PLUGIN_ROOT: plugin };
  const times = Array.from({ length: 201 }, () => {
    const began = performance.now();
    execFileSync("/bin/sh", ["-c", command], { input, env });
    return performance.now() - began;
  });
  if (world.log.includes("Stop hook")) throw new Error(world.log);
  report("the Stop hook, with nothing waiting", spread(times, 1), "5 ms", median(times) < 5);
}

try {
  const pane = await world.agent({ flags: "--permission-mode manual" });
  await refreshAgainstBareRespawn(pane);
  await send(pane);
  for (const mode of ["refresh", "send"]) await watchdogMemory(await world.agent(), mode);
  await transcriptSize();
  await stopHook();
} finally {
  await world.destroy();
}
printFigures();
