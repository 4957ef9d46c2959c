// One agent's jobs, from its row and its page.

import assert from "node:assert/strict";

import { Desktop } from "../rig/desktop.js";
import { agents, processesOf } from "../rig/fleet.js";
import { addServer, BROKEN_CODE, serverCode } from "../rig/mcp.js";
import { alerts, keepAlerts } from "../rig/night.js";
import { busy } from "../rig/queue.js";
import { pausesWith } from "../rig/steering.js";
import { until } from "../rig/system.js";
import { AGENT, CYCLE, FORM, KEY, QUESTION, row } from "../rig/window.js";
import { API_KEY } from "../rig/world.js";
import { fullOnly, scenario } from "./scenario.js";

scenario("an agent appears by itself, is refreshed with a prompt, and its page has the proof", async (world) => {
  const window = await Desktop.window(world);
  await window.shows("main", /No agents yet[^]*Run claude[^]*Install the plugin/);
  await window.screenshot("empty");

  const pane = await world.agent();
  const before = await pane.agent();
  await window.shows(row("project"), /project\s+Idle[^]*Understood\./);
  assert.deepEqual(await window.violations(), []);
  await window.openAgent("project");
  await window.click("button", "Binding");
  await window.shows("[aria-label=Binding]", new RegExp(`${before.sessionId}[^]*~/project[^]*--resume`));

  const text = `<b>bold</b> & "quoted" {{say:<i>Right</i> away.}}`;
  await window.type("textarea", text);
  await window.more("Refresh with");
  await window.shows("[aria-label='Dry run']", /Waits for/);
  assert.deepEqual(await window.violations(), []);
  await window.submit();
  const cycle = await world.nthCycle();
  await pane.assertDelivered(cycle, text);
  await pane.assertRestarted(before);
  await window.shows("[aria-label=Proof]", /reply\s+<i>Right<\/i> away\.$/i);
  assert.equal(await window.text("[aria-label=Proof] p"), `[selfcycle ${cycle}] ${text}`);
  await window.shows("[aria-label=Comparison]", /The same agent, in (\d) of \1/);
  await window.shows("[aria-label=Lead]", /<i>Right<\/i> away\.$/);
  assert.equal(await window.value("textarea"), "");
  assert.deepEqual(await window.violations(), []);
});

fullOnly("each job can be done by keyboard alone", async (world) => {
  world.exportAtLogin();
  pausesWith(world);
  const panes = await agents(world, 2);
  const window = await Desktop.window(world);
  let count = 0;
  const done = async (...modes) => {
    for (const mode of modes) assert.equal((await world.reaches(await world.nthCycle(++count), "done")).mode, mode);
    await window.gone(FORM);
  };
  const tabTo = (label) =>
    until(label, async () => (await window.focused()).startsWith(label) || void (await window.press(KEY.tab)));
  const find = async (words) => {
    await window.press(KEY.control, "k");
    await window.shows(FORM, /a0/);
    await window.keys(words);
    await window.press(KEY.enter);
  };

  await window.shows(row("a1"), /Idle/);
  await window.keys("/");
  await window.press(KEY.down);
  await window.press(KEY.down);
  await tabTo("Refresh a1");
  await window.press(KEY.enter);
  await done("refresh");

  for (const [verb, mode, status] of [
    ["Compact", "compact", /Idle/],
    ["Hand off", "handoff", /Idle/],
    ["Undo the hand-off of", "handoff", /Paused/],
    ["Resume", "resume", /Idle/],
    ["Park", "park", /Parked/],
    ["Restore", "refresh", /Idle/],
  ]) {
    await find(`${verb} a0`);
    await window.shows(FORM, new RegExp(`^${verb} a0[^]*Dry run`, "i"));
    await window.press(KEY.control, KEY.enter);
    await done(mode);
    await window.shows(row("a0"), status);
  }

  await find("a0");
  await window.shows(`${AGENT} h2`, /a0/);
  await tabTo("Prompt for a0");
  await window.keys("by keys");
  await window.press(KEY.control, KEY.enter);
  await done("send");
  assert.equal((await panes[0].prompts("by keys")).length, 1);

  await window.press(KEY.escape);
  await until("the focus on its row", async () => (await window.focused()).startsWith("a0"));
  await tabTo("Select all");
  await window.press(KEY.space);
  await tabTo("Pause…");
  await window.press(KEY.enter);
  await window.shows(FORM, /Pause 2 agents/);
  await window.press(KEY.control, KEY.enter);
  await done("pause", "pause");
});

