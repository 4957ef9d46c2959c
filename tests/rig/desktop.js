// A desktop of a world's own: a display, a session bus and a real notification server.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import path from "node:path";
import { createInterface } from "node:readline";

import { descendants, freePort, processes, run, signal, until } from "./system.js";
import { Tray } from "./tray.js";
import { Window } from "./window.js";
import { programs } from "./world.js";

export const app = path.join(programs, "selfcycle-app");
export const DARK = { GTK_THEME: "Adwaita:dark" };

/** For a helper that answers at once, such as `busctl`. */
const COMMAND_LIMIT_MS = 60_000;
/** For a server or the app, should nothing else end it. No test or benchmark takes this long. */
const LIFETIME_MS = 30 * 60_000;

function soon(emitter, event) {
  return once(emitter, event, { signal: AbortSignal.timeout(COMMAND_LIMIT_MS) });
}

const hasEnded = (child) => child.exitCode !== null || child.signalCode !== null;

/** Waits for a child's end, and returns its exit code or the signal that killed it. */
export async function exitOf(child, options) {
  await until(`${child.spawnfile} to end`, () => hasEnded(child), options);
  return child.exitCode ?? child.signalCode;
}

function firstLine(child) {
  let output = "";
  child.stdout.on("data", (chunk) => (output += chunk));
  return until(`the first line of ${child.spawnfile}`, () => {
    assert.ok(!hasEnded(child), `${child.spawnfile} ended as it started`);
    return output.match(/^(.+)\n/)?.[1];
  });
}

export class Desktop {
  /** Every notification that was sent: `{ title, body }`. */
  notifications = [];
  /** How many took the place of an earlier notification. */
  replacements = 0;
  tray = new Tray(this);
  #children = [];
  #inspector;

  /** It ends with its world. */
  static async start(world, env = {}) {
    const desktop = Object.assign(new Desktop(), { world, env: { ...world.env, ...env, NO_AT_BRIDGE: "1" } });
    world.cleanups.push(() => desktop.#stop());
    await desktop.#furnish();
    return desktop;
  }

  /** A desktop with the app's window open on it. */
  static async window(world, env) {
    const desktop = await Desktop.start(world, env);
    await desktop.launch();
    return desktop.window();
  }

  async #furnish() {
    // Without -noreset the server restarts between clients, and the next can fail to connect.
    const screen = ["-displayfd", "1", "-noreset", "-nolisten", "tcp", "-screen", "0", "1400x900x24"];
    this.env.DISPLAY = `:${await firstLine(await this.#start("Xvfb", screen, "pipe"))}`;
    const bus = await this.#start("dbus-daemon", ["--session", "--print-address"], "pipe");
    this.env.DBUS_SESSION_BUS_ADDRESS = await firstLine(bus);

    const watching = ["--user", "--json=short", "monitor", "--match=member=Notify", "--match=member=NameOwnerChanged"];
    let heard = false;
    createInterface((await this.#start("busctl", watching, "pipe")).stdout).on("line", (line) => {
      const { member, payload } = JSON.parse(line);
      heard = true;
      if (member === "Notify" && payload.data[1] !== 0) this.replacements++;
      else if (member === "Notify") this.notifications.push({ title: payload.data[3], body: payload.data[4] });
    });
    await this.#start("dunst", ["-config", this.world.write("dunstrc", "[urgency_normal]\ntimeout = 0\n")]);
    await until("the notification server", async () => (await this.names()).includes("org.freedesktop.Notifications"));
    await until("the bus's monitor", async () => (await this.names()) && heard);
    this.#inspector = `127.0.0.1:${await freePort()}`;
  }

