// Typing a guide's commands into a real terminal, and comparing what they print with the guide.

import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";

import { until } from "./system.js";
import { root } from "./world.js";

const ID = /\b[0-9a-f]{8}\b/g;
const CONSOLE_BLOCK = /(?<=^```console\n)[^]*?(?=^```)/gm;

/** Without what differs from run to run: ids, times, versions, the step at a timeout, and the padding that follows from those. */
function steady(output) {
  return output
    .replace(ID, "ID")
    .replace(/\b[A-Z][a-z]{2} \d\d \d\d:\d\d/g, "DATE")
    .replace(/\b\d\d:\d\d\b/g, "TIME")
    .replace(/\b\d+[sm]\b/g, "SPAN")
    .replace(/\b\d+\.\d+\.\d+\b/g, "VERSION")
    .replace(/(?<=is still working: ).*/g, "STEP")
    .replace(/(?<=is unreachable: )[^]*/, "WHAT SSH SAID")
    .replace(/ +/g, " ")
    .trim();
}

export const readGuide = (file) => fs.readFileSync(path.join(root, file), "utf8");

/** A shell of 80 columns in a tmux server of its own, which outlives the agents' server. */
async function terminal(world) {
  const status = world.path("status");
  world.write("terminal.rc", `PS1='shell$ '; PROMPT_COMMAND='echo $? >${status}'; unset TMUX TMUX_PANE`);
  const command = `exec bash --rcfile ${world.path("terminal.rc")}`;
  const socket = ["-S", world.path("terminal")];
  // With the world's HOME, Selfcycle would find this server too, and its panes' ids would clash.
  const hidden = { server: socket, serverPrefix: ["env", "HOME=/nonexistent"], inTmux: true };
  const outer = await world.pane({ ...hidden, cwd: world.home, size: [80, 100], command: "exec bash --norc" });
  await outer.type(`HOME=${world.home} TMUX= ${command}\n`);
  await until("the terminal", () => world.read("status"));
  return async (line, meanwhile) => {
    world.remove("status");
    await outer.press("C-l");
    await until("a clear screen", async () => (await outer.screen()) === "shell$\n");
    await outer.type(`${line}\n`);
    await meanwhile?.();
    const code = Number(await until(`the end of ${line}`, () => world.read("status")));
    await outer.shows(/shell\$\n$/);
    const rows = (await outer.rawScreen()).replace(/ +$/gm, "").trim().split("\n");
    return { code, output: rows.slice(1, -1).join("\n").replaceAll(world.home, "/home/you") };
  };
}

/**
 * Runs each `$ ` line of the file's console blocks. `scenes` has what happens `before` or `during` a command, by the
 * command's number, from 1. With SELFCYCLE_WRITE_GUIDES set, the file gets the real output.
 */
export async function follow(world, file, scenes = {}) {
  const guide = readGuide(file);
  const blocks = guide.match(CONSOLE_BLOCK).map((block) => block.split(/^\$ /m).slice(1));
  const steps = blocks.flat();
  assert.ok(Object.keys(scenes).every((number) => number <= steps.length));
  const run = await terminal(world);
  const realIds = new Map();
  const real = [];
  for (const [index, step] of steps.entries()) {
    const [written, ...shown] = step.split("\n");
    const line = written.replace(ID, (id) => realIds.get(id) ?? id);
    await scenes[index + 1]?.before?.();
    const { code, output } = await run(line, scenes[index + 1]?.during);
    const ids = output.match(ID) ?? [];
    [...shown.join("\n").matchAll(ID)].forEach(([id], place) => realIds.set(id, ids[place]));
    if (!steps[index + 1]?.startsWith("echo $?")) assert.equal(code, 0, `${line}\n${output}`);
    if (!process.env.SELFCYCLE_WRITE_GUIDES) assert.equal(steady(output), steady(shown.join("\n")), line);
    real.push(`$ ${line}\n${output}\n`);
  }
  if (!process.env.SELFCYCLE_WRITE_GUIDES) return;
  const renewed = guide.replace(CONSOLE_BLOCK, () => real.splice(0, blocks.shift().length).join(""));
  fs.writeFileSync(path.join(root, file), renewed);
}
