// One conversation that is put through cycle after cycle, the person who tends it, and the story for the checker.

import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";

import { CODEX_KEY } from "../rig/codex.js";
import { CODEX_STARTS, STARTS } from "../rig/starts.js";
import { CHECKPOINT, pausesWith } from "../rig/steering.js";
import { descendants, find, processes, until } from "../rig/system.js";
import { API_KEY } from "../rig/world.js";
import { check, leaks, secretsInProcesses } from "./checker.js";
import { portrait } from "./likeness.js";
import { pidsInRole } from "./roles.js";

/** Each kind of cycle, as the arguments that arm it. */
export const KINDS = {
  refresh: ["refresh"],
  send: ["send"],
  compact: ["compact"],
  pause: ["pause", "--checkpoint"],
  resume: ["resume"],
  "refresh --checkpoint": ["refresh", "--checkpoint"],
  handoff: ["handoff"],
};

export const restarts = (kind) => /^(refresh|handoff)/.test(kind);

const FLAGS = "--permission-mode manual";

/** Each prompt has this made-up token, which only the agent may be shown. */
const TOKEN = `ghp_${"madeUp".repeat(6)}`;

/** How a prompt begins. No two prompts of a world have one number. */
export const numberOf = (text) => text?.match(/number \d+:/)?.[0];

export class Subject {
  story = {
    session: randomUUID(),
    opening: "the first words",
    note: CHECKPOINT,
    cycles: [],
    dialogs: [],
    leaks: [],
    portraits: [],
    earlier: [],
    queues: [],
    secrets: [API_KEY, CODEX_KEY, TOKEN],
    exposed: [],
  };
  /** The other subjects of this world. */
  neighbours = [];
  /** The prompts that something else is to make cycles of, such as a queue. By their numbers. */
  #expected = new Map();
  /** Each conversation that the agent has had, or that a hand-off was to lead to. */
  #sessions = new Set([this.story.session]);
  #resumeFlags = [];
  #redrawnFor;
  /** The agent as its person started it. */
  #original;

  /**
   * `atHome` puts it in the one folder that the agent asks about at every start.
   * `nextStart` gives the name of the way in which the person starts the agent next.
   */
  static async in(world, { atHome, nextStart = () => "by name" } = {}) {
    const subject = Object.assign(new Subject(), { world, atHome, nextStart });
    if (!world.cmux) world.exportAtLogin();
    pausesWith(world);
    // So that the multiplexer outlives a closed pane.
    await world.pane();
    await subject.#startByHand("--session-id");
    if (!world.codex) await subject.pane.converse(subject.story.opening);
    await subject.renewLauncher();
    const { name, agent_id } = await world.listed(subject.pane);
    return Object.assign(subject, { name, agentId: agent_id });
  }

  /** A second agent in this one's folder, which is started at the first call. */
  async neighbour() {
    if (this.neighbours.length === 0) {
      this.neighbours.push(await Subject.in(this.world));
      this.neighbours[0].neighbours.push(this);
    }
    return this.neighbours[0];
  }

  /** A prompt that differs from every other. */
  newText({ words = 8, ending = "" } = {}) {
    this.world.prompts = (this.world.prompts ?? 0) + 1;
    return `number ${this.world.prompts}: "é" ${"and so on, ".repeat(words)}\nwith ${TOKEN} the end.${ending}`;
  }

  /** Any cycle of this agent with this text becomes a part of the story. */
  expect(text, kind) {
    this.#expected.set(numberOf(text), { kind, text, replaced: restarts(kind) && this.before.pid });
  }

  /** Looks for secrets in every command line, which is worth doing while a cycle is under way. */
  async lookAtProcesses() {
    this.story.exposed.push(...secretsInProcesses(this.story.secrets, this.world.home, await processes()));
  }

