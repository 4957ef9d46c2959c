// One surface's terminal: a real pty, started as Ghostty starts one on macOS, and an emulator that reads it.

import fs from "node:fs";
import path from "node:path";

import xterm from "@xterm/headless";
import pty from "node-pty";

import { quote } from "../../rig/system.js";

const NAMED_KEYS = { enter: "\r", return: "\r", tab: "\t", escape: "\x1b", backspace: "\x7f", "ctrl+c": "\x03" };
const ARROWS = { up: "A", down: "B", right: "C", left: "D" };
/** Longer bursts of typing have lost their middle. */
const LONGEST_BURST = 1000;

/** The app's own environment and cmux's variables. Nothing comes from an earlier shell of the surface. */
function environment({ bin, socket, token, version, env }, surface) {
  const shims = path.join(env.TMPDIR, "cmux-cli-shims", surface.id);
  fs.mkdirSync(shims, { recursive: true });
  for (const agent of ["claude", "codex"]) {
    const script = `#!/bin/bash\nexec ${quote(`${bin}/cmux-${agent}-wrapper`)} "$@"\n`;
    fs.writeFileSync(path.join(shims, agent), script, { mode: 0o755 });
  }
  return {
    ...env,
    TERM: "xterm-256color",
    PATH: `${shims}:${bin}:/usr/bin:/bin:/usr/sbin:/sbin`,
    PROMPT_COMMAND: `unset PROMPT_COMMAND; . ${quote(`${bin}/integration.bash`)}`,
    CMUX_SURFACE_ID: surface.id,
    CMUX_WORKSPACE_ID: surface.workspace.id,
    CMUX_SOCKET_PATH: socket,
    CMUX_SOCKET: "",
    CMUX_BUNDLED_CLI_PATH: `${bin}/cmux`,
    CMUX_CLAUDE_WRAPPER_SHIM: path.join(shims, "claude"),
    CMUX_CODEX_WRAPPER_SHIM: path.join(shims, "codex"),
    CMUX_CLAUDE_WRAPPER_SHIM_ROOT: shims,
    ...(version === "0.64.14" ? {} : { CMUX_SOCKET_CAPABILITY: token }),
  };
}

export class Terminal {
  #pty;
  #screen;

  constructor(settings, surface, command, onExit) {
    const [cols, rows] = surface.size;
    const variables = Object.entries(environment(settings, surface)).map(([name, value]) => `${name}=${value}`);
    const shell = ["/bin/bash", "--noprofile", "--norc", "-c", `exec -l ${command ?? settings.env.SHELL}`];
    const options = { cols, rows, cwd: surface.cwd ?? settings.env.HOME, env: {} };
    this.#pty = pty.spawn(`${settings.bin}/login`, [...variables, ...shell], options);
    this.#screen = new xterm.Terminal({ cols, rows, allowProposedApi: true });
    this.#pty.onData((output) => this.#screen.write(output));
    this.#screen.onData((reply) => this.write(reply));
    this.#screen.onTitleChange((title) => (surface.title = title));
    this.#pty.onExit(onExit);
    this.pid = this.#pty.pid;
    this.tty = this.#pty.ptsName.replace("/dev/", "");
  }

  get cursor() {
    return this.#screen.buffer.active.cursorX;
  }

  hangUp() {
    this.#pty.destroy();
  }

  write(bytes) {
    this.#pty.write(bytes);
  }

  /** Any line break is Enter. */
  type(text) {
    const half = LONGEST_BURST / 2;
    const arrived = text.length > LONGEST_BURST ? text.slice(0, half) + text.slice(-half) : text;
    this.write(arrived.replace(/\r\n|\n/g, "\r").replaceAll("\b", "\x7f"));
  }

  paste(text) {
    this.write(this.#screen.modes.bracketedPasteMode ? `\x1b[200~${text}\x1b[201~` : text.replaceAll("\n", "\r"));
  }

  /** False for a key that cmux does not know. */
  press(key) {
    const arrow = ARROWS[key] && `\x1b${this.#screen.modes.applicationCursorKeysMode ? "O" : "["}${ARROWS[key]}`;
    const bytes = key === "shift+enter" ? "\x1b[27;2;13~" : (NAMED_KEYS[key] ?? arrow);
    if (bytes) this.write(bytes);
    // Other chords are accepted, and never reach the agent.
    return Boolean(bytes) || /^ctrl\+[a-z]$/.test(key);
  }

  scroll(rows) {
    this.#screen.scrollLines(rows);
  }

  resize([cols, rows]) {
    this.#screen.resize(cols, rows);
    this.#pty.resize(cols, rows);
  }

  #rows(from, count = this.#screen.rows) {
    return Array.from({ length: count }, (_, index) => this.#screen.buffer.active.getLine(from + index));
  }

  /** The viewport, or else the last `lines` of everything. No styling, no soft wraps and no blank end. */
  text(lines) {
    const { viewportY, length } = this.#screen.buffer.active;
    const rows = lines ? this.#rows(0, length) : this.#rows(viewportY);
    const joined = rows.map((row, index) => (index && !row.isWrapped ? "\n" : "") + row.translateToString(true));
    const text = joined.join("").replace(/\n+$/, "");
    return lines ? text.split("\n").slice(-lines).join("\n") : text;
  }

  /** What is not faint after the agent's prompt mark is a draft, the cell under the cursor included. */
  inputState() {
    const rows = this.#rows(this.#screen.buffer.active.baseY);
    const plain = rows.map((row) => row.translateToString(true));
    const first = plain.findLastIndex((row) => row.trimStart().startsWith("❯\u00a0"));
    const below = plain.slice(first + 1).filter((row) => row.trim());
    if (/esc to (cancel|go back)|enter to (confirm|select)/i.test(below.slice(-6).join("\n")))
      return { state: "dialog" };
    if (first < 0) return { state: "unknown" };
    const end = plain.findIndex((row, index) => index > first && /^[─-╿\s]*$/.test(row));
    const solid = (row) =>
      Array.from({ length: row.length }, (_, column) => row.getCell(column))
        .filter((cell) => !cell.isDim() && cell.getWidth())
        .map((cell) => cell.getChars() || " ")
        .join("")
        .trimEnd();
    const draft = rows.slice(first, end).map(solid).join("\n").replace("❯", "").trim();
    return draft ? { state: "draft", draft_length: [...draft].length } : { state: "empty" };
  }
}
