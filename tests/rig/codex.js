// The real Codex in a world, and the evidence that it leaves in a pane. Nothing here asks Selfcycle.

import assert from "node:assert/strict";
import fs from "node:fs";
import { createRequire } from "node:module";
import path from "node:path";
import { setTimeout as sleep } from "node:timers/promises";

import { processes, run, until } from "./system.js";

export const CODEX_KEY = "sk-proj-made-up-for-the-sandbox-1111111111";
export const MODES = ["daemon", "embedded"];
const PLACEHOLDER = "Ask Codex to do anything";

function release(npmPackage) {
  const manifest = createRequire(import.meta.url).resolve(`${npmPackage}/package.json`);
  const platform = createRequire(manifest).resolve(`@openai/codex-${process.platform}-${process.arch}/package.json`);
  const vendor = path.join(platform, "../vendor");
  return {
    version: JSON.parse(fs.readFileSync(manifest, "utf8")).version,
    script: path.join(manifest, "../bin/codex.js"),
    folder: path.join(vendor, fs.readdirSync(vendor)[0]),
  };
}

export const olderCodex = release("codex-older");
export const newestCodex = release(process.env.SELFCYCLE_CODEX_PACKAGE ?? "@openai/codex");
export const isOlderCodex = Boolean(process.env.SELFCYCLE_OLDER_CODEX);
export const realCodex = isOlderCodex ? olderCodex : newestCodex;

/** What a refresh must keep of a turn's context. */
export function settingsOf({
  model,
  effort,
  approval_policy,
  approvals_reviewer,
  permission_profile,
  sandbox_policy,
  cwd,
}) {
  // A resume drops a rule that Codex had listed twice.
  const rules = [...new Set(permission_profile.file_system?.entries.map((entry) => JSON.stringify(entry)))];
  return {
    model,
    effort,
    approval_policy,
    approvals_reviewer,
    rules,
    network: permission_profile.network,
    sandbox: sandbox_policy.type,
    cwd,
  };
}

export class Codex {
  /** `copiesDaemon` leaves Codex to install its daemon as it does for a user, which copies 400 MB. */
  constructor(world, { mode = "daemon", installed = realCodex, copiesDaemon = false, settings = "" } = {}) {
    Object.assign(this, { world, mode, home: world.mkdir("home/.codex") });
    world.env.OPENAI_API_KEY = CODEX_KEY;
    world.write(
      "home/.codex/config.toml",
      `model = "scripted"
model_provider = "scripted"
${settings}
[model_providers.scripted]
name = "scripted"
base_url = "${world.model.url}/v1"
wire_api = "responses"
env_key = "OPENAI_API_KEY"
request_max_retries = 0
stream_max_retries = 0

# Codex's sandbox would otherwise leave a .git folder in /tmp, and could write the whole world.
[sandbox_workspace_write]
exclude_slash_tmp = true
`,
    );
    this.install(installed);
    if (copiesDaemon) return;
    const packages = world.mkdir("home/.codex/packages/app-server-daemon");
    fs.symlinkSync(installed.folder, `${packages}/current`);
  }

  /** Makes `codex` this release, as npm would. */
  install({ script }) {
    fs.rmSync(this.world.path("bin/codex"), { force: true });
    fs.symlinkSync(script, this.world.path("bin/codex"));
  }

  get config() {
    return this.world.read("home/.codex/config.toml");
  }

  configure(toml) {
    fs.appendFileSync(`${this.home}/config.toml`, `\n${toml}\n`);
  }

  async cli(...args) {
    const result = await run(this.world.path("bin/codex"), args, { env: this.world.env, cwd: this.world.home });
    assert.equal(result.code, 0, result.stderr);
    return result.stdout;
  }

  get daemonPid() {
    return JSON.parse(this.world.read(`${this.home}/app-server-daemon/daemon.pid`) || "{}").pid;
  }

  loadedThreads() {
    const folder = `${this.home}/thread-writer-locks`;
    return (fs.existsSync(folder) ? fs.readdirSync(folder) : []).flatMap((name) => name.match(/^[\w-]{36}/) ?? []);
  }

  rollout(thread) {
    const folder = `${this.home}/sessions`;
    const names = fs.existsSync(folder) ? fs.readdirSync(folder, { recursive: true }) : [];
    const name = names.find((name) => name.endsWith(`${thread}.jsonl`));
    return name && path.join(folder, name);
  }