  async #startByHand(sessionFlag) {
    const { world, atHome } = this;
    const start = this.nextStart();
    if (world.codex) return this.#startCodex(start, sessionFlag === "--resume");
    this.pane = await world.pane({ cwd: atHome ? world.home : world.project });
    await this.pane.shell(`${STARTS[start](world)} ${FLAGS} ${sessionFlag} ${this.story.session}`);
    if (atHome) await this.pane.answer("Yes, I trust this folder");
    this.#original = { start, before: portrait((await this.pane.ready()).pid) };
  }

  /** Codex chooses its thread's id by itself. A bare resume would fall to this world's wider default. */
  async #startCodex(start, resumes) {
    const { world, story } = this;
    const flags = `-s workspace-write -a on-request ${resumes ? `resume ${story.session}` : ""}`;
    // The flags that cmux's wrapper adds would keep Codex off its daemon.
    const program = world.cmux && world.codex.mode === "daemon" ? world.path("bin/codex") : "codex";
    this.pane = await world.codex.agent({
      start: CODEX_STARTS[start](program),
      flags,
      prompted: !resumes && story.opening,
    });
    const { pid, sessionId } = await this.pane.ready();
    this.#sessions.add((story.session = sessionId));
    this.#original = { start, before: { ...portrait(pid), conversation: sessionId } };
  }

  /** The words that make the agent ask whether it may run this command. */
  asksToRun(command) {
    return `{{${this.world.codex ? "escalate" : "bash"}:${command}}}`;
  }

  /** Says no to that question. */
  refuse(dialog) {
    return this.pane.answer(
      /Do you want to proceed|Would you like to run/,
      "Escape",
      () => (dialog.refusedAt = Date.now()),
    );
  }

  /** Gives the agent a launcher as its parent. It has no prompt, so it is no part of the story. */
  async renewLauncher() {
    await this.world.reaches(await this.world.arm("refresh", this.pane), "done");
    await this.world.watchdogsExit();
  }

  /** Gives the kind of cycle something to act on. */
  async prepareFor(kind, { willWork } = {}) {
    const newest = async () => (await this.world.json("checkpoints", "--pane", this.pane.name)).checkpoints[0];
    if (kind === "resume" && (await newest())?.state !== "active")
      await this.world.reaches(await this.world.arm("pause", this.pane, "--checkpoint"), "done");
    // Work overtakes the checkpoint, which then has to be named.
    this.#resumeFlags = kind === "resume" && willWork ? ["--checkpoint", (await newest()).id] : [];
    this.before = await this.pane.ready();
  }

  /** Ends any pause and any failed turn, since a queue or a sweep would wait for those. */
  async endPauseOrError() {
    if (!(await this.arm("resume"))) await this.arm("send");
    await this.settle();
    this.before = await this.pane.ready();
  }

  /** Returns the cycle's part of the story, or nothing if it was refused or its command was killed. */
  async arm(kind, { env, ...wording } = {}) {
    const text = kind === "pause" ? undefined : this.newText(wording);
    const armedAt = Date.now();
    const args = [
      ...KINDS[kind],
      ...(kind === "resume" ? this.#resumeFlags : []),
      "--pane",
      this.pane.name,
      ...(text ? [text] : []),
    ];
    const { stdout, stderr } = await this.world.cli(...args, { env });
    const id = stdout.match(/^SELFCYCLE_ARMED .*cycle=(\w+)/)?.[1];
    this.lastAnswer = stdout + stderr;
    if (!id) return undefined;
    const replaced = restarts(kind) && this.before.pid;
    const cycle = { id, kind, text, replaced, compactsAfter: kind === "compact" && armedAt };
    this.story.cycles.push(cycle);
    if (kind === "handoff") this.#sessions.add((await this.world.cycle(id)).handoff.to);
    return cycle;
  }

  /** The ids of this world's processes in one role. */
  pidsOf(role) {
    return pidsInRole(this.world, [...this.#sessions], role);
  }

  /** Every process of the world, each before its children. */
  async everything() {
    const table = await processes();
    const agents = await this.pidsOf("agent");
    // Once cmux's daemon has been started again, its terminals no longer descend from it.
    const topOf = (pid) => {
      const parent = table.find((process) => process.pid === pid)?.parent;
      return parent > 1 ? topOf(parent) : pid;
    };
    const roots = [
      this.world.cmux?.pid ?? this.pane.serverPid,
      ...(await this.pidsOf("watchdog")),
      ...(this.world.daemon ? agents.map(topOf) : agents),
    ];
    return [...new Set(roots.flatMap((pid) => [pid, ...descendants(table, pid).map((child) => child.pid)]))];
  }

  /** Waits for every cycle to end, running `doctor` for a dead watchdog and clearing the box when asked to. */
  async settle() {
    const hasNews = this.followEnds();
    await until("the cycles to end", () => hasNews() && this.hasSettled(), { everyMs: 50, seconds: 120 });
    await this.world.watchdogsExit();
  }

  /** A function that says whether a cycle may have ended, or may need its person. Asking more often would slow the soak. */
  followEnds() {
    let [read, askedAt] = [0, Date.now()];
    return () => {
      const { log } = this.world;
      const isNews = /\] (done|failed|aborted|unanswered):|draft|someone typed|was deleted/.test(log.slice(read));
      read = log.length;
      return (isNews || Date.now() - askedAt > 2000) && (askedAt = Date.now());
    };
  }

  /** One look of `settle`. */
  async hasSettled() {
    await this.world.daemon?.startIfGone();
    const { cycles } = await this.world.json("status", "--limit", "12");
    for (const subject of [this, ...this.neighbours]) subject.#noteClaims(cycles);
    const open = cycles.filter((cycle) => !cycle.ended_at);
    if (open.some((cycle) => !cycle.watchdog_pid)) await this.world.cli("doctor");
    else if (open.some(({ reason }) => /waiting for the draft|someone typed|was deleted/.test(reason)))
      await this.#clearBox();
    else if (this.world.daemon) await this.#redrawIfAsked(open);
    return open.length === 0;
  }

  #noteClaims(cycles) {
    for (const { id, agent_id, prompt, state, reason, ended_at } of cycles.toReversed()) {
      let told = this.story.cycles.find((cycle) => cycle.id === id);
      const expected = agent_id === this.agentId && this.#expected.get(numberOf(prompt));
      if (!told && expected) this.story.cycles.push((told = { id, ...expected }));
      if (told)
        Object.assign(told, { state, reason, claimedAt: told.claimedAt ?? (ended_at ? Date.now() : undefined) });
    }
  }

  /** cmux's daemon can fall out of step with the agent's drawing. Ctrl-L has the agent draw anew. */
  async #redraw() {
    console.log("the person has to redraw a garbled screen");
    await this.pane.press("C-l");
  }

  async #redrawIfAsked(open) {
    for (const subject of [this, ...this.neighbours]) {
      const asking = open.find(
        ({ agent_id, reason }) => agent_id === subject.agentId && /an unknown screen/.test(reason),
      );
      if (!asking || asking.id === subject.#redrawnFor) continue;
      subject.#redrawnFor = asking.id;
      await subject.#redraw();
    }
  }

  async #clearBox() {
    const isEmpty = async () => (await this.pane.box()) === "" || void (await this.pane.press("C-u"));
    await until("an empty box", isEmpty, { everyMs: 20, seconds: this.world.daemon ? 20 : 60 }).catch(async (error) => {
      if (!this.world.daemon) throw error;
      await this.#redraw();
      await until("an empty box", isEmpty, { everyMs: 20 });
    });
  }

  /** Gets the conversation a running agent again, by the means that a user has. Says which it took. */
  async bringBack() {
    let means = "nothing";
    if (this.closed) {
      // In cmux's daemon, a refresh may have put a new terminal in the place of the closed one.
      const closeAgain = async () => void (this.world.daemon && (await this.pane.close().catch(() => {})));
      await until("the closed pane's agent to exit", async () => !(await this.pidsOf("agent")).length || closeAgain());
      await this.#startByHand("--resume");
      [this.closed, means] = [false, "a new pane"];
    }
    // A cycle can end while its launcher is still at work.
    await until(
      "the launcher's work",
      async () => (await this.pidsOf("agent")).length || !(await this.pidsOf("launcher")).length,
    );
    if ((await this.pidsOf("agent")).length === 0) {
      means = await until("a revival", () => this.#revive(), { everyMs: 300 });
    }
    return means;
  }

  /** Gets the conversation back to an idle agent, and notes what that agent is like. Says what it took. */
  async tend() {
    const means = await this.bringBack();
    const { sessionId, pid } = await this.pane.status("idle");
    if (sessionId !== this.story.session) this.#followHandoff(sessionId);
    this.story.portraits.push({ ...this.#original, at: new Date().toISOString(), after: portrait(pid) });
    await this.#clearBox();
    await this.world.cli("list");
    await this.world.watchdogsExit();
    this.story.leaks.push(...leaks(this.world.state, [...this.#sessions].join("|"), this.#sessionsOfNeighbours));
    if (this.world.daemon) await this.#assertAloneInItsPlace();
    return means;
  }

  #followHandoff(session) {
    const { story, world } = this;
    assert.ok(this.#sessions.has(session) && !story.earlier.includes(session), `the agent is on ${session}`);
    story.earlier.push(story.session);
    story.session = session;
    // Only a flag can give a new conversation the model of the old.
    const model = !world.codex && { "--model": world.model.requests[0].model };
    this.#original = { ...this.#original, before: { ...model, ...this.#original.before, conversation: session } };
  }

  /** A swap must leave one tab where there was one, and no shell running out of sight. */
  async #assertAloneInItsPlace() {
    const { daemon } = this.world;
    // A crashed agent's orphans are not ours to end, and they keep their terminal open.
    const hasShell = async ({ id }) => {
      const { pid } = await daemon.read("terminal.process.get", { terminal: id }).catch(() => ({}));
      return Boolean(await find(pid));
    };
    await until("the old terminal to end", async () => {
      const hidden = (await daemon.snapshot()).terminals.filter(({ running, tab_ids }) => running && !tab_ids.length);
      return !(await Promise.all(hidden.map(hasShell))).includes(true);
    });
    assert.equal((await this.pane.tabs()).length, 1);
  }

  /** The person accepts no loss, and starts the agent by hand instead. */
  async #revive() {
    if ((await this.pidsOf("agent")).length) return "a revival";
    const { code, stdout } = await this.world.cli("refresh", "--when", "now", "--wait", "--pane", this.pane.name);
    assert.doesNotMatch(stdout, /but it came back/);
    if (!/--accept-loss|--settings names/.test(stdout)) return code === 0 && "a revival";
    await this.#startByHand("--resume");
    return "a start by hand";
  }

  get #sessionsOfNeighbours() {
    return this.neighbours.flatMap((neighbour) => [...neighbour.#sessions]);
  }

  check() {
    return check(this.world, this.story, this.#sessionsOfNeighbours);
  }
}
