// Telling a suggestion from a draft on a screen with no styling.

import assert from "node:assert/strict";
import fs from "node:fs";

import { NEW, OLD } from "../rig/cmux.js";
import { fullOnlyInCmux, inCmux } from "../rig/scenario.js";
import { until } from "../rig/system.js";

/** With a status line, the footer has no hint that says the box is empty. */
async function suggesting(world, { tellingFooter = false } = {}) {
  if (!tellingFooter)
    world.write("home/.claude/settings.json", { statusLine: { type: "command", command: "echo ok" } });
  const pane = await world.agent({ prefix: "CLAUDE_CODE_ENABLE_PROMPT_SUGGESTION=1 CLAUDE_CODE_DISABLE_AGENT_VIEW=1" });
  await pane.converse("again");
  await until("the suggestion", async () => (await pane.box()) === "run the tests");
  assert.equal(/for shortcuts|for agents/.test(await pane.screen()), tellingFooter);
  await pane.leaveAlone();
  return pane;
}

const keys = async (world) => (await world.cmux.input()).length;

for (const [how, version, options] of [
  ["cmux's input state", NEW, {}],
  ["the agent's footer", OLD, { tellingFooter: true }],
]) {
  for (const mode of ["refresh", "send"]) {
    inCmux(
      `a ${mode} knows a suggestion by ${how}`,
      async (world) => {
        const pane = await suggesting(world, options);
        await pane.assertDelivered(await world.arm(mode, pane, "ours"), "ours");

        assert.deepEqual(world.model.asked("run the tests"), []);
      },
      [version],
    );
  }
}

inCmux(
  "a draft in the very words of the suggestion holds, and is left as it was",
  async (world) => {
    const pane = await suggesting(world);
    await pane.draft("run the test");
    await pane.draft("s");
    await pane.press("Left");
    await until("the cursor to move", async () => (await pane.do("describe")).cursor === "❯ run the test".length);
    await pane.leaveAlone();
    const keysBefore = await keys(world);
    const cycle = await world.arm("refresh", pane, "after you");
    await world.reaches(cycle, "holding", /waiting for the draft/);
    assert.equal(await keys(world), keysBefore);
    // The cursor is where it was, too.
    await pane.type("X");
    await until("the draft", async () => (await pane.box()) === "run the testXs");
    await pane.assertNotDelivered(cycle);
  },
  [OLD, NEW],
);

fullOnlyInCmux(
  "text that may be a draft meets no key of ours until a person calls it a suggestion",
  async (world) => {
    const pane = await suggesting(world);
    const keysBefore = await keys(world);
    const cycle = await world.arm("send", pane, "ours");
    await world.reaches(cycle, "needs_person", /if it is only the agent's suggestion, proceed/);
    assert.equal(await keys(world), keysBefore);
    await world.cli("proceed", cycle);
    await pane.assertDelivered(cycle, "ours");
  },
  [OLD],
);

inCmux("a surface that was left scrolled back is read at its end", async (world) => {
  world.write("home/.claude/settings.json", { tui: "default" });
  const pane = await world.agent({ size: [80, 16] });
  for (const text of ["one", "two", "three", "four"]) await pane.converse(text);
  await pane.do("scroll", -100);
  assert.equal(await pane.box(), undefined);
  await pane.assertDelivered(await world.arm("send", pane, "two\nlines"), "two\nlines");
});

fullOnlyInCmux("a hold does not have cmux copy its scrollback over and over", async (world) => {
  const pane = await world.agent();
  await pane.draft("a draft");
  await world.reaches(await world.arm("refresh", pane), "holding", /draft/);
  const reads = await until("many looks", async () => {
    const reads = await world.cmux.requests("surface.read_text");
    return reads.length >= 12 && reads;
  });
  // The look that sees the keys fall quiet is a full one.
  assert.ok(reads.slice(-8).filter(({ params }) => params.lines).length <= 1);
});

inCmux("no look that a key of ours rests on comes from cmux's cache", async (world) => {
  const [pane, text] = [await world.agent(), "word ".repeat(900).trim()];
  await pane.assertDelivered(await world.arm("send", pane, text), text);
  const isLook = (params) => params.lines;
  assert.ok((await world.cmux.requests("surface.read_text")).filter(({ params }) => isLook(params)).length > 5);
  assert.deepEqual((await world.cmux.state()).cachedReads.filter(isLook), []);
});

fullOnlyInCmux("a person's key holds the next cycle, and the keys of our last cycle do not", async (world) => {
  const pane = await world.agent();
  for (const text of ["one", "two"]) await pane.assertDelivered(await world.arm("send", pane, text), text);
  assert.doesNotMatch(world.log, /pressing keys/);

  // Linux notes a terminal's input only every 8 s, and macOS at each key.
  const terminal = `/dev/${(await pane.do("describe")).tty}`;
  const pressing = setInterval(() => fs.utimesSync(terminal, new Date(), new Date()), 100);
  world.cleanups.push(() => clearInterval(pressing));
  await pane.rested(300);
  const cycle = await world.arm("send", pane, "three");
  await world.reaches(cycle, "holding", /pressing keys/);
  clearInterval(pressing);
  await pane.assertDelivered(cycle, "three");

  // As after the clock was set back.
  const future = new Date(Date.now() + 3_600_000);
  fs.utimesSync(terminal, future, future);
  await world.reaches(await world.arm("refresh", pane), "done");
});
