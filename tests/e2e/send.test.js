// Typing a prompt into an agent that is ready for it.

import assert from "node:assert/strict";
import fs from "node:fs";

import { dropEnters } from "../doubles/faults.js";
import { everywhere, onBoth } from "../rig/scenario.js";
import { signal, until } from "../rig/system.js";

const words = (count) => Array.from({ length: count }, (_, index) => `w${index}`).join(" ");

everywhere.typing("several lines and long text arrive as one unwrapped message, by our own Enter", async (world) => {
  const pane = await world.agent();
  const before = await pane.agent();
  const text = `one\n\n\n\n  two; "2" 'é' 日本語 👩‍👩‍👧 ❤️\n${words(1200)}\n${"same\n".repeat(40)}end`;
  const cycle = await world.arm("send", pane, text);
  await pane.assertDelivered(cycle, text);
  await pane.assertUntouched(before);
  assert.equal((await world.cycle(cycle)).submitted_by, "selfcycle");
});

everywhere("text that the box would act on stays text", async (world) => {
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
    await pane.assertDelivered(await world.arm("send", pane, "--", text), text);
  }
  assert.ok(!fs.existsSync(`${world.project}/ran`));
});

everywhere("control characters never act as keys", async (world) => {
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

onBoth.always(
  "a dropped Enter is pressed again, and nothing is retyped",
  async (world) => {
    const pane = await world.agent();
    const enters = await dropEnters(world, 2);
    const cycle = await world.arm("send", pane, "insist");
    await pane.assertDelivered(cycle, "insist");
    assert.equal(await enters.calls(), 3);
    assert.equal((await world.cycle(cycle)).submitted_by, "selfcycle");
  },
  { daemon: false },
);

onBoth.fullOnly(
  "a person's rescue is told from our own Enter",
  async (world) => {
    const pane = await world.agent();
    await dropEnters(world, 99);
    const cycle = await world.arm("send", pane, "help me");
    await world.reaches(cycle, "needs_person", /Enter was dropped/);
    await pane.press("Enter");
    await pane.assertDelivered(cycle, "help me");
    const { submitted_by, reason } = await world.cycle(cycle);
    assert.equal(submitted_by, "person");
    assert.match(reason, /a person pressed Enter/);
  },
  { daemon: false },
);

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
  const pause = world.pauseAt("after-type");
  const cycle = await world.arm("send", pane, text);
  await pause.reached();
  signal(pid, "SIGSTOP");
  pause.release();
  await world.reaches(cycle, "needs_person", /suspended/);
  signal(pid, "SIGCONT");
  await pane.assertDelivered(cycle, text);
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

everywhere(
  "a short pane takes a short line, and is enlarged before a long text is typed",
  async (world) => {
    const pane = await world.agent({ size: [80, 11] });
    await pane.assertDelivered(await world.arm("send", pane, "one line"), "one line");
    const text = `a\nb\nc\n${words(150)}`;
    const cycle = await world.arm("send", pane, text);
    await world.reaches(cycle, "needs_person", /too short/);
    assert.equal(await pane.box(), "");
    await pane.resize(80, 12);
    await pane.assertDelivered(cycle, text);
  },
  { daemon: false },
);
