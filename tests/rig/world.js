// One user's machine in a scratch folder: a home, multiplexers, the real agent, a scripted model and Selfcycle.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import { createRequire } from "node:module";
import path from "node:path";
import { fileURLToPath } from "node:url";

import { Cmux, NEW } from "./cmux.js";
import { Codex } from "./codex.js";
import { Daemon } from "./daemon.js";
import { Model } from "./model.js";
import { descendants, processes, quote, run, signal, until } from "./system.js";
import { TmuxPane } from "./tmux.js";

const sandbox = process.env.SELFCYCLE_SANDBOX;
if (!sandbox) throw new Error("this starts and stops agents, so run it through tests/rig/sandbox.sh");

export const root = fileURLToPath(new URL("../..", import.meta.url));
export const programs = process.env.SELFCYCLE_PROGRAMS ?? path.join(root, "target/debug");
export const API_KEY = "sk-ant-made-up-for-the-sandbox-0000000000";

function agentOf(npmPackage) {
  const manifest = createRequire(import.meta.url).resolve(`${npmPackage}/package.json`);
  return createRequire(manifest).resolve(`@anthropic-ai/claude-code-${process.platform}-${process.arch}/claude`);
}

const agentPackage = process.env.SELFCYCLE_AGENT ?? "@anthropic-ai/claude-code";
export const realAgent = agentOf(agentPackage);
export const olderAgent = agentOf("claude-code-older");

/** For what older agents do otherwise. `version` is the first that is known to do it the new way. */
export function agentIsBefore(version) {
  const own = createRequire(import.meta.url)(`${agentPackage}/package.json`).version;
  return own.localeCompare(version, "en", { numeric: true }) < 0;
}

/** Whether a refresh gives an unwrapped agent its prompt on standard input. Otherwise the prompt is typed. */
export const pipesPrompts = process.platform === "linux" && !agentIsBefore("2.1.358");

const ENDED = ["done", "unanswered", "failed", "aborted"];

export class World {
  model = new Model();
  panes = [];
  /** Run before the world's own processes are ended. */
  cleanups = [];
  /** The other machines that this world reaches. */
  others = [];
  #servers = new Set();

  /** `ownPrograms` is the folder of the Selfcycle that this world has installed. */
  static async create(ownPrograms = programs) {
    const world = new World();
    world.programs = ownPrograms;
    await world.model.start();
    world.#furnish();
    return world;
  }

