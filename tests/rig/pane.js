// A pane as a person uses it, and the evidence that its agent leaves. Nothing here asks Selfcycle.

import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import fs from "node:fs";
import path from "node:path";
import { setTimeout as sleep } from "node:timers/promises";

import { descendants, find, processes, until } from "./system.js";

/** Older agents can write a conversation's first reply ahead of its first prompt. */
function inOrder(records) {
  const [prompt, reply] = ["user", "assistant"].map((type) => records.findIndex((record) => record.type === type));
  return reply >= 0 && prompt > reply ? [records[prompt], ...records.toSpliced(prompt, 1)] : records;
}

const KEYS = {
  BSpace: "\x7f",
  Enter: "\r",
  Escape: "\x1b",
  Tab: "\t",
  BTab: "\x1b[Z",
  Down: "\x1b[B",
  Left: "\x1b[D",
};

/** What a terminal sends for the key that tmux calls `key`. */
export const bytesOfKey = (key) => KEYS[key] ?? String.fromCharCode(key.match(/^C-([a-z])$/)[1].charCodeAt(0) - 96);

/** Each multiplexer adds `rootPid`, `rawScreen`, `press`, `type` and `close`. */
export class Pane {
  constructor(world, name) {
    Object.assign(this, { world, name });
    this.agentHome = path.join(world.home, ".claude");
  }

  async screen() {
    return (await this.rawScreen()).replace(/ +$/gm, "").replace(/\n+/g, "\n");
  }

  shows(pattern) {
    return until(`the pane to show ${pattern}`, async () => (await this.screen()).match(pattern));
  }

  /** Runs a command at the shell's prompt. */
  async shell(command) {
    await this.shows(/shell\$\n$/);
    await this.type(command);
    await this.press("Enter");
  }

  /** The text in the agent's input box, or undefined if none is on screen. */
  async box() {
    const boxes = [...(await this.screen()).matchAll(/^─.*\n((?:❯\u00a0| {2}).*\n(?: {2}.*\n)*)(?=─)/gm)];
    return boxes.at(-1)?.[1].replace("❯\u00a0", "").replace(/\s+/g, " ").trim();
  }

  async draft(text) {
    await this.type(text);
    await until("the draft to show", async () =>
      (await this.box())?.replaceAll(" ", "").endsWith(text.replaceAll(" ", "")),
    );
  }

  async say(text) {
    await this.draft(text);
    await this.press("Enter");
  }

  /** Says something, and waits for the turn to end. */
  async converse(text) {
    const before = (await this.prompts(text)).length;
    await this.say(text);
    await until("the reply", async () => (await this.prompts(text))[before]?.answered);
    await until("the turn to end", async () => (await this.agent())?.status !== "busy");
  }

  /** Answers the dialog that offers `label`: with that choice, or else with `key`. */
  async answer(label, key = "Enter", beforeKey = () => {}) {
    await this.shows(label);
    // A dialog ignores keys for its first 0.3-0.5 s, and nothing on screen says when that is over.
    await sleep(1000);
    const selected = async () => (await this.screen()).match(/^ +❯ (?:\d\. )?(.*)/m)?.[1];
    for (let was; key === "Enter" && !(was = await selected()).startsWith(label);) {
      await this.press("Down");
      await until("the selection to move", async () => (await selected()) !== was);
    }
    beforeKey();
    await this.press(key);
  }

  /** Adds turns to the transcript of an agent that has exited. */
  async lengthenConversation(turns) {
    const file = await this.transcript();
    const records = fs
      .readFileSync(file, "utf8")
      .trim()
      .split("\n")
      .map((line) => JSON.parse(line));
    const models = ["user", "assistant"].map((type) =>
      records.findLast((record) => record.type === type && record.message.model !== "<synthetic>" && !record.rowSource),
    );
    let parentUuid = records.findLast((record) => record.uuid).uuid;
    const added = Array.from({ length: turns }, () => models)
      .flat()
      .map((model) => {
        const record = {
          ...model,
          parentUuid,
          uuid: (parentUuid = randomUUID()),
          message: { ...model.message, id: randomUUID() },
        };
        return `${JSON.stringify(record)}\n`;
      });
    const leaf = { type: "last-prompt", leafUuid: parentUuid, sessionId: models[0].sessionId };
    fs.appendFileSync(file, `${added.join("")}${JSON.stringify(leaf)}\n`);
  }

