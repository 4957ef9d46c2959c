// A desktop of a world's own: a display, a session bus and a real notification server.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { createServer } from "node:net";
import path from "node:path";
import { createInterface } from "node:readline";

import { descendants, processes, run, signal, until } from "./system.js";
import { Tray } from "./tray.js";
import { Window } from "./window.js";
import { programs } from "./world.js";

export const app = path.join(programs, "selfcycle-app");
export const DARK = { GTK_THEME: "Adwaita:dark" };

async function freePort() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address();
  await once(server.close(), "close");
  return port;
}

async function firstLine(child) {
  return (await once(child.stdout, "data")).toString().trim();
}

export class Desktop {
  /** Every notification that was sent: `{ title, body }`. */
  notifications = [];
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
      if (member === "Notify") this.notifications.push({ title: payload.data[3], body: payload.data[4] });
    });
    await this.#start("dunst", ["-config", this.world.write("dunstrc", "[urgency_normal]\ntimeout = 0\n")]);
    await until("the notification server", async () => (await this.names()).includes("org.freedesktop.Notifications"));
    await until("the bus's monitor", async () => (await this.names()) && heard);
    this.#inspector = `127.0.0.1:${await freePort()}`;
  }

  async #start(program, args, stdout = "ignore", env = {}) {
    const child = spawn(program, args, { env: { ...this.env, ...env }, stdio: ["ignore", stdout, "ignore"] });
    await once(child, "spawn");
    this.#children.unshift(child);
    return child;
  }

  /** Calls a method on the session bus, and returns its results. */
  async call(...args) {
    const { code, stdout, stderr } = await run("busctl", ["--user", "--json=short", "--", ...args], { env: this.env });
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

  async hasWindow() {
    const { stdout } = await run("xdotool", ["search", "--onlyvisible", "--name", "^Selfcycle$"], { env: this.env });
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
    const dunst = async (...args) => (await run("dunstctl", args, { env: this.env })).stdout.trim();
    await until("a notification on screen", async () => (await dunst("count", "displayed")) === "1");
    await dunst("action", "0");
    await dunst("close-all");
  }

  async #stop() {
    const table = await processes();
    const started = this.#children.filter((child) => child.exitCode === null && !child.signalCode);
    const [display] = started.slice(-1);
    const roots = [...started.slice(0, -1), ...(this.env.DBUS_SESSION_BUS_ADDRESS ? await this.processes() : [])];
    roots.flatMap((root) => [root, ...descendants(table, root.pid)]).forEach(({ pid }) => signal(pid, "SIGKILL"));
    // Given the chance, it frees its display's number.
    if (display?.kill()) await once(display, "exit");
  }
}