  #furnish() {
    this.folder = fs.mkdtempSync(`${sandbox}/w/`);
    this.home = this.mkdir("home");
    this.project = this.mkdir("home/project");
    this.bin = this.mkdir("bin");
    this.env = {
      PATH: `${this.bin}:${process.env.PATH}`,
      LANG: process.env.LANG,
      TERM: process.env.TERM,
      HOME: this.home,
      SHELL: "/bin/bash",
      TMUX_TMPDIR: this.folder,
      TMPDIR: this.mkdir("tmp"),
      CLAUDE_CODE_TMPDIR: this.mkdir("tmp"),
      XDG_RUNTIME_DIR: this.mkdir("run"),
      SELFCYCLE_HOME: this.mkdir("selfcycle"),
      ANTHROPIC_API_KEY: API_KEY,
      ANTHROPIC_BASE_URL: this.model.url,
      CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1",
      DISABLE_AUTOUPDATER: "1",
    };
    this.state = path.join(this.env.SELFCYCLE_HOME, "state");
    fs.symlinkSync(realAgent, path.join(this.bin, "claude"));
    fs.symlinkSync(path.join(this.programs, "selfcycle"), path.join(this.bin, "selfcycle"));
    // A login shell would otherwise take the machine's PATH, and with it any agent installed there.
    this.write("home/.bash_profile", `export PATH='${this.env.PATH}' PS1='shell$ '\n`);
    this.write("home/.bashrc", "PS1='shell$ '\n");
    this.write("home/.claude.json", {
      hasCompletedOnboarding: true,
      customApiKeyResponses: { approved: [API_KEY.slice(-20)], rejected: [] },
      projects: { [this.project]: { hasTrustDialogAccepted: true } },
    });
  }

  path(relative) {
    return path.resolve(this.folder, relative);
  }

  mkdir(relative) {
    fs.mkdirSync(this.path(relative), { recursive: true, mode: 0o700 });
    return this.path(relative);
  }

  /** Replaces the file, even if it is a link. An object is written as JSON. */
  write(relative, content, mode = 0o644) {
    const file = this.path(relative);
    this.mkdir(path.dirname(file));
    fs.rmSync(file, { force: true });
    const text = typeof content === "string" || Buffer.isBuffer(content) ? content : JSON.stringify(content);
    fs.writeFileSync(file, text, { mode });
    return file;
  }

  exists(relative) {
    return fs.existsSync(this.path(relative));
  }

  remove(relative) {
    fs.rmSync(this.path(relative), { recursive: true });
  }

  read(relative) {
    return fs.existsSync(this.path(relative)) ? fs.readFileSync(this.path(relative), "utf8") : "";
  }

  /** Puts a shell script in place of a program on the world's PATH. */
  script(name, body) {
    return this.write(`bin/${name}`, `#!/bin/bash\n${body}\n`, 0o755);
  }

  /** Makes `claude` this program, as an upgrade would. */
  install(program) {
    fs.rmSync(this.path("bin/claude"));
    fs.symlinkSync(program, this.path("bin/claude"));
  }

  /** Has the login shell give what the world's terminals have, credentials included. */
  exportAtLogin(more = {}) {
    const exports = Object.entries({ ...this.env, ...more, PS1: "shell$ " }).filter(([name]) => name !== "TERM");
    this.write("home/.bash_profile", exports.map(([name, value]) => `export ${name}=${quote(value)}\n`).join(""));
  }

  /** The pane that Selfcycle has opened under this id. */
  async opened(name) {
    const id = name.replace(/^\w+:/, "");
    const pane = this.cmux?.surface(id) ?? (await this.daemon?.find(id)) ?? new TmuxPane(this, [], id);
    if (pane instanceof TmuxPane) this.#servers.add((pane.serverPid = Number(await pane.format("pid"))));
    this.panes.push(pane);
    return pane;
  }

  configure(toml) {
    this.write("selfcycle/config.toml", toml);
  }

  /** Runs the real tmux, even where a test has put a double on the PATH. */
  tmux(server, ...args) {
    return this.#tmuxUnder([], server, ...args);
  }

  async #tmuxUnder(prefix, server, ...args) {
    const env = { ...this.env, PATH: process.env.PATH };
    const [program, ...words] = [...prefix, path.join(sandbox, "tools/tmux"), "-u", ...server, ...args];
    const result = await run(program, words, { env });
    assert.equal(result.code, 0, `tmux ${args.join(" ")}: ${result.stderr}`);
    return result.stdout;
  }

  /** From now on new panes are its surfaces, and the CLI has the token that one of them would. */
  async startCmux(settings = NEW) {
    this.cmux = new Cmux(this, settings);
    this.env.CMUX_SOCKET_CAPABILITY = this.cmux.token;
    return this.cmux.start();
  }

  /** From now on new panes are its terminals. */
  async startDaemon(session) {
    this.daemon = new Daemon(this, session);
    return this.daemon.start();
  }

  /** Installs Codex. `world.codex.agent()` then starts one. Call this before a multiplexer's server starts. */
  installCodex(options) {
    return (this.codex = new Codex(this, options));
  }

  /** A new pane, running a shell unless given its own `command`. */
  pane({ inTmux, ...options } = {}) {
    const cmux = this.cmux ?? this.daemon;
    return cmux && !inTmux ? cmux.open(options) : this.#tmuxPane(options);
  }

  async #tmuxPane({
    command = "exec bash",
    cwd = this.project,
    server = [],
    serverPrefix = [],
    size = [100, 36],
    name,
    inSession,
  }) {
    const [width, height] = size.map(String);
    const create = inSession
      ? ["new-window", "-t", `${inSession}:`]
      : ["new-session", "-s", name ?? `s${this.panes.length}`, "-x", width, "-y", height];
    const start = [...create, "-d", "-P", "-F", "#{pane_id} #{pid}", "-c", cwd];
    const script = `export PATH='${this.env.PATH}'; ${command}`;
    const open = () => this.#tmuxUnder(serverPrefix, server, "-f", "/dev/null", ...start, "/bin/sh", "-c", script);
    // A server whose last pane has just been closed takes a client as it exits.
    const unlessServerExited = (error) => assert.match(error.message, /server exited unexpectedly/);
    const opened = await until("a pane", () => open().catch(unlessServerExited));
    const [id, pid] = opened.trim().split(" ");
    // tmux 3.2 ignores the size of a new session.
    await this.tmux(
      server,
      "resize-window",
      "-t",
      id,
      "-x",
      width,
      "-y",
      height,
      ";",
      "set",
      "-wu",
      "-t",
      id,
      "window-size",
    );
    this.#servers.add(Number(pid));
    const pane = new TmuxPane(this, server, id, Number(pid));
    this.panes.push(pane);
    return pane;
  }

  /** A pane in which somebody typed `claude` into a shell, and has had one answer from it. */
  async agent({
    flags = "--permission-mode manual --allowedTools Bash",
    prefix = "",
    prompted = true,
    ...options
  } = {}) {
    const pane = await this.pane(options);
    await pane.shell(`${prefix} claude ${flags}`);
    await pane.ready();
    if (prompted) await pane.converse("hello");
    return pane;
  }

  /** Runs the CLI. The last argument may be options for the process. */
  cli(...args) {
    const { env, ...options } = typeof args.at(-1) === "object" ? args.pop() : {};
    return run(path.join(this.programs, "selfcycle"), args, {
      cwd: this.home,
      ...options,
      env: { ...this.env, ...env },
    });
  }

  /** Starts the CLI. Its process has `output` so far, `says(pattern)`, and a promise of its exit `code`. */
  background(...args) {
    const child = spawn(path.join(this.bin, "selfcycle"), args, { cwd: this.home, env: this.env });
    this.cleanups.push(() => child.kill("SIGKILL"));
    for (const stream of [child.stdout, child.stderr]) stream.on("data", (chunk) => (child.output += chunk));
    const says = (pattern) => until(`${args[0]} to say ${pattern}`, () => child.output.match(pattern));
    return Object.assign(child, { output: "", says, code: once(child, "close").then(([code]) => code) });
  }

  async json(...args) {
    return JSON.parse((await this.cli("--json", ...args)).stdout);
  }

  /** Arms a cycle, and returns its id. */
  async arm(mode, pane, ...args) {
    const { code, stdout, stderr } = await this.cli(mode, "--pane", pane.name, ...args);
    assert.equal(code, 0, stdout + stderr);
    return stdout.match(/^SELFCYCLE_ARMED mode=\w+ cycle=(\w+) pane=\S+\n/)[1];
  }

  async cycle(id) {
    return (await this.json("status", id)).cycles[0];
  }

  /** A function that says whether the journal is worth reading again. The log gains a line with each change. */
  followLog() {
    let last = {};
    return () => {
      const size = fs.statSync(`${this.env.SELFCYCLE_HOME}/state/selfcycle.log`, { throwIfNoEntry: false })?.size;
      const waited = Date.now() - (last.at ?? 0);
      if (waited < (size === last.size ? 1000 : 100)) return false;
      last = { size, at: Date.now() };
      return true;
    };
  }

  /** Waits for the cycle to be in `state` for `reason`, and fails if it ends in any other way. */
  reaches(id, state, reason = /./, seconds = 90) {
    const hasNews = this.followLog();
    return until(
      `cycle ${id} to be ${state} (${reason})`,
      async () => {
        if (!hasNews()) return undefined;
        const cycle = await this.cycle(id);
        if (cycle.state === state && reason.test(cycle.reason)) return cycle;
        assert.ok(!ENDED.includes(cycle.state), `expected ${state} (${reason}), got ${cycle.state}: ${cycle.reason}`);
      },
      { everyMs: 20, seconds },
    );
  }

  async listed(pane) {
    return (await this.json("list")).panes.find(({ id }) => id === pane.name);
  }

  /** The text of every file in the state folder, but for the agents' programs. */
  stored() {
    const names = fs.readdirSync(this.state, { recursive: true }).filter((name) => !name.startsWith("programs/"));
    const files = names.map((name) => path.join(this.state, name));
    return files.filter((file) => fs.statSync(file, { throwIfNoEntry: false })?.isFile()).map((it) => this.read(it));
  }

  watchdogsExit() {
    const isOurs = ({ command }) => command.includes(`selfcycle watchdog ${this.state} `);
    return until("the watchdogs to exit", async () => !(await processes()).some(isOurs));
  }

  get log() {
    return this.read(path.join(this.state, "selfcycle.log"));
  }

  logs(pattern) {
    return until(`the log to say ${pattern}`, () => this.log.match(pattern));
  }

  /** Waits until there are `count` cycles, and returns the id of that one. */
  nthCycle(count = 1) {
    const hasNews = this.followLog();
    return until(`cycle number ${count}`, async () => hasNews() && (await this.json("status")).cycles.at(-count)?.id);
  }

  /** Makes the next process that gets to this step of a cycle wait there. */
  pauseAt(step) {
    const flag = this.write(`selfcycle/state/pause/${step}`, "");
    return {
      reached: () => until(`a process at ${step}`, () => Number(this.read(`${flag}.reached`))),
      release: () => [flag, `${flag}.reached`].forEach((file) => fs.rmSync(file, { force: true })),
    };
  }

  async report() {
    const screens = await Promise.all(this.panes.map((pane) => pane.screen().catch(String)));
    // A refusal that a test has met many times over would crowd out its cause.
    const lines = this.log.split("\n").filter((line, at, all) => line.slice(28) !== all[at - 1]?.slice(28));
    const others = await Promise.all(this.others.map((other) => other.report()));
    return [lines.join("\n").slice(-9000), ...screens, ...others].join("\n=====\n");
  }

  /** Ends, by id, what this world started: its servers' trees and what names its folder. */
  async destroy() {
    for (const cleanup of this.cleanups) await cleanup();
    await until("the world's processes to end", async () => {
      const table = await processes();
      const isServer = (pid) => this.#servers.has(pid) || pid === this.cmux?.pid || pid === this.codex?.daemonPid;
      const roots = table.filter(({ pid, command }) => isServer(pid) || command.includes(`${this.folder}/`));
      const ours = roots.flatMap((process) => [process, ...descendants(table, process.pid)]);
      ours.forEach(({ pid }) => signal(pid, "SIGKILL"));
      return ours.length === 0;
    });
    this.model.stop();
    // The hook of an agent whose pane was closed is nobody's descendant, and may still be writing.
    const remove = () => fs.promises.rm(this.folder, { recursive: true, force: true });
    await until("the world's folder to go", () =>
      remove().then(
        () => true,
        () => false,
      ),
    );
  }
}