  /** What the agent in this pane says of itself, if there is one. */
  async agent() {
    const [root, table] = [await this.rootPid(), await processes()];
    const terminal = table.find(({ pid }) => pid === root)?.tty;
    const orphans = table.filter(({ parent, tty }) => parent === 1 && tty === terminal);
    for (const { pid } of [{ pid: root }, ...orphans].flatMap((top) => [top, ...descendants(table, top.pid)])) {
      const entry = this.world.read(path.join(this.agentHome, `sessions/${pid}.json`));
      try {
        return (this.lastSeen = JSON.parse(entry));
      } catch {
        // No entry, or one that is being written.
      }
    }
  }

  status(status) {
    return until(`the agent to be ${status}`, async () => {
      const agent = await this.agent();
      return agent?.status === status && agent;
    });
  }

  async ready() {
    await until("the input box", async () => (await this.box()) !== undefined);
    return this.status("idle");
  }

  /** The agent, once it has been idle for this long. */
  rested(milliseconds) {
    const hasRested = async () => Date.now() - (await this.ready()).statusUpdatedAt > milliseconds && this.lastSeen;
    return until("a rest", hasRested, { everyMs: 250 });
  }

  async commandLine() {
    return (await find((await this.status("idle")).pid)).command;
  }

  /** The file of the conversation that was last seen live here. */
  async transcript() {
    if (!this.lastSeen) await this.agent();
    const projects = path.join(this.agentHome, "projects");
    const folders = fs.existsSync(projects) ? fs.readdirSync(projects) : [];
    return folders
      .map((folder) => path.join(projects, folder, `${this.lastSeen?.sessionId}.jsonl`))
      .find(fs.existsSync);
  }

  async records() {
    const file = await this.transcript();
    const lines = file ? fs.readFileSync(file, "utf8").split("\n").slice(0, -1) : [];
    return inOrder(lines.map((line) => JSON.parse(line)));
  }

  /** The user's prompts that contain `text`, each with whether a real reply followed. */
  async prompts(text = "") {
    const prompts = [];
    for (const record of await this.records()) {
      const content = record.origin?.kind === "human" ? record.message?.content : record.attachment?.prompt;
      if (content) {
        const words = typeof content === "string" ? content : content.map((block) => block.text ?? "").join("");
        prompts.push({ text: words, mode: record.permissionMode, cwd: record.cwd, answered: false });
      } else if (record.type === "assistant" && record.message.model !== "<synthetic>") {
        prompts.forEach((prompt) => (prompt.answered = true));
      }
    }
    return prompts.filter((prompt) => prompt.text.includes(text));
  }

  /** Waits for `done`, then checks that the transcript and the model each got exactly this, once. */
  async assertDelivered(cycle, text, { note } = {}) {
    await this.world.reaches(cycle, "done");
    const whole = `[selfcycle ${cycle}] ${text}`;
    const [prompt, ...repeats] = await this.prompts(`[selfcycle ${cycle}]`);
    assert.deepEqual(repeats, []);
    assert.ok(prompt.answered);
    const [words, remark = ""] = prompt.text.split("\n\nNote from Selfcycle: ");
    assert.equal(words, whole);
    assert.match(remark, note ?? /^$/);
    assert.equal(this.world.model.asked(whole).length, 1);
    return prompt;
  }

  async assertNotDelivered(cycle) {
    assert.deepEqual(await this.prompts(`[selfcycle ${cycle}]`), []);
    assert.deepEqual(this.world.model.asked(`[selfcycle ${cycle}]`), []);
  }

  /** Checks that `before` has ended, and that another process has its conversation and folder. */
  async assertRestarted(before) {
    const after = await until("the new agent", async () => {
      const agent = await this.agent();
      return agent?.status && agent;
    });
    assert.notEqual(after.pid, before.pid);
    assert.equal(await find(before.pid), undefined);
    assert.deepEqual([after.sessionId, after.cwd], [before.sessionId, before.cwd]);
    return after;
  }

  async assertUntouched(before) {
    assert.equal((await this.agent()).pid, before.pid);
  }
}
