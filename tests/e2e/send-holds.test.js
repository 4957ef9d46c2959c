// A send that meets a turn, a person or a dialog.

import assert from "node:assert/strict";
import fs from "node:fs";

import { everywhere, onBoth, scenario } from "../rig/scenario.js";
import { go, UNTIL_GO } from "../rig/steering.js";
import { until } from "../rig/system.js";

const words = (count) => Array.from({ length: count }, (_, index) => `w${index}`).join(" ");

onBoth("a send during a long turn waits, is shown as a wait, and arrives once", async (world) => {
  const pane = await world.agent();
  await pane.say("{{hold:long}} {{say:the long answer}}");
  await pane.status("busy");
  const cycle = await world.arm("send", pane, "next");
  await world.reaches(cycle, "holding", /turn/);
  assert.equal(await pane.box(), "");
  world.model.release("long");
  await pane.assertDelivered(cycle, "next");
  await pane.shows(/● the long answer/);
});

onBoth("after proceed, a send joins the queue and is proven when the agent takes it up", async (world) => {
  const pane = await world.agent();
  await pane.say(`{{bash:${UNTIL_GO}}}`);
  await pane.status("busy");
  const cycle = await world.arm("send", pane, "mid-turn");
  await world.cli("proceed", cycle);
  await world.reaches(cycle, "running", /queued/);
  go(world);
  await world.reaches(cycle, "done");
  assert.deepEqual(
    (await pane.prompts(cycle)).map(({ text }) => text.trim()),
    [`[selfcycle ${cycle}] mid-turn`],
  );
});

onBoth.always("a draft is neither sent nor lost, even after proceed", async (world) => {
  const pane = await world.agent();
  await pane.draft("half a sen");
  const cycle = await world.arm("send", pane, "automatic");
  await world.cli("proceed", cycle);
  await world.reaches(cycle, "holding", /draft/);
  assert.equal(await pane.box(), "half a sen");
  await pane.say("tence");
  await pane.assertDelivered(cycle, "automatic", { note: /person has spoken since/ });
  assert.equal((await pane.prompts("half"))[0].text, "half a sentence");
});

for (const [step, text] of [
  ["before-type", "short"],
  ["after-type", words(900)],
  ["after-commit", "short"],
]) {
  everywhere(`a person who starts typing ${step} keeps their words, and we never send them`, async (world) => {
    const pane = await world.agent();
    const pause = world.pauseAt(step);
    const cycle = await world.arm("send", pane, text);
    await pause.reached();
    await pane.draft("MINE");
    pause.release();
    // If the watchdog sees their words before it has typed any of ours, they are an ordinary draft.
    const isMixed = async () => (await pane.box()) !== "MINE";
    const hasStopped = async () => {
      const { state, reason } = await world.cycle(cycle);
      return ((await isMixed()) ? /^needs_person: someone typed/ : /^holding: .*draft/).test(`${state}: ${reason}`);
    };
    await until("the cycle to stop for their words", hasStopped, { everyMs: 200 });
    assert.match(await pane.box(), /MINE/);
    assert.equal(world.model.requests.length, 1);

    await pane.press("C-c");
    await pane.assertDelivered(cycle, text);
    assert.deepEqual(world.model.asked("MINE"), []);
  });
}

onBoth("a part of the prompt that a person sends is a failure, and is not followed by the whole", async (world) => {
  const pane = await world.agent();
  const pause = world.pauseAt("after-type");
  const cycle = await world.arm("send", pane, words(300));
  await pause.reached();
  await pane.shows(/w10/);
  await pane.press("Enter");
  await until("the part to arrive", async () => (await pane.prompts(cycle)).length);
  pause.release();
  await world.reaches(cycle, "failed", /cut short/);
  assert.equal((await pane.prompts(cycle)).length, 1);
});

everywhere("a ghost suggestion is no draft, and is never sent", async (world) => {
  const pane = await world.agent({ prefix: "CLAUDE_CODE_ENABLE_PROMPT_SUGGESTION=1" });
  for (const mode of ["send", "refresh"]) {
    // The agent does not suggest after every turn.
    const suggests = () =>
      until("a suggestion", async () => (await pane.box()) === "run the tests", { seconds: 10 }).catch(() => false);
    await until("a turn with a suggestion", () => pane.converse(`before the ${mode}`).then(suggests));
    await pane.assertDelivered(await world.arm(mode, pane, "ours"), "ours");
  }
  assert.deepEqual(await pane.prompts("run the tests"), []);
});

scenario("copy mode is left when nobody is reading, and synchronised panes get no key", async (world) => {
  const pane = await world.agent();
  await pane.tmux("split-window", "-d", "-h", "-l", "10", `cat >${world.path("neighbour")}`);
  await pane.tmux("set-option", "-w", "synchronize-panes", "on");
  await pane.tmux("copy-mode");
  await pane.assertDelivered(await world.arm("send", pane, "two\nlines"), "two\nlines");
  assert.equal(world.read("neighbour"), "");
  assert.equal(await pane.format("pane_synchronized"), "1");
});

scenario("a person who is scrolling is waited for", async (world) => {
  const pane = await world.agent();
  const viewer = await world.pane({ server: ["-L", "viewer"], command: "TMUX= exec tmux attach" });
  await viewer.shows(/Understood/);
  await pane.tmux("copy-mode");
  pane.name = "tmux:default:%0";
  const cycle = await world.arm("send", pane, "later");
  await world.reaches(cycle, "holding", /scrolling/);
  assert.equal((await world.cli("proceed", "--pane", "%0")).code, 2);
  await viewer.press("q");
  await pane.assertDelivered(cycle, "later");
});

onBoth.always("no key reaches a permission question", async (world) => {
  const pane = await world.agent({ flags: "--permission-mode manual" });
  await pane.say("{{bash:touch allowed}}");
  await pane.shows(/Do you want to proceed/);
  const cycle = await world.arm("send", pane, "1");
  await world.cli("proceed", cycle);
  await world.reaches(cycle, "needs_person", /permission/);
  assert.equal((await pane.agent()).status, "waiting");
  await pane.answer("Yes", "Escape");
  await pane.assertDelivered(cycle, "1");
  assert.ok(!fs.existsSync(`${world.project}/allowed`));
});

onBoth("an unreadable box is a failure, with an excerpt, and gets no key", async (world) => {
  const pane = await world.agent();
  await pane.draft("hidden draft");
  await pane.press("C-o");
  await pane.shows(/detailed transcript/);
  for (const mode of ["send", "refresh"]) {
    const cycle = await world.arm(mode, pane, "blind", { env: { SELFCYCLE_BOX_WAIT_SECS: "1" } });
    await world.reaches(cycle, "failed", /unreadable/);
    assert.match((await world.cli("logs", cycle)).stdout, /\| .*detailed transcript/);
  }
  await pane.press("C-o");
  assert.equal(await until("the box", () => pane.box()), "hidden draft");
});

onBoth("a prompt that a hook blocks is a failure that quotes the hook", async (world) => {
  const hook = { type: "command", command: "grep -q forbidden && { echo 'not on my watch' >&2; exit 2; }; exit 0" };
  world.write("home/.claude/settings.json", { hooks: { UserPromptSubmit: [{ hooks: [hook] }] } });
  const pane = await world.agent();
  for (const mode of ["send", "refresh"]) {
    await world.reaches(await world.arm(mode, pane, "forbidden"), "failed", /turned the prompt away.*not on my watch/);
  }
  assert.deepEqual(world.model.asked("forbidden"), []);
});
