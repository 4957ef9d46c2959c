// One conversation that is put through cycle after cycle, the person who tends it, and the story for the checker.

import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";

import { pausesWith } from "../rig/steering.js";
import { descendants, processes, until } from "../rig/system.js";
import { check, leaks } from "./checker.js";

/** Each kind of cycle, as the arguments that arm it. */
export const KINDS = {
  refresh: ["refresh"],
  send: ["send"],
  compact: ["compact"],
  pause: ["pause"],
  resume: ["resume"],
  "refresh --checkpoint": ["refresh", "--checkpoint"],
};

const FLAGS = "--permission-mode manual";

export class Subject {
  story = { session: randomUUID(), opening: "the first words", cycles: [], dialogs: [], leaks: [] };
  #serial = 0;

  /** `atHome` puts it in the one folder that the agent asks about at every start. */
  static async in(world, { atHome } = {}) {
    const subject = Object.assign(new Subject(), { world });
    if (!world.cmux) world.exportAtLogin();
    pausesWith(world);
    // So that the multiplexer outlives a closed pane.
    await world.pane();
    subject.pane = await world.pane({ cwd: atHome ? world.home : world.project });
    await subject.pane.shell(`claude ${FLAGS} --session-id ${subject.story.session}`);
    if (atHome) await subject.pane.answer("Yes, I trust this folder");
    await subject.pane.ready();
    await subject.pane.converse(subject.story.opening);
    await subject.renewLauncher();
    return subject;
  }

  /** Gives the agent a launcher as its parent. It has no prompt, so it is no part of the story. */
  async renewLauncher() {
    await this.world.reaches(await this.world.arm("refresh", this.pane), "done");
    await this.world.watchdogsExit();
  }

  /** Gives the kind of cycle something to act on. */
  async prepareFor(kind) {
    const isPaused = async () =>
      (await this.world.json("checkpoints", "--pane", this.pane.name)).checkpoints[0]?.state === "active";
    if (kind === "resume" && !(await isPaused()))
      await this.world.reaches(await this.world.arm("pause", this.pane), "done");
    this.before = await this.pane.ready();
  }

  /** Returns the cycle's part of the story, or nothing if it was refused or its command was killed. */
  async arm(kind, { words = 8, ending = "", env } = {}) {
    const text =
      kind === "pause" ? undefined : `number ${++this.#serial}: "é" ${"and so on, ".repeat(words)}\nthe end.${ending}`;
    const armedAt = Date.now();
    const args = [...KINDS[kind], "--pane", this.pane.name, ...(text ? [text] : [])];
    const id = (await this.world.cli(...args, { env })).stdout.match(/^SELFCYCLE_ARMED .*cycle=(\w+)/)?.[1];
    if (!id) return undefined;
    const replaced = kind.startsWith("refresh") && this.before.pid;
    const cycle = { id, kind, text, replaced, compactsAfter: kind === "compact" && armedAt };
    this.story.cycles.push(cycle);
    return cycle;
  }

  /** The ids of this world's processes in one role. */
  async pidsOf(role) {
    const table = await processes();
    const ours = (name) => new RegExp(`^\\S*selfcycle ${name} ${this.world.state} `);
    const pattern = {
      watchdog: ours("watchdog"),
      launcher: ours("launch"),
      agent: new RegExp(`^\\S*claude .*${this.story.session}`),
    }[role];
    return table.filter(({ command }) => pattern.test(command)).map(({ pid }) => pid);
  }

  /** Every process of the world, each before its children. */
  async everything() {
    const table = await processes();
    const roots = [
      this.world.cmux?.pid ?? this.pane.serverPid,
      ...(await this.pidsOf("watchdog")),
      ...(await this.pidsOf("agent")),
    ];
    return [...new Set(roots.flatMap((pid) => [pid, ...descendants(table, pid).map((child) => child.pid)]))];
  }

  /** Waits for every cycle to end, running `doctor` for a dead watchdog and clearing the box when asked to. */
  async settle() {
    const ended = async () => {
      const { cycles } = await this.world.json("status", "--limit", "5");
      for (const { id, state, reason, ended_at } of cycles) {
        const told = this.story.cycles.find((cycle) => cycle.id === id);
        if (told)
          Object.assign(told, { state, reason, claimedAt: told.claimedAt ?? (ended_at ? Date.now() : undefined) });
      }
      const open = cycles.filter((cycle) => !cycle.ended_at);
      if (open.some((cycle) => !cycle.watchdog_pid)) await this.world.cli("doctor");
      else if (open.some(({ reason }) => /waiting for the draft|someone typed|was deleted/.test(reason)))
        await this.#clearBox();
      return open.length === 0;
    };
    await until("the cycles to end", ended, { everyMs: 150, seconds: 120 });
    await this.world.watchdogsExit();
  }

  async #clearBox() {
    const isEmpty = async () => (await this.pane.box()) === "" || void (await this.pane.press("C-u"));
    await until("an empty box", isEmpty, { everyMs: 20 });
  }

  /** Gets the conversation back to an idle agent, by the means that a user has. Says which it took. */
  async tend() {
    let means = "nothing";
    if (this.closed) {
      await until("the closed pane's agent to exit", async () => (await this.pidsOf("agent")).length === 0);
      this.pane = await this.world.agent({ flags: `${FLAGS} --resume ${this.story.session}`, prompted: false });
      [this.closed, means] = [false, "a new pane"];
    }
    // A cycle can end while its launcher is still at work.
    await until(
      "the launcher's work",
      async () => (await this.pidsOf("agent")).length || !(await this.pidsOf("launcher")).length,
    );
    if ((await this.pidsOf("agent")).length === 0) {
      const revived = async () =>
        (await this.pidsOf("agent")).length ||
        (await this.world.cli("refresh", "--when", "now", "--wait", "--pane", this.pane.name)).code === 0;
      await until("a revival", revived, { everyMs: 300 });
      means = "a revival";
    }
    assert.equal((await this.pane.status("idle")).sessionId, this.story.session);
    await this.#clearBox();
    await this.world.cli("list");
    await this.world.watchdogsExit();
    this.story.leaks.push(...leaks(this.world.state, this.story.session));
    return means;
  }

  check() {
    return check(this.world, this.story);
  }
}
