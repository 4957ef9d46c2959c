// Running programs, reading the process table, and waiting for conditions.

import { execFile } from "node:child_process";
import { setTimeout as sleep } from "node:timers/promises";

/** Resolves with `{ code, stdout, stderr }`, whatever the exit code. */
export function run(program, args, { input = "", ...options } = {}) {
  return new Promise((resolve, reject) => {
    const child = execFile(program, args, { maxBuffer: 1 << 26, ...options }, (error, stdout, stderr) => {
      if (typeof error?.code === "string") reject(error);
      else resolve({ code: error ? (error.code ?? error.signal) : 0, stdout, stderr });
    });
    child.stdin.on("error", () => {}).end(input);
  });
}

/** The first truthy result of `probe`. */
export async function until(what, probe, { seconds = 60, everyMs = 40 } = {}) {
  const deadline = Date.now() + seconds * 1000;
  for (;;) {
    const result = await probe();
    if (result) return result;
    if (Date.now() > deadline) throw new Error(`timed out waiting for ${what}`);
    await sleep(everyMs);
  }
}

/** Every living process: `{ pid, parent, state, kilobytes, tty, command }`. */
export async function processes() {
  const { stdout } = await run("ps", ["-axww", "-o", "pid=,ppid=,state=,rss=,tty=,command="]);
  return [...stdout.matchAll(/^ *(\d+) +(\d+) +(\S+) +(\d+) +(\S+) +(.*)$/gm)]
    .map(([, pid, parent, state, rss, tty, command]) => ({
      pid: +pid,
      parent: +parent,
      state,
      kilobytes: +rss,
      tty,
      command,
    }))
    .filter(({ state }) => !state.startsWith("Z"));
}

export async function find(pid) {
  return (await processes()).find((process) => process.pid === pid);
}

export function descendants(table, pid) {
  return table.filter(({ parent }) => parent === pid).flatMap((child) => [child, ...descendants(table, child.pid)]);
}

export function signal(pid, name) {
  try {
    process.kill(pid, name);
  } catch (error) {
    if (error.code !== "ESRCH") throw error;
  }
}

export async function kill(pid, name = "SIGKILL") {
  signal(pid, name);
  await until(`process ${pid} to end`, async () => !(await find(pid)));
}

export function quote(word) {
  return `'${word.replaceAll("'", `'\\''`)}'`;
}
