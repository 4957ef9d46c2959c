// The cmux double, installed and started in a world, and its surfaces as a person uses them.

import { fork } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import fs from "node:fs";
import path from "node:path";
import { fileURLToPath } from "node:url";

import { bytesOfKey, Pane } from "./pane.js";
import { quote, until } from "./system.js";

const double = fileURLToPath(new URL("../doubles/cmux", import.meta.url));

/** The oldest that we aim at has no token, so only a wider access mode lets a watchdog in. */
export const OLD = { version: "0.64.14", mode: "automation" };
/** Has a token and `terminal.paste`, and no `surface.input_state`. */
export const MIDDLE = { version: "0.64.22", mode: "cmuxOnly", without: ["surface.input_state"] };
export const NEW = { version: "0.65.0", mode: "cmuxOnly" };
/** Its wrapper gives the agent a forwarder, a long-lived hook and an MCP server. */
export const NEWEST = { version: "0.65.2", mode: "cmuxOnly" };

export class Cmux {
  token = `v1.${randomUUID()}`;
  #answers = new Map();
  #process;

  /** `without` names methods that this version lacks. */
  constructor(world, { without = [], socket = "home/.local/state/cmux/cmux.sock", ...settings }) {
    const bundle = world.path("cmux.app");
    const bin = path.join(bundle, "Contents/Resources/bin");
    fs.cpSync(path.join(double, "bundle"), bin, { recursive: true });
    world.write(`${bin}/build`, `node=${quote(process.execPath)} double=${quote(double)} version=${settings.version}`);
    const version = `<key>CFBundleShortVersionString</key><string>${settings.version}</string>`;
    world.write(`${bundle}/Contents/Info.plist`, `<?xml version="1.0"?><plist><dict>${version}</dict></plist>`);
    world.mkdir(path.dirname(socket));

    // An app from the desktop has only these. The rest comes from the user's profile.
    const { HOME, SHELL, LANG, TMPDIR } = world.env;
    world.exportAtLogin({ CMUX_PRESERVE_CLAUDE_AUTH_SELECTION_ENV: "1" });

    const env = { HOME, SHELL, LANG, TMPDIR };
    this.settings = { ...settings, without, bundle, bin, env, socket: world.path(socket), token: this.token };
    this.world = world;
  }

  get pid() {
    return this.#process.pid;
  }

  async start({ listening = true } = {}) {
    const options = { env: this.settings.env, execArgv: [] };
    this.#process = fork(path.join(double, "app.js"), [JSON.stringify(this.settings)], options);
    this.#process.on("message", ({ id, result, error }) => this.#answers.get(id)(result, error));
    this.#process.on(
      "exit",
      (code, signal) => signal === "SIGKILL" || console.error(`the cmux double ended with ${signal ?? code}`),
    );
    this.#process.on("exit", () => this.#answers.forEach((answer) => answer(undefined, "the cmux double has exited")));
    if (listening) await this.do("listen");
    return this;
  }

  /** Ends it as a crash would: its terminals are hung up on, and its socket's file stays. */
  async crash() {
    this.#process.kill("SIGKILL");
    await once(this.#process, "exit");
  }

  /** One of the actions in the double's `person`. */
  do(action, ...args) {
    const id = randomUUID();
    return new Promise((resolve, reject) => {
      this.#answers.set(id, (result, error) => (error ? reject(new Error(error)) : resolve(result)));
      this.#process.send({ id, action, args }, (error) => error && reject(error));
    });
  }

  surface(id) {
    return new Surface(this, id);
  }

  state() {
    return this.do("state");
  }

  async requests(...methods) {
    return (await this.state()).requests.filter(({ method }) => methods.includes(method));
  }

  /** Every call that gave a terminal input. */
  input() {
    return this.requests("surface.send_text", "surface.send_key", "terminal.paste");
  }

  async open({ command, cwd = this.world.project, name = `w${this.world.panes.length}`, ...options } = {}) {
    // cmux's PATH has no agent on it, so a command needs the user's profile.
    command &&= `/bin/bash -lc ${quote(`PATH=$CMUX_CLAUDE_WRAPPER_SHIM_ROOT:$PATH; ${command}`)}`;
    const surface = new Surface(this, await this.do("open", { command, cwd, workspace: name, ...options }));
    this.world.panes.push(surface);
    return surface;
  }
}

class Surface extends Pane {
  constructor(cmux, id) {
    super(cmux.world, `cmux:${id}`);
    Object.assign(this, { cmux, id });
  }

  do(action, ...args) {
    return this.cmux.do(action, this.id, ...args);
  }

  async rootPid() {
    return (await this.do("describe")).pid;
  }

  async rawScreen() {
    return `${await this.do("screen")}\n`;
  }

  press(key) {
    return this.type(bytesOfKey(key));
  }

  type(text) {
    return this.do("write", text);
  }

  resize(columns, rows) {
    return this.do("resize", [columns, rows]);
  }

  close() {
    return this.do("close");
  }

  /** As if nobody had touched the keyboard for a minute. */
  async leaveAlone() {
    const earlier = new Date(Date.now() - 60_000);
    fs.utimesSync(`/dev/${(await this.do("describe")).tty}`, earlier, earlier);
  }

  async binding() {
    return (await this.do("describe")).binding;
  }

  /** Waits for the agent's hooks to have told cmux of this conversation. */
  bound(sessionId) {
    return until("cmux's binding", async () => {
      const binding = await this.binding();
      return binding?.checkpoint_id === sessionId && binding;
    });
  }
}
