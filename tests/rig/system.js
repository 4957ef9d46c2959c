// Running programs, reading the process table, and waiting for conditions.

import { execFile } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import { createServer } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";

/** Above the longest wait of any command that a test runs. */
const CHILD_LIMIT_MS = 150_000;

/** Resolves with `{ code, stdout, stderr }`, whatever the exit code. A program that overruns its time is an error. */
export function run(program, args, { input = "", ...options } = {}) {
  const limits = { maxBuffer: 1 << 26, timeout: CHILD_LIMIT_MS, killSignal: "SIGKILL" };
  return new Promise((resolve, reject) => {
    const child = execFile(program, args, { ...limits, ...options }, (error, stdout, stderr) => {
      if (typeof error?.code === "string") reject(error);
      else if (error?.killed) reject(new Error(`${program} ${args[0]} ran out of time:\n${stdout}${stderr}`));
      else resolve({ code: error ? (error.code ?? error.signal) : 0, stdout, stderr });
    });
    child.stdin.on("error", () => {}).end(input);
  });
}

/** The first truthy result of `probe`. */
export async function until(what, probe, { seconds = 60, everyMs = 40 } = {}) {
  const began = Date.now();
  const deadline = began + seconds * 1000;
  for (;;) {
    const result = await probe();
    if (result) return result;
    if (Date.now() > deadline) throw new Error(`timed out waiting for ${what}`);
    // A long wait is looked at less often, which leaves the cores to the agents.
    await sleep(everyMs + Math.min(100, (Date.now() - began) / 20));
  }
}

/** Every living process: `{ pid, parent, state, kilobytes, tty, name, command }`. */
export async function processes() {
  const all = process.platform === "linux" ? fs.readdirSync("/proc").flatMap(readProcess) : await askPs();
  return all.filter(({ state }) => !state.startsWith("Z"));
}

/** Empty once the process has gone. */
export function readProcFile(pid, file) {
  try {
    return fs.readFileSync(`/proc/${pid}/${file}`, "utf8");
  } catch {
    return "";
  }
}

/** Waiting looks at the table many times a second, and starting `ps` each time would take most of a core. */
function readProcess(pid) {
  const stat = /^\d+$/.test(pid) && readProcFile(pid, "stat");
  if (!stat) return [];
  const fields = stat.slice(stat.lastIndexOf(") ") + 2).split(" ");
  let command;
  return {
    pid: +pid,
    parent: +fields[1],
    state: fields[0],
    kilobytes: fields[21] * 4,
    tty: fields[4],
    name: stat.slice(stat.indexOf("(") + 1, stat.lastIndexOf(") ")),
    get command() {
      return (command ??= readProcFile(pid, "cmdline")
        .replace(/\0$/, "")
        .replace(/[\0\n]/g, " "));
    },
  };
}

async function askPs() {
  const { stdout } = await run("ps", ["-axww", "-o", "pid=,ppid=,state=,rss=,tty=,ucomm=,command="]);
  return [...stdout.matchAll(/^ *(\d+) +(\d+) +(\S+) +(\d+) +(\S+) +(\S+) +(.*)$/gm)].map(
    ([, pid, parent, state, rss, tty, name, command]) => ({
      pid: +pid,
      parent: +parent,
      state,
      kilobytes: +rss,
      tty,
      name,
      command,
    }),
  );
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

/** Kills a watchdog or a sweeper, and first the shell that would replace it, as a logout does. */
export async function killWithGuard(pid) {
  const isGuard = ({ parent, command }) => parent === pid && command.includes(" recover ");
  for (const guard of (await processes()).filter(isGuard)) await kill(guard.pid);
  await kill(pid);
}

export function quote(word) {
  return `'${word.replaceAll("'", `'\\''`)}'`;
}

export async function freePort() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address();
  await once(server.close(), "close");
  return port;
}
