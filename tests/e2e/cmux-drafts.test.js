// Telling a suggestion from a draft on a screen with no styling.

import assert from "node:assert/strict";

import { NEW, OLD } from "../rig/cmux.js";
import { inCmux } from "../rig/scenario.js";
import { go, UNTIL_GO } from "../rig/steering.js";
import { kill, until } from "../rig/system.js";

/** With a status line, the footer has no hint that says the box is empty, so only a key can tell. */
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

const marks = async (world) => (await world.cmux.input()).filter(({ params }) => params.text === "·").length;

for (const [how, version, options, expected] of [
  ["cmux's input state", NEW, {}, 0],
  ["the agent's footer", OLD, { tellingFooter: true }, 0],
  ["a mark that is typed and deleted", OLD, {}, 1],
]) {
  for (const mode of ["refresh", "send"]) {
    inCmux(
      `a ${mode} knows a suggestion by ${how}`,
      async (world) => {
        const pane = await suggesting(world, options);
        await pane.assertDelivered(await world.arm(mode, pane, "ours"), "ours");
        assert.equal(Math.sign(await marks(world)), expected);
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
    const cycle = await world.arm("refresh", pane, "after you");
    await world.reaches(cycle, "holding", /waiting for the draft/);
    assert.equal(await marks(world), world.cmux.settings.version === OLD.version ? 1 : 0);
    // The cursor is where it was, too.
    await pane.type("X");
    await until("the draft", async () => (await pane.box()) === "run the testXs");
    await pane.press("Enter");
    await pane.assertDelivered(cycle, "after you", { note: /person has spoken/ });
  },
  [OLD, NEW],
);

inCmux(
  "a suggestion that the person accepts during the check is a draft",
  async (world) => {
    const pane = await suggesting(world);
    const before = await pane.agent();
    // Bare text looks the same once accepted, so only time tells that the agent has taken the key.
    const check = `${UNTIL_GO}; sleep 1`;
    const cycle = await world.arm("refresh", pane, "--check", check);
    await world.reaches(cycle, "running", /running the check/);
    await pane.press("Tab");
    go(world);
    await world.reaches(cycle, "holding", /waiting for the draft/);
    await pane.assertUntouched(before);
  },
  [OLD],
);

for (const ending of ["an abort", "the watchdog's death"]) {
  inCmux(
    `the mark is taken out of a draft after ${ending}`,
    async (world) => {
      const pane = await world.agent();
      await pane.draft("my words");
      await pane.leaveAlone();
      const pause = world.pauseAt("after-mark");
      const cycle = await world.arm("refresh", pane);
      const watchdog = await pause.reached();
      await until("the mark", async () => (await pane.box()) === "my words·");
      if (ending !== "an abort") await kill(watchdog);
      assert.match((await world.cli("abort", cycle)).stdout, /nothing was stopped/);
      pause.release();
      await world.reaches(cycle, "aborted");
      assert.equal(await pane.box(), "my words");
    },
    [OLD],
  );
}

inCmux(
  "a person who is moving about in a draft meets no mark, and one whose key crosses it is told",
  async (world) => {
    const pane = await world.agent();
    await pane.draft("my words");
    const pause = world.pauseAt("after-mark");
    const cycle = await world.arm("refresh", pane);
    // Twice as many looks as fit in the time for which the text must be still.
    await until("some seconds of looks", async () => (await world.cmux.requests("surface.read_text")).length > 8);
    assert.equal(await marks(world), 0);

    await pane.leaveAlone();
    await pause.reached();
    await pane.draft(" and more");
    pause.release();
    await world.reaches(cycle, "needs_person", /left a · in the draft/);
    assert.equal(await pane.box(), "my words· and more");
    assert.match((await world.cli("logs", cycle)).stdout, /before our mark\n +\| my words\n/);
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

inCmux("a hold does not have cmux copy its scrollback over and over", async (world) => {
  const pane = await world.agent();
  await pane.draft("a draft");
  await world.reaches(await world.arm("refresh", pane), "holding", /draft/);
  const reads = await until("several looks", async () => {
    const reads = await world.cmux.requests("surface.read_text");
    return reads.length >= 6 && reads;
  });
  assert.ok(reads.slice(-3).every(({ params }) => !params.lines));
});

inCmux("no look that a key of ours rests on comes from cmux's cache", async (world) => {
  const [pane, text] = [await world.agent(), "word ".repeat(900).trim()];
  await pane.assertDelivered(await world.arm("send", pane, text), text);
  const isLook = (params) => params.lines;
  assert.ok((await world.cmux.requests("surface.read_text")).filter(({ params }) => isLook(params)).length > 5);
  assert.deepEqual((await world.cmux.state()).cachedReads.filter(isLook), []);
});
