// The app's real web view, driven as a person would.

import fs from "node:fs";
import { createRequire } from "node:module";
import path from "node:path";

import { until } from "./system.js";
import { root } from "./world.js";

export const KEY = {
  control: "\uE009",
  down: "\uE015",
  enter: "\uE007",
  escape: "\uE00C",
  space: " ",
  tab: "\uE004",
  up: "\uE013",
};

export const AGENT = "[aria-label=Agent]";
export const CYCLE = "[aria-label=Cycle]";
export const FORM = "[role=dialog]";
export const QUESTION = "[role=alertdialog]";
export const TOP_LINE = "[aria-label='Several agents']";
export const UNDER_WAY = "[aria-label='Under way']";
export const row = (name) => `[data-agent='${name}']`;

export class Window {
  #url;
  #driver;

  static async attach(desktop, url, driver) {
    const window = Object.assign(new Window(), { desktop });
    [window.#url, window.#driver] = [url, driver];
    await until("the web driver", () => window.#call("GET", "/status").catch(() => false));
    const { sessionId } = await window.#call("POST", "/session", { capabilities: {} });
    window.#url += `/session/${sessionId}`;
    await window.shows("h1", /Selfcycle/);
    return window;
  }

  async #call(method, route, body) {
    const signal = AbortSignal.timeout(60_000);
    const response = await fetch(this.#url + route, { method, body: body && JSON.stringify(body), signal });
    const { value } = await response.json();
    if (!response.ok) throw new Error(`${route}: ${value.error} ${value.message}`);
    return value;
  }

  evaluate(script, ...args) {
    return this.#call("POST", "/execute/sync", { script, args });
  }

  /** For a script that ends by calling its last argument. */
  evaluateAsync(script, ...args) {
    return this.#call("POST", "/execute/async", { script, args });
  }

  text(selector) {
    return this.evaluate("return document.querySelector(arguments[0])?.innerText.trim() ?? ''", selector);
  }

  value(selector) {
    return this.evaluate("return document.querySelector(arguments[0])?.value", selector);
  }

  async shows(selector, pattern, options) {
    let text;
    const showing = async () => (text = await this.text(selector)).match(pattern);
    return until(`${selector} to show ${pattern}`, showing, options).catch((error) => {
      throw new Error(`${error.message}; it shows:\n${text}`);
    });
  }

  /** The first enabled element that matches and whose text starts with `label`. */
  async #find(selector, label = "") {
    const script = `return [...document.querySelectorAll(arguments[0])]
      .find((element) => !element.disabled && element.textContent.trim().replace(/\\s+/g, " ").startsWith(arguments[1]))`;
    const element = await until(`${selector} ${label}`, () => this.evaluate(script, selector, label));
    return `/element/${Object.values(element)[0]}`;
  }

  async click(selector, label) {
    await until(`a click on ${selector}`, async () => {
      try {
        await this.#call("POST", `${await this.#find(selector, label)}/click`, {});
        return true;
      } catch (error) {
        // The page drew the element anew after we found it, so nothing was clicked.
        if (!/stale element/.test(error.message)) throw error;
      }
    });
  }

  async type(selector, text) {
    await this.#call("POST", `${await this.#find(selector)}/value`, { text });
  }

  async replace(selector, text) {
    await this.click(selector);
    await this.press(KEY.control, "a");
    for (const key of text || "\uE003") await this.press(key);
  }

  /** Holds these keys down together, wherever the focus is. */
  async press(...keys) {
    const strokes = (type, keys) => keys.map((value) => ({ type, value }));
    const actions = [...strokes("keyDown", keys), ...strokes("keyUp", keys.toReversed())];
    await this.#call("POST", "/actions", { actions: [{ type: "key", id: "keyboard", actions }] });
  }

  async choose(selector, value) {
    const script = `const select = document.querySelector(arguments[0]);
      select.value = arguments[1];
      select.dispatchEvent(new Event("change", { bubbles: true }))`;
    await this.#find(selector);
    await this.evaluate(script, selector, value);
  }

  open(page) {
    return this.click("[aria-label=Pages] button", page);
  }

  async openAgent(name) {
    await this.open("Agents");
    await this.click(`${row(name)} [data-control=open]`);
    await this.shows(`${AGENT} h2`, new RegExp(`^${name}$`));
  }

  /** Picks an item of the agent's More menu. */
  async more(label) {
    await this.click("button", "More");
    await this.click("[role=menuitem]", label);
  }

  /** Fills in the open form's fields, by name, and submits it. */
  async submit(fields = {}) {
    for (const [name, value] of Object.entries(fields)) {
      const field = `${FORM} [name='${name}']`;
      await this.#find(field);
      const isSelect = await this.evaluate("return document.querySelector(arguments[0]).tagName === 'SELECT'", field);
      await (isSelect ? this.choose(field, value) : this.type(field, value));
    }
    await this.click(`${FORM} .primary`);
  }

  gone(selector) {
    return until(`${selector} to go`, () => this.evaluate("return !document.querySelector(arguments[0])", selector));
  }

  #pointer(...actions) {
    return this.#call("POST", "/actions", { actions: [{ type: "pointer", id: "mouse", actions }] });
  }

