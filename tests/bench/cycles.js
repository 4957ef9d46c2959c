// The speed of a refresh, a send and the Stop hook, and a watchdog's peak size.

import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import fs from "node:fs";

import { setUp } from "../rig/steering.js";
import { find, run, until } from "../rig/system.js";
import { World } from "../rig/world.js";
import { median, printFigures, report, spread } from "./figures.js";
import { timeAlternately } from "./measure.js";

const ROUNDS = 31;
// A start varies by a third from one to the next, so its median needs more.
const RESTART_ROUNDS = 51;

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
  const resume = (text) => [
    `${world.bin}/claude`,
    "--permission-mode",
    "manual",
    "--resume",
    pane.lastSeen.sessionId,
    "--",
    text,
  ];
  const ways = [
    (text) => world.arm("refresh", pane, text),
    (text) => respawn(pane, resume(text)),
    (text) => safeRespawn(pane, resume(text)),
  ];
  const runs = ways.map(() => []);
  for (let round = 0; round < RESTART_ROUNDS; round++) {
    // Each way follows each other way equally often.
    for (const at of round % 2 ? [0, 1, 2] : [0, 2, 1]) runs[at].push(await timed(pane, ways[at]));
  }
  const [ours, bare, floor] = runs.map((each) => each.map(({ reached }) => reached));
  const ratio = (times) => median(times) / median(bare);
  report("bare respawn to request", spread(bare));
  report("a safe respawn by a script", `${spread(floor)}, ${ratio(floor).toFixed(2)} times`);
  report("refresh to request", `${spread(ours)}, ${ratio(ours).toFixed(2)} times`, "1.05 times", ratio(ours) <= 1.05);
  const arming = runs[0].map(({ returned }) => returned);
  report("arming returns", spread(arming), "100 ms", median(arming) <= 100);
}

async function respawn(pane, command) {
  await pane.tmux("respawn-pane", "-k", "-e", `PATH=${world.env.PATH}`, "--", ...command);
}

/**
 * The floor for a refresh, with no Selfcycle in it: find the pane, look at its screen, write down the intent and then the
 * commitment, and start the new agent only once the old one has gone.
 */
async function safeRespawn(pane, command) {
  const durably = (word) => `echo ${word} | dd of=${world.path("intent")} conv=fsync status=none`;
  const inPane = `while kill -0 ${pane.lastSeen.pid} 2>/dev/null; do sleep 0.001; done; ${durably("committed")}; exec "$@"`;
  const script = `tmux list-panes -a && tmux capture-pane -p -t "$0" && ${durably("armed")} && exec tmux respawn-pane -k -t "$0" -e "PATH=$PATH" -- "$@"`;
  const { code, stderr } = await run("/bin/sh", ["-c", script, pane.id, "/bin/sh", "-c", inPane, "sh", ...command], {
    env: world.env,
  });
  assert.equal(code, 0, stderr);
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
  const peak = (most * 1024) / 1e6;
  report(`watchdog's peak, 100 KB ${mode}`, `${peak.toFixed(1)} MB, over ${seconds} s`, "15 MB", peak < 15);
}

/** As Claude Code runs it: the plugin's command, in a shell, with the event on standard input. */
async function stopHook() {
  await setUp(world);
  const plugin = world.path("home/.claude/selfcycle/plugin");
  const { command } = JSON.parse(world.read(`${plugin}/hooks/hooks.json`)).hooks.Stop[0].hooks[0];
  const input = JSON.stringify({ session_id: randomUUID(), stop_hook_active: false });
  const env = { ...world.env, CLAUDE_PLUGIN_ROOT: plugin };
  const measure = async () => {
    const runs = await timeAlternately(
      [command, "true"].map((script) => ["/bin/sh", "-c", script]),
      { rounds: 501, env, input },
    );
    const [ours, bare] = runs.map((each) => each.map(({ milliseconds }) => milliseconds));
    const ratio = median(ours) / median(bare);
    return { ratio, measured: `${spread(ours, 2)} against ${median(bare).toFixed(2)} ms, ${ratio.toFixed(1)} times` };
  };
  const { ratio, measured } = await measure();
  report("the Stop hook, with nothing waiting", measured, "2 times `sh -c true`", ratio <= 2);
  fs.symlinkSync(world.state, `${world.mkdir("home/.local/state/selfcycle/chains")}/${randomUUID()}`);
  report("the same, while another agent has a message", (await measure()).measured);
  if (world.log.includes("Stop hook")) throw new Error(world.log);
}

try {
  const pane = await world.agent({ flags: "--permission-mode manual" });
  await refreshAgainstBareRespawn(pane);
  await send(pane);
  for (const mode of ["refresh", "send"]) await watchdogMemory(await world.agent(), mode);
  await stopHook();
} finally {
  await world.destroy();
}
printFigures();