  async #start(program, args, stdout = "ignore", env = {}) {
    const child = spawn(program, args, {
      env: { ...this.env, ...env },
      stdio: ["ignore", stdout, "ignore"],
      timeout: LIFETIME_MS,
      killSignal: "SIGKILL",
    });
    await soon(child, "spawn");
    this.#children.unshift(child);
    return child;
  }

  /** Runs a short command on this desktop. */
  run(program, ...args) {
    return run(program, args, { env: this.env, timeout: COMMAND_LIMIT_MS });
  }

  /** Calls a method on the session bus, and returns its results. */
  async call(...args) {
    const { code, stdout, stderr } = await this.run("busctl", "--user", "--json=short", "--", ...args);
    assert.equal(code, 0, stderr);
    return stdout && JSON.parse(stdout).data;
  }

  async names() {
    return (await this.call("call", "org.freedesktop.DBus", "/", "org.freedesktop.DBus", "ListNames"))[0];
  }

  /** Starts the app as a desktop would, and returns its process at once. */
  spawn({ args = [], program = app } = {}) {
    const drivable = { TAURI_WEBVIEW_AUTOMATION: "true", WEBKIT_INSPECTOR_SERVER: this.#inspector };
    return this.#start(program, args, "ignore", drivable);
  }

  async launch(options) {
    const child = await this.spawn(options);
    await this.started(child.pid);
    return child;
  }

  started(pid) {
    return this.world.logs(new RegExp(`the app has started as pid ${pid}\\b`));
  }

  /** Waits for an app that the process `pid` was replaced by, and returns its pid. */
  async successor(pid) {
    const starts = new RegExp(`started as pid ${pid}\\b[^]*?the app has started as pid (\\d+)`);
    return Number((await this.world.logs(starts))[1]);
  }

  /** The processes that were started on this desktop's bus, by whoever. */
  async processes() {
    const bus = this.env.DBUS_SESSION_BUS_ADDRESS;
    const isOurs = ({ pid }) => {
      try {
        return this.world.read(`/proc/${pid}/environ`).includes(bus);
      } catch {
        return false;
      }
    };
    return (await processes()).filter(isOurs);
  }

  async apps() {
    return (await this.processes()).filter(({ command }) => /^\S*selfcycle-app( --\w+)?$/.test(command));
  }

  /** A process that the app has just forked looks like a second app for a moment, so this waits. */
  onlyApp() {
    return until("exactly one app", async () => {
      const apps = await this.apps();
      return apps.length === 1 && apps[0].pid;
    });
  }

  async hasWindow() {
    const { stdout } = await this.run("xdotool", "search", "--onlyvisible", "--name", "^Selfcycle$");
    return stdout.trim();
  }

  /** Takes hold of the window that is open, or about to open. WebKit can drive only a process's first. */
  async window() {
    await until("the window", () => this.hasWindow());
    const port = await freePort();
    const driver = await this.#start("WebKitWebDriver", [`--port=${port}`, `--target=${this.#inspector}`]);
    return Window.attach(this, `http://127.0.0.1:${port}`, driver);
  }

  notified(pattern) {
    const find = () => this.notifications.find(({ title }) => pattern.test(title));
    return until(`a notification of ${pattern}`, find);
  }

  /** Clicks the body of the one notification on screen. */
  async clickNotification() {
    const dunst = async (...args) => (await this.run("dunstctl", ...args)).stdout.trim();
    await until("a notification on screen", async () => (await dunst("count", "displayed")) === "1");
    await dunst("action", "0");
    await dunst("close-all");
  }

  async #stop() {
    const table = await processes();
    const started = this.#children.filter((child) => !hasEnded(child));
    const [display] = started.slice(-1);
    const roots = [...started.slice(0, -1), ...(this.env.DBUS_SESSION_BUS_ADDRESS ? await this.processes() : [])];
    roots.flatMap((root) => [root, ...descendants(table, root.pid)]).forEach(({ pid }) => signal(pid, "SIGKILL"));
    // Given the chance, it frees its display's number.
    if (display?.kill()) await exitOf(display, { seconds: 10 }).catch(() => display.kill("SIGKILL"));
  }
}
