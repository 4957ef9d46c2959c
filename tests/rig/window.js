// The real app in its real web view, on a display and a session bus of its own.

import { spawn } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import { createServer } from "node:net";
import path from "node:path";

import { descendants, processes, signal, until } from "./system.js";
import { programs, root } from "./world.js";

export const app = path.join(programs, "selfcycle-app");

async function freePort() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address();
  await once(server.close(), "close");
  return port;
}

export class Window {
  #children = [];
  #url;

  /** Opens the app, gives it to `body`, and closes it. */
  static async during(world, body, { env } = {}) {
    const window = new Window();
    try {
      await window.#open({ ...world.env, ...env });
      await body(window);
    } finally {
      await window.#close();
    }
  }

  async #start(program, args, options) {
    const child = spawn(program, args, options);
    await once(child, "spawn");
    this.#children.unshift(child);
    return child;
  }

  /** Starts the app as the desktop would, with no driver, and gives `body` its pid. */
  static async bare(world, body, { env } = {}) {
    const window = new Window();
    try {
      env = await window.#display({ ...world.env, ...env });
      const bus = await window.#start("dbus-daemon", ["--session", "--print-address"], { env });
      env.DBUS_SESSION_BUS_ADDRESS = (await once(bus.stdout, "data")).toString().trim();
      await body((await window.#start(app, [], { env, stdio: "ignore" })).pid);
    } finally {
      await window.#close();
    }
  }

  async #display(env) {
    // Without -noreset the server restarts between clients, and the next can fail to connect.
    const screen = ["-displayfd", "1", "-noreset", "-nolisten", "tcp", "-screen", "0", "1400x900x24"];
    const display = await this.#start("Xvfb", screen, { env, stdio: ["ignore", "pipe", "ignore"] });
    const DISPLAY = `:${(await once(display.stdout, "data")).toString().trim()}`;

    return { ...env, DISPLAY, NO_AT_BRIDGE: "1" };
  }

  async #open(env) {
    const port = await freePort();
    env = { ...(await this.#display(env)), TAURI_WEBVIEW_AUTOMATION: "true" };
    await this.#start("dbus-run-session", ["--", "WebKitWebDriver", `--port=${port}`], { env, stdio: "ignore" });
    this.#url = `http://127.0.0.1:${port}`;
    await until("the web driver", () => this.#call("GET", "/status").catch(() => false));
    const alwaysMatch = { "webkitgtk:browserOptions": { binary: app, args: [] } };
    const { sessionId } = await this.#call("POST", "/session", { capabilities: { alwaysMatch } });
    this.#url += `/session/${sessionId}`;
    await this.shows("h1", /Selfcycle/);
  }

  async #close() {
    for (const child of this.#children.filter((child) => child.exitCode === null && !child.signalCode)) {
      descendants(await processes(), child.pid).forEach(({ pid }) => signal(pid, "SIGKILL"));
      child.kill();
      if (child.exitCode === null && !child.signalCode) await once(child, "exit");
    }
  }

  async #call(method, route, body) {
    const response = await fetch(this.#url + route, { method, body: body && JSON.stringify(body) });
    const { value } = await response.json();
    if (!response.ok) throw new Error(`${route}: ${value.error} ${value.message}`);
    return value;
  }

  evaluate(script, ...args) {
    return this.#call("POST", "/execute/sync", { script, args });
  }

  text(selector) {
    return this.evaluate("return document.querySelector(arguments[0])?.innerText ?? ''", selector);
  }

  shows(selector, pattern) {
    return until(`${selector} to show ${pattern}`, async () => (await this.text(selector)).match(pattern));
  }

  /** The first enabled element that matches and whose text starts with `label`. */
  async #find(selector, label = "") {
    const script = `return [...document.querySelectorAll(arguments[0])]
      .find((element) => !element.disabled && element.textContent.trim().startsWith(arguments[1]))`;
    const element = await until(`${selector} ${label}`, () => this.evaluate(script, selector, label));
    return `/element/${Object.values(element)[0]}`;
  }

  async click(selector, label) {
    await this.#call("POST", `${await this.#find(selector, label)}/click`, {});
  }

  async type(selector, text) {
    await this.#call("POST", `${await this.#find(selector)}/value`, { text });
  }

  /** Saves a picture in target/screenshots, for a person to look at. */
  async screenshot(name) {
    const painted = "requestAnimationFrame(() => requestAnimationFrame(() => requestAnimationFrame(arguments[0])))";
    await this.#call("POST", "/execute/async", { script: painted, args: [] });
    const folder = path.join(root, "target/screenshots");
    fs.mkdirSync(folder, { recursive: true });
    fs.writeFileSync(path.join(folder, `${name}.png`), await this.#call("GET", "/screenshot"), "base64");
  }
}
