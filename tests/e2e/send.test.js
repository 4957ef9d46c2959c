import assert from "node:assert/strict";
import fs from "node:fs";

import { dropEnters } from "../doubles/faults.js";
import { everywhere, onBoth, scenario } from "../rig/scenario.js";
import { go, UNTIL_GO } from "../rig/steering.js";
import { signal, until } from "../rig/system.js";

const words = (count) => Array.from({ length: count }, (_, index) => `w${index}`).join(" ");

everywhere.always("several lines and long text arrive as one unwrapped message, by our own Enter", async (world) => {
  const pane = await world.agent();
  const before = await pane.agent();
  const text = `one\n\n\n\n  two; "2" 'é' 日本語 👩‍👩‍👧 ❤️\n${words(1200)}\n${"same\n".repeat(40)}end`;
  const cycle = await world.arm("send", pane, text);
  await pane.assertDelivered(cycle, text);
  await pane.assertUntouched(before);
  assert.equal((await world.cycle(cycle)).submitted_by, "selfcycle");
});

everywhere.always("text that the box would act on stays text", async (world) => {
  const pane = await world.agent({ size: [30, 20] });
  const image = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";
  const file = world.write("home/project/a.png", Buffer.from(image, "base64"));
  for (const text of [
    "!touch ran",
    "/clear",
    "ends in \\",
    "a line ends in \\\nand \\\\\n\nagain",
    "see @a",
    "mood :smi",
    `look\n${file}\n${file}`,
    "[I [O ".repeat(9) + ";",
  ]) {
    await pane.assertDelivered(await world.arm("send", pane, text), text);
  }
  assert.ok(!fs.existsSync(`${world.project}/ran`));
});

everywhere.always("control characters never act as keys", async (world) => {
  const pane = await world.agent();
  const cycle = await world.arm("send", pane, "a\x03\x03b\x04\x1a\x15\x7f\x1b[201~\x1b[Zc\rd\r\ne\tf\u200b");
  assert.equal((await pane.assertDelivered(cycle, "ab[201~[Zc\nd\ne    f")).mode, "default");
});

onBoth("the classic renderer takes a prompt that is taller than the pane", async (world) => {
  world.write("home/.claude/settings.json", { tui: "default" });
  const pane = await world.agent({ size: [80, 20] });
  const text = Array.from({ length: 40 }, (_, at) => `line ${at}`).join("\n");
  await pane.assertDelivered(await world.arm("send", pane, text), text);
});

everywhere("a send works in vim's normal mode and the classic renderer", async (world) => {
  world.write("home/.claude/settings.json", { editorMode: "vim", tui: "default" });
  const pane = await world.agent();
  await pane.shows(/-- INSERT --/);
  await pane.press("Escape");
  await until("normal mode", async () => !(await pane.screen()).includes("-- INSERT --"));
  const text = `dd then :q ${words(400)}`;
  await pane.assertDelivered(await world.arm("send", pane, text), text);
});

onBoth.always("a dropped Enter is pressed again, and nothing is retyped", async (world) => {
  const pane = await world.agent();
  const enters = await dropEnters(world, 2);
  const cycle = await world.arm("send", pane, "insist");
  await pane.assertDelivered(cycle, "insist");
  assert.equal(await enters.calls(), 3);
  assert.equal((await world.cycle(cycle)).submitted_by, "selfcycle");
});

onBoth("a person's rescue is told from our own Enter", async (world) => {
  const pane = await world.agent();
  await dropEnters(world, 99);
  const cycle = await world.arm("send", pane, "help me");
  await world.reaches(cycle, "needs_person", /Enter was dropped/);
  await pane.press("Enter");
  await pane.assertDelivered(cycle, "help me");
  const { submitted_by, reason } = await world.cycle(cycle);
  assert.equal(submitted_by, "person");
  assert.match(reason, /a person pressed Enter/);
});

onBoth("a send straight after resuming a long conversation with slow hooks arrives whole, once", async (world) => {
  const pane = await world.agent();
  const { sessionId } = await pane.agent();
  await pane.say("/exit");
  await pane.shows(/shell\$\n$/);
  await pane.lengthenConversation(2000);
  const hook = { type: "command", command: `touch ${world.path("session-started")}; sleep 1` };
  world.write("home/.claude/settings.json", { hooks: { SessionStart: [{ hooks: [hook] }] } });
  await pane.shell(`claude --resume ${sessionId}`);
  await until("the hook", async () => fs.existsSync(world.path("session-started")) && (await pane.agent()));
  const text = `the opening ${words(420)}`;
  await pane.assertDelivered(await world.arm("send", pane, text), text);
});

everywhere("an agent that stalls while we type gets the whole text, unwrapped", async (world) => {
  // With no job control above it, a stopped agent keeps the terminal, as a stalled one does.
  const pane = await world.pane({ command: "claude; true" });
  const { pid } = await pane.ready();
  const text = words(500);
  const pause = world.pauseAt("before-type");
  const cycle = await world.arm("send", pane, text);
  await pause.reached();
  signal(pid, "SIGSTOP");
  pause.release();
  await world.reaches(cycle, "needs_person", /suspended/);
  signal(pid, "SIGCONT");
  await pane.assertDelivered(cycle, text);
});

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
    await world.reaches(cycle, "needs_person", /someone typed/);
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

everywhere.always("a ghost suggestion is no draft, and is never sent", async (world) => {
  const pane = await world.agent({ prefix: "CLAUDE_CODE_ENABLE_PROMPT_SUGGESTION=1" });
  for (const mode of ["send", "refresh"]) {
    await pane.converse(`before the ${mode}`);
    await until("the suggestion", async () => (await pane.box()) === "run the tests");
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

onBoth("an agent sends itself a prompt", async (world) => {
  const pane = await world.agent();
  await pane.say("{{bash:selfcycle send 'from myself' >armed}}");
  await pane.assertDelivered(
    await until("arming", () => world.read("home/project/armed").match(/cycle=(\w+)/)?.[1]),
    "from myself",
  );
});

everywhere("a completion that the agent offers for our text is not a person's typing", async (world) => {
  const pane = await world.agent({ size: [40, 20] });
  const text = "go to /resources/x /reviews/x /models/x /usr/x @project/x ".repeat(12) + "/res";
  await pane.assertDelivered(await world.arm("send", pane, text), text);
});

everywhere("a short pane takes a short line, and is enlarged before a long text is typed", async (world) => {
  const pane = await world.agent({ size: [80, 11] });
  await pane.assertDelivered(await world.arm("send", pane, "one line"), "one line");
  const text = `a\nb\nc\n${words(150)}`;
  const cycle = await world.arm("send", pane, text);
  await world.reaches(cycle, "needs_person", /too short/);
  assert.equal(await pane.box(), "");
  await pane.resize(80, 12);
  await pane.assertDelivered(cycle, text);
});