  /** A pane in which somebody typed `codex` into a shell, and has had one answer from it. */
  async agent({ flags = "", prefix = "", prompted = true, mode = this.mode, start, ...options } = {}) {
    const cwd = options.cwd ?? this.world.project;
    // The flags that cmux's wrapper adds would keep Codex off its daemon.
    start ??= this.world.cmux && mode === "daemon" ? this.world.path("bin/codex") : "codex";
    const trust = `[projects.${JSON.stringify(cwd)}]`;
    if (!this.config.includes(trust)) this.configure(`${trust}\ntrust_level = "trusted"`);
    const pane = this.adopt(await this.world.pane(options));
    const command = `${prefix} ${start} ${mode === "embedded" ? "--no-daemon" : ""} ${flags}`;
    if (/\bresume /.test(flags)) await pane.shell(command);
    else await pane.opensThread(() => pane.shell(command));
    await pane.ready();
    if (prompted) await pane.converse(prompted === true ? "hello" : prompted);
    return pane;
  }

  /** Makes the pane's methods read Codex, in place of Claude Code. */
  adopt(pane) {
    return Object.assign(pane, CODEX_PANE, { codex: this });
  }
}

const CODEX_PANE = {
  /** Follows the thread that `act` makes this pane open. */
  async opensThread(act) {
    const before = this.codex.loadedThreads();
    await act();
    const opened = () => this.codex.loadedThreads().find((thread) => !before.includes(thread));
    this.thread = await until("a new thread", opened);
    this.threadsPid = (await this.process()).pid;
  },

  async process() {
    const [root, table] = [await this.rootPid(), await processes()];
    const own = table.find(({ pid }) => pid === root);
    const onTerminal = table.filter(({ tty }) => tty === own?.tty);
    return onTerminal.find((it) => it.name === "codex" && !/ app-server|--version/.test(it.command));
  },

  async box() {
    const screen = await this.screen();
    const box = screen.slice(screen.lastIndexOf("\n›")).match(/^\n›([^]*?)\n(─+\n)? {2}\S.* · [~/]/)?.[1];
    return box?.replace(PLACEHOLDER, "").replace(/\s+/g, " ").trim();
  },

  async say(text) {
    await this.draft(text);
    // Codex takes an Enter for part of a paste until typed keys have paused for 120 ms.
    await until("the box to be submitted", async () => {
      await sleep(150);
      await this.press("Enter");
      return until("an empty box", async () => !(await this.box()), { seconds: 3 }).catch(() => false);
    });
  },

  async converse(text) {
    const before = (await this.prompts(text)).length;
    await this.say(text);
    await until("the reply", async () => (await this.prompts(text))[before]?.answered);
    await this.status("idle");
    // The thread gets its name after its first prompt.
    await until("the thread's name", () =>
      this.world.read(`${this.codex.home}/session_index.jsonl`).includes(this.lastSeen.sessionId),
    );
  },

  /** Answers the dialog that shows `label` with this key. */
  async answer(label, key, beforeKey = () => {}) {
    await this.shows(label);
    // A dialog ignores keys at first, and nothing on screen says when that is over.
    await sleep(1000);
    beforeKey();
    await (key.length === 1 ? this.type(key) : this.press(key));
  },

  async agent() {
    const process = await this.process();
    if (!process) return undefined;
    const resumed = process.command.match(/ resume ([\w-]{36})/)?.[1];
    const sessionId = (process.pid !== this.threadsPid && resumed) || this.thread;
    this.lastSeen = { pid: process.pid, sessionId };
    const records = await this.records();
    const boundary = records.findLast(({ payload }) => /^(task_|turn_aborted)/.test(payload.type));
    const wasKilled = this.codex.mode === "embedded" && !/esc to interrupt/.test(await this.screen());
    const isBusy = boundary?.payload.type === "task_started" && !wasKilled;
    const status = (await this.box()) === undefined ? undefined : isBusy ? "busy" : "idle";
    const cwd = records.findLast(({ payload }) => payload.cwd)?.payload.cwd;
    return Object.assign(this.lastSeen, { status, cwd, statusUpdatedAt: Date.parse(boundary?.timestamp) });
  },

  async transcript() {
    if (!this.lastSeen) await this.agent();
    return this.codex.rollout(this.lastSeen?.sessionId);
  },

  async records() {
    const file = await this.transcript();
    return (file ? fs.readFileSync(file, "utf8").split("\n").slice(0, -1) : []).map((line) => JSON.parse(line));
  },

  /** Each prompt has the `settings` of its turn. */
  async prompts(text = "") {
    const prompts = [];
    let settings;
    for (const { type, payload } of await this.records()) {
      if (type === "turn_context") {
        settings = settingsOf(payload);
      } else if (payload.item?.type === "UserMessage") {
        prompts.push({ text: payload.item.content.map((part) => part.text ?? "").join(""), settings, answered: false });
      } else if (payload.item?.type === "AgentMessage" || payload.type === "function_call") {
        prompts.forEach((prompt) => (prompt.answered = true));
      }
    }
    return prompts.filter((prompt) => prompt.text.includes(text));
  },
};