fullOnly("a refresh takes a model, and a check and flags that the config names", async (world) => {
  world.configure(`${keepAlerts(world, 3600)}[checks]\ntests = "touch checked"\n[flags]\nloud = ["--verbose"]`);
  const pane = await world.agent();
  const window = await Desktop.window(world);
  await window.openAgent("project");
  await window.more("Refresh with");
  await window.choose(`${FORM} [name='flags.loud']`, "add");
  await window.shows("[aria-label='Dry run']", /Changes\s+.*--verbose/);
  assert.doesNotMatch(await window.evaluate("return document.body.innerHTML"), /touch checked/);
  await window.submit({ check: "tests", model: "sonnet" });
  await world.reaches(await world.nthCycle(), "done");
  assert.ok(world.exists("home/project/checked"));
  assert.match(await pane.commandLine(), /(?=.*--verbose)(?=.*--model sonnet)/);

  await window.more("Run a slash command");
  await window.submit({ prompt: "/reload-plugins" });
  await world.reaches(await world.nthCycle(2), "done");
  await window.open("Settings");
  await window.click("button", "Send a trial alert");
  await window.shows("[aria-label='This installation']", /your command took a trial alert/);
  assert.equal(alerts(world)[0].kind, "trial");
  await window.open("Report");
  await window.shows("[aria-label=Report]", /project[^]*Refresh: done/);
});

fullOnly("prompts are queued, timed, moved and cancelled, and a cancelled prompt returns to the box", async (world) => {
  const pane = await world.agent();
  await busy(pane, "turn");
  const window = await Desktop.window(world);
  await window.openAgent("project");
  for (const [prompt, time] of [["one"], ["two"], ["later", "2h"]]) {
    await window.type("textarea", prompt);
    if (time) await window.type("[name=time]", time);
    await window.click("button", "Queue");
    await window.shows("[aria-label=Queue]", new RegExp(prompt));
  }
  await window.click("[aria-label=Queue] li:nth-child(3) button", "Cancel");
  await until("the prompt", async () => (await window.value("textarea")) === "later");
  await window.click("[aria-label=Queue] li:nth-child(2) button", "Move up");
  await window.shows("[aria-label=Queue]", /Moved up/);
  world.model.release("turn");
  await until("both prompts", async () => (await pane.prompts("[selfcycle")).length === 2);
  assert.deepEqual(
    (await pane.prompts("[selfcycle")).map(({ text }) => text.match(/\] (\w+)/)[1]),
    ["two", "one"],
  );
});

fullOnly("a refresh that would lose something asks, and its proof shows the accepted loss", async (world) => {
  const pane = await world.agent({ flags: `--mcp-config <(echo '{"mcpServers":{}}')` });
  const window = await Desktop.window(world);
  await window.openAgent("project");
  await window.shows(AGENT, /came through that pipe/);
  await window.click(`${AGENT} button`, "Refresh");
  await window.shows(QUESTION, /project would not come back the same/);
  await window.click("button", "Accept the loss");
  await world.reaches(await world.nthCycle(), "done");
  await window.shows("[aria-label=Comparison]", /Flags\s+Loss accepted/);
  assert.doesNotMatch(await pane.commandLine(), /mcp-config/);
});

for (const inDaemon of [false, true])
  fullOnly(`a screen is live, in colour, and text with no secret${inDaemon ? " [cmux daemon]" : ""}`, async (world) => {
    if (inDaemon) await world.startDaemon();
    const pane = await world.agent();
    const window = await Desktop.window(world);
    await window.openAgent("project");
    await pane.draft(`<img src=x> ${API_KEY}`);
    await window.shows(".screen", /<img src=x> \[redacted\]/);
    await pane.press("C-u");
    await pane.converse(`{{say:I found ghp_${"a1".repeat(18)}}}`);
    await window.shows("[aria-label=Lead]", /I found \[redacted\]/);
    assert.doesNotMatch(await window.text("main"), /made-up|a1a1/);
    const colours =
      'return new Set([...document.querySelectorAll(".screen span")].map(({ style }) => style.color)).size';
    assert.ok((await window.evaluate(colours)) > 2);
  });

fullOnly("a failed server shows with its error, and a parked agent wakes with a click", async (world) => {
  world.exportAtLogin();
  const pane = await world.agent();
  addServer(world, "billing", serverCode("tool"));
  addServer(world, "notes", BROKEN_CODE);
  await world.reaches(await world.arm("refresh", pane, "--model", "opus"), "failed");
  await world.cli("wait", "-p", "project");
  const window = await Desktop.window(world);
  await window.shows(row("project"), /MCP server notes failed/);
  await window.openAgent("project");
  await window.shows("[aria-label=Lead]", /notes failed: .*the schema is missing/);
  // The newest entry unfolds as it loads, and moves those below it.
  await window.shows(CYCLE, /could not load these MCP servers[^]*Understood/);
  await window.click("[data-entry] button", "Refresh");
  await window.shows(CYCLE, /billing\s+Connected\s+notes\s+Failed\s+.*the schema is missing/);

  const [before] = await processesOf([pane]);
  await window.more("Park");
  await window.shows(".head", /Parked/);
  await window.click(`${AGENT} button`, "Wake");
  await world.reaches(await world.nthCycle(3), "done");
  await pane.assertRestarted(before);
  await world.cli("wait", "-p", "project");
  await world.reaches(await world.arm("park", pane), "done");
  await world.tmux([], "kill-server");
  await window.gone(".screen");
  await window.click(`${AGENT} button`, "Wake");
  await window.shows(".head", /project\s+Idle/);
});