  async pointAt(selector, label) {
    await this.#find(selector, label);
    const script = `const { x, y, width, height } = [...document.querySelectorAll(arguments[0])]
      .find((element) => element.textContent.trim().startsWith(arguments[1])).getBoundingClientRect();
      return { x: Math.round(x + width / 2), y: Math.round(y + height / 2) }`;
    await this.#pointer({ type: "pointerMove", ...(await this.evaluate(script, selector, label ?? "")) });
  }

  /** Clicks whatever is under the pointer by now. */
  clickInPlace() {
    return this.#pointer({ type: "pointerDown", button: 0 }, { type: "pointerUp", button: 0 });
  }

  async keys(text) {
    for (const key of text) await this.press(key);
  }

  /** The label or the text of the element that has the keyboard. */
  focused() {
    return this.evaluate("const it = document.activeElement; return it.ariaLabel ?? it.innerText.trim().slice(0, 60)");
  }

  /** What axe finds wrong. An agent's screen is left out, since its colours are the agent's. */
  async violations() {
    const source = fs.readFileSync(createRequire(import.meta.url).resolve("axe-core/axe.min.js"), "utf8");
    if (await this.evaluate("return !window.axe")) await this.evaluate(source);
    // A menu is drawn at the end of the page, outside every landmark.
    return this
      .evaluateAsync(`const describe = ({ id, nodes }) => nodes.map(({ html }) => id + ": " + html.slice(0, 160));
      axe.run({ exclude: [".screen span"] }, { rules: { region: { enabled: !document.querySelector("[role=menu]") } } })
        .then(({ violations }) => violations.flatMap(describe), (error) => [String(error)]).then(arguments[0])`);
  }

  async #outside(command, ...args) {
    await this.desktop.run("xdotool", command, await this.desktop.hasWindow(), ...args);
  }

  async resize(width, height) {
    await this.#outside("windowsize", String(width), String(height));
    await until("the new size", async () => (await this.evaluate("return innerWidth")) === width);
  }

  /** By its shortcut, since this display has no title bars. */
  async close() {
    this.#driver.kill();
    await until("the window to close", async () => {
      await this.#outside("windowfocus", "key", "ctrl+w");
      return !(await this.desktop.hasWindow());
    });
  }

  /** Saves a picture in target/screenshots for a person to look at. */
  async screenshot(name) {
    const folder = path.join(root, "target/screenshots");
    await this.evaluateAsync(
      "requestAnimationFrame(() => requestAnimationFrame(() => requestAnimationFrame(arguments[0])))",
    );
    fs.mkdirSync(folder, { recursive: true });
    // Without OpenGL, WebKit takes the picture at its next paint. So one pixel keeps changing, too faintly to be seen.
    await this.evaluate(`const pixel = document.body.appendChild(document.createElement("div"));
      Object.assign(pixel.style, { position: "fixed", left: 0, top: 0, width: "1px", height: "1px" });
      const timer = setInterval(() => (pixel.style.background = pixel.style.background ? "" : "#00000003"), 30);
      window.endPainting = () => [clearInterval(timer), pixel.remove()]`);
    fs.writeFileSync(path.join(folder, `${name}.png`), await this.#call("GET", "/screenshot"), "base64");
    await this.evaluate("endPainting()");
  }
}
