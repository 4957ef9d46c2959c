// Registering tests, each with a world of its own.

import test from "node:test";
import { setTimeout as sleep } from "node:timers/promises";

import { MIDDLE, NEW, NEWEST, OLD } from "./cmux.js";
import { MODES } from "./codex.js";
import { signal } from "./system.js";
import { World } from "./world.js";

export const isFull = process.env.SELFCYCLE_SUITE === "full";

/** The reason to skip a test that needs Linux, or false. */
export const needsLinux = (what) => process.platform !== "linux" && `${what} needs Linux`;

/** The slowest test of the usual suite takes about 40 s on two busy cores. */
const TIME_LIMIT_SECONDS = isFull ? 600 : 240;

/** A failure shows the log and every pane. */
export function scenario(name, body, { cmux, daemon, codex, skip } = {}) {
  test(name, { skip }, async () => {
    const world = await World.create();
    const timer = new AbortController();
    const outOfTime = sleep(TIME_LIMIT_SECONDS * 1000, undefined, timer).then(() => {
      throw new Error(`the test was still running after ${TIME_LIMIT_SECONDS} s`);
    });
    const play = async () => {
      if (codex) world.installCodex(codex);
      if (cmux) await world.startCmux(cmux);
      if (daemon) await world.startDaemon();
      await body(world);
    };
    try {
      await Promise.race([play(), outOfTime]);
    } catch (error) {
      const servers = [world.cmux?.pid, ...world.panes.map((pane) => pane.serverPid)];
      servers.filter(Boolean).forEach((pid) => signal(pid, "SIGCONT"));
      console.error(`--- ${name}\n${await world.report()}`);
      throw error;
    } finally {
      timer.abort();
      await world.destroy();
    }
  });
}

/** A scenario that only `--full` runs. */
export function fullOnly(name, body, options) {
  if (isFull) scenario(name, body, options);
}

/** A scenario in the last of these versions of cmux. `--full` runs it in each. */
export function inCmux(name, body, versions = [NEW]) {
  if (process.env.SELFCYCLE_NO_CMUX) return;
  for (const cmux of versions.slice(isFull ? 0 : -1)) scenario(`${name} [cmux ${cmux.version}]`, body, { cmux });
}

/** Likewise, and only under `--full`. */
export function fullOnlyInCmux(name, body, versions) {
  if (isFull) inCmux(name, body, versions);
}

/** A scenario in the real daemon of cmux 1.0. */
export function inDaemon(name, body) {
  if (!process.env.SELFCYCLE_NO_CMUX) scenario(`${name} [cmux daemon]`, body, { daemon: true });
}

/** Likewise, and only under `--full`. */
export function fullOnlyInDaemon(name, body) {
  if (isFull) inDaemon(name, body);
}

/** A scenario in tmux, and under `--full` in these `versions` of cmux and in the daemon. `usual` adds to the usual suite. */
function inTmuxAndCmux(versions, usual = {}) {
  // The real daemon takes no planted fault, and no resize from outside.
  return (name, body, { daemon = true } = {}) => {
    scenario(`${name} [tmux]`, body);
    if (isFull || usual.cmux) inCmux(name, body, versions);
    if (daemon && (isFull || usual.daemon)) inDaemon(name, body);
  };
}

/** For what does not depend on the multiplexer. Only `--full` repeats it in cmux. */
export const onBoth = inTmuxAndCmux([NEW]);
onBoth.always = inTmuxAndCmux([NEW], { cmux: true });
onBoth.fullOnly = (...test) => isFull && onBoth(...test);

/** Likewise, for what may differ between the oldest cmux and the newest, such as how text is entered. */
export const everywhere = inTmuxAndCmux([OLD, NEW]);
/** For typing, which the oldest cmux does key by key. */
everywhere.typing = (name, body) => {
  everywhere.always(name, body);
  if (!isFull) inCmux(name, body, [OLD]);
};
everywhere.always = inTmuxAndCmux([OLD, MIDDLE, NEW, NEWEST], { cmux: true, daemon: true });

/** A scenario with Codex in each of its modes. The usual suite runs it in the `usual` modes. */
export function withCodex(name, body, { modes = MODES, usual = [], cmux, daemon, ...options } = {}) {
  const where = (cmux && `, cmux ${cmux.version}`) || (daemon && ", cmux daemon") || "";
  if (where && process.env.SELFCYCLE_NO_CMUX) return;
  for (const mode of modes.filter((mode) => isFull || usual.includes(mode)))
    scenario(`${name} [codex ${mode}${where}]`, (world) => body(world, world.codex), {
      cmux,
      daemon,
      codex: { mode, ...options },
    });
}

/** Takes one world through several cases, which saves starting an agent for each. A failure names its case. */
export async function inTurn(cases, body) {
  for (const name of cases) {
    await body(name).catch((cause) => Promise.reject(new Error(`at ${name}: ${cause.message}`, { cause })));
  }
}
