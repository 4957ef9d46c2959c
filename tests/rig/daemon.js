// The real daemon of cmux 1.0, started in a world, and its terminals as a person uses them.

import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import fs from "node:fs";
import { connect, createServer } from "node:net";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";

import { bytesOfKey, Pane } from "./pane.js";
import { descendants, find, kill, processes, run, signal, until } from "./system.js";

/** `tests/run.sh` installs it there. */
const installed =
  process.env.SELFCYCLE_CMUX_PACKAGE ?? fileURLToPath(new URL("../../target/cmux-daemon", import.meta.url));
const program = `${installed}/cmux_tui/bin/cmux-tui`;

export class Daemon {
  /** The processes that hold the terminals of a daemon that was killed. */
  #orphans = [];

  constructor(world, session = "main") {
    assert.ok(fs.existsSync(program), "cmux's daemon is missing; tests/run.sh installs it");
    Object.assign(this, { world, session });
    if (!world.exists("bin/cmux")) fs.symlinkSync(program, world.path("bin/cmux"));
    world.cleanups.push(() => this.#orphans.forEach((pid) => signal(pid, "SIGKILL")));
  }

  /** Also finds a daemon that is running already. */
  async start() {
    const ensure = ["server", "ensure", "--json", "--session", this.session];
    const { code, stdout, stderr } = await run(program, ensure, { env: this.world.env, cwd: this.world.home });
    assert.equal(code, 0, `the daemon did not start: ${stdout}${stderr}`);
    const { pid, socket } = JSON.parse(stdout);
    return Object.assign(this, { pid, socket });
  }

  /** The daemon shuts down if a freeze makes it miss a deadline of its own journal. That takes it a while. */
  async startIfGone() {
    if (fs.existsSync(this.socket)) return;
    await until("the old daemon to exit", async () => !(await find(this.pid)));
    await this.start();
  }

  /** Its terminals run on. */
  async crash() {
    this.#orphans.push(...descendants(await processes(), this.pid).map(({ pid }) => pid));
    await kill(this.pid);
  }

  /** As a power cut would. */
  async killEverything() {
    const family = descendants(await processes(), this.pid).map(({ pid }) => pid);
    for (const pid of [this.pid, ...family]) signal(pid, "SIGSTOP");
    for (const pid of [this.pid, ...family]) await kill(pid);
    fs.rmSync(this.socket);
  }

  /** The daemon names no process of any terminal, as it can after a stall. Returns a function that ends that. */
  async hideProcesses() {
    const moved = `${this.socket}.moved`;
    fs.renameSync(this.socket, moved);
    const proxy = createServer((client) => {
      const daemon = connect(moved);
      client.on("error", () => daemon.destroy()).pipe(daemon);
      createInterface(daemon)
        .on("line", (line) =>
          client.write(`${line.includes('"argv"') ? line.replace(/"pid":\d+/, '"pid":null') : line}\n`),
        )
        .on("error", () => client.destroy())
        .on("close", () => client.end());
    });
    await once(proxy.listen(this.socket).unref(), "listening");
    return () => fs.renameSync(moved, this.socket);
  }

  async #exchange(request) {
    const socket = connect(this.socket);
    try {
      await once(socket, "connect");
      socket.write(`${JSON.stringify(request)}\n`);
      for await (const line of createInterface(socket)) {
        const reply = JSON.parse(line);
        if (reply.id !== request.id) continue;
        if (reply.ok) return reply.result ?? reply.data;
        throw Object.assign(new Error(JSON.stringify(reply.error)), { code: reply.error.code });
      }
      throw new Error("the daemon hung up");
    } finally {
      socket.destroy();
    }
  }

  read(operation, params, envelope) {
    const scoped = { machine: "current", session: "current", ...params };
    return this.#exchange({
      protocol: "cmux.protocol/2",
      type: "request",
      id: "1",
      operation,
      params: scoped,
      ...envelope,
    });
  }

  async write(operation, params) {
    return (await this.read(operation, params, { idempotency_key: randomUUID() })).value;
  }

  snapshot() {
    return this.read("session.snapshot");
  }

  async open({ command = "exec bash", cwd = this.world.project, size = [100, 36], name, tab } = {}) {
    const create = { name: name ?? `w${this.world.panes.length}`, initial_content: "empty" };
    const { workspace_id: workspace } = await this.write("workspace.create", create);
    const [cols, rows] = size;
    const start = { workspace, cwd, cols, rows, name: tab, argv: ["/bin/sh", "-c", command] };
    const opened = await this.write("workspace.run", start);
    const pane = new DaemonPane(this, opened.terminal_id, opened.pane_id);
    this.world.panes.push(pane);
    return pane;
  }

  /** The pane that Selfcycle has opened under this id, which the command of each later terminal names. */
  async find(id) {
    for (const tab of await this.read("tab.list")) {
      const { argv } = await this.read("terminal.process.get", { terminal: tab.content_id });
      if (`${tab.content_id} ${argv[1]}`.includes(id)) return new DaemonPane(this, id, tab.pane_id);
    }
    throw new Error(`the daemon has no terminal for ${id}`);
  }
}

/** A place on screen: one tab of one split. A restart gives it another terminal. */
class DaemonPane extends Pane {
  /** Which of the split's tabs this is. */
  tabIndex = 0;

  constructor(daemon, id, split) {
    super(daemon.world, `cmux:${id.slice(0, "term_".length + 8)}`);
    Object.assign(this, { daemon, id, split });
  }

  get serverPid() {
    return this.daemon.pid;
  }

  async tabs() {
    const tabs = (await this.daemon.read("tab.list")).filter((tab) => tab.pane_id === this.split);
    return tabs.sort((first, second) => first.index - second.index);
  }

  async tab() {
    return (await this.tabs())[this.tabIndex];
  }

  /** Gives nothing if the terminal has just ended. */
  async #read(operation) {
    const terminal = (await this.tab())?.content_id;
    const orNothing = (error) => (error.code === "selector.not_found" ? undefined : Promise.reject(error));
    return terminal && this.daemon.read(operation, { terminal }).catch(orNothing);
  }

  async rootPid() {
    return (await this.#read("terminal.process.get"))?.pid;
  }

  async rawScreen() {
    const { text = "", cols = 1 } = (await this.#read("terminal.screen.read")) ?? {};
    // The daemon does not say which rows have wrapped. Tests need only the resume command in one piece.
    const wrapped = new RegExp(`^(?=  cd )(.{${cols}}\\n)+`, "gm");
    return `${text.replace(wrapped, (rows) => rows.replaceAll("\n", ""))}\n`;
  }

  press(key) {
    return this.type(bytesOfKey(key));
  }

  async type(text) {
    await this.daemon.write("terminal.input.write", { terminal: (await this.tab()).content_id, text });
  }

  /** As cmux's own interface does, without setting off its bug. */
  async close() {
    const terminal = (await this.tab()).content_id;
    await this.daemon.write("terminal.close", { terminal });
    await this.daemon.write("notification.clear", { terminal_id: terminal });
  }
}
