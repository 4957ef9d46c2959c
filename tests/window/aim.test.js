// An action goes to the agent that the person was looking at, or to none, and nothing that was typed is lost.

import assert from "node:assert/strict";

import { Desktop } from "../rig/desktop.js";
import { agents, processesOf } from "../rig/fleet.js";
import { crash, lost } from "../rig/lost.js";
import { busy } from "../rig/queue.js";
import { kill, until } from "../rig/system.js";
import { AGENT, CYCLE, FORM, KEY, QUESTION, row, TOP_LINE, UNDER_WAY } from "../rig/window.js";
import { fullOnly, scenario } from "./scenario.js";

const ASKS = { flags: "--permission-mode manual" };
const cyclesOf = async (world) => (await world.json("status")).cycles;

async function oneAgent(world) {
  const pane = await world.agent();
  const window = await Desktop.window(world);
  await window.openAgent("project");
  return { pane, window };
}

async function replaceAgent(pane) {
  await kill((await pane.agent()).pid, "SIGTERM");
  await pane.shell("claude --permission-mode manual");
  return pane.ready();
}

scenario("a row stays under the pointer when another agent comes to need a person", async (world) => {
  const [first, second] = await agents(world, 2, ASKS);
  const window = await Desktop.window(world);
  await window.pointAt(`${row("a0")} [data-control=act]`);
  await second.say("{{bash:touch asked}}");
  await window.shows(row("a1"), /Needs you[^]*touch asked/);
  await window.clickInPlace();
  assert.equal((await world.cycle(await world.nthCycle())).pane, first.name);
  await window.pointAt("h1");
  await window.shows("[data-agent]", /^a1/);
});

fullOnly("Abort stays with its cycle as other cycles come and go", async (world) => {
  const { pane, window } = await oneAgent(world);
  await pane.draft("x");
  const [first, second] = [await world.arm("refresh", pane), await world.arm("compact", pane)];
  await window.shows(UNDER_WAY, /Compact/);
  await window.pointAt(`[data-cycle='${second}'] button`, "Abort");
  const third = await world.arm("send", pane, "later");
  await world.cli("abort", first);
  await window.shows(UNDER_WAY, /Refresh\s+Aborted[^]*Send/);
  await window.clickInPlace();
  await world.reaches(second, "aborted");
  assert.equal((await world.cycle(third)).state, "holding");
});

fullOnly("a prompt for an agent that has gone stays on its page, and reaches no other agent", async (world) => {
  const { pane, window } = await oneAgent(world);
  await window.type("textarea", "for the old one");
  await pane.say("/exit");
  await pane.shell("claude --permission-mode manual");
  await pane.ready();
  await window.shows(AGENT, /Gone[^]*This agent has ended/);
  assert.equal(await window.value("textarea"), "for the old one");

  await window.open("Agents");
  await window.shows("[data-agent]", /Idle/);
  await window.click("[data-control=act]");
  assert.equal((await world.reaches(await world.nthCycle(), "done")).prompt, null);
  const pid = await window.desktop.onlyApp();
  await world.cli("relaunch");
  await window.desktop.successor(pid);
});

fullOnly("an unsent prompt outlasts Quit", async (world) => {
  const { window } = await oneAgent(world);
  await window.type("textarea", "half a thought");
  const pid = await window.desktop.onlyApp();
  await window.close();
  await kill(pid, "SIGTERM");
  await window.desktop.launch();
  const reopened = await window.desktop.window();
  await reopened.openAgent("project");
  assert.equal(await reopened.value("textarea"), "half a thought");
});

fullOnly("a selection outlasts a visit to another page, and Tab and actions reach no hidden row", async (world) => {
  await agents(world, 3);
  const window = await Desktop.window(world);
  await window.shows(row("a2"), /Idle/);
  await window.click("[aria-label='Select all']");
  await window.click(`${row("a1")} input`);
  await window.open("Log");
  await window.open("Agents");
  await window.shows(TOP_LINE, /^2 selected/);

  await window.type("[type=search]", "project/a2");
  await window.shows(TOP_LINE, /^1 selected/);
  await window.press(KEY.tab);
  assert.equal(await window.focused(), "Select a2");
});

fullOnly("a restart with no prompt says that the agent will be told to carry on", async (world) => {
  const { pane, window } = await oneAgent(world);
  await busy(pane, "turn");
  await window.more("Refresh with");
  await window.submit({ when: "now" });
  await window.shows(QUESTION, /ends the agent's turn\. An agent whose work is cut off is then told to carry on/);
  await window.click(`${QUESTION} button`, "Restart");
  await world.reaches(await world.nthCycle(), "done");
  assert.equal(world.model.asked("carry on with the task").length, 1);
});

fullOnly("Ctrl-Enter does what its own box is for, and restarts nothing", async (world) => {
  const { pane, window } = await oneAgent(world);
  const before = await pane.agent();
  await window.type("textarea", "just words");
  await window.press(KEY.control, KEY.enter);
  await pane.assertDelivered(await world.nthCycle(), "just words");
  await window.more("Compact");
  await window.type(`${FORM} textarea`, "afterwards");
  await window.press(KEY.control, KEY.enter);
  assert.equal((await world.reaches(await world.nthCycle(2), "done")).mode, "compact");
  await pane.assertUntouched(before);
});

fullOnly("Forget asks first, and names the one of two agents of a folder", async (world) => {
  const panes = [await world.agent(), await world.agent()];
  const [first, second] = [await crash(world, panes[0]), await crash(world, panes[1])];
  const window = await Desktop.window(world);
  await window.openAgent("project-2");
  await window.more("Forget");
  await window.shows(QUESTION, new RegExp(`Forget project-2\\?[^]*${second.sessionId}`));
  assert.equal((await lost(world)).length, 2);
  await window.click(`${QUESTION} button`, "Forget");
  await window.shows(AGENT, /Forgotten/);
  assert.deepEqual(
    (await lost(world)).map(({ binding }) => binding.session_id),
    [first.sessionId],
  );
});

fullOnly("a yes acts on nobody once the agent is replaced, and is asked again once there is a draft", async (world) => {
  const { pane, window } = await oneAgent(world);
  await window.more("Refresh with");
  await window.submit({ when: "now" });
  await window.shows(QUESTION, /Restart project/);
  const newcomer = await replaceAgent(pane);
  await window.click(`${QUESTION} button`, "Restart");
  await window.shows(`${FORM} .answer`, /Nothing was touched: .* no longer has the agent that was meant/);
  assert.deepEqual(await cyclesOf(world), []);
  await window.click("button", "Cancel");

  await busy(pane, "turn");
  const cycle = await world.arm("refresh", pane);
  await window.openAgent((await world.cycle(cycle)).name);
  await window.click("button", "Proceed");
  await window.shows(QUESTION, /ends the agent's turn\./);
  await pane.draft("half a thought");
  await until("the draft to be seen", async () => (await world.cycle(cycle)).would_end.length === 2);
  await window.click("button", "Restart now");
  await window.shows(QUESTION, /the draft/);
  await pane.assertUntouched(newcomer);
});

fullOnly("when a pane closes, its page keeps the prompt, and a click pauses no other agent", async (world) => {
  const [closing] = await agents(world, 2);
  const window = await Desktop.window(world);
  await window.openAgent("a0");
  await window.type("textarea", "mine");
  await window.click("button", "More");
  await window.pointAt("[role=menuitem]", "Pause");
  await closing.close();
  await window.shows(AGENT, /Gone/);
  await window.clickInPlace();
  await window.gone("[role=menu]");
  assert.deepEqual([await cyclesOf(world), await window.value("textarea")], [[], "mine"]);
});

fullOnly("a choice that was left in a form reaches neither a plain refresh nor a restore", async (world) => {
  world.exportAtLogin();
  const { pane, window } = await oneAgent(world);
  await window.more("Refresh with");
  await window.choose(`${FORM} [name=when]`, "pause");
  await window.click("button", "Cancel");
  await crash(world, pane);
  await window.shows(".head", /Lost/);
  await window.click(`${AGENT} button`, "Restore");
  await world.reaches(await world.nthCycle(), "done");
  await window.shows("[aria-label=Timeline]", /Restore\s+Done/);
});

fullOnly("a prompt for one job on several agents goes with no other job", async (world) => {
  const panes = await agents(world, 2);
  for (const pane of panes) await pane.say("{{error:400}}");
  const window = await Desktop.window(world);
  await window.shows(TOP_LINE, /2 on an error/);
  await window.click("[aria-label='Select all']");
  await window.click("button", "Refresh…");
  await window.type(`${FORM} textarea`, "you have been restarted");
  await window.click("button", "Cancel");
  await window.click("button", "Continue…");
  await window.submit();
  await window.shows(TOP_LINE, /2 of 2 done/);
  assert.deepEqual(world.model.asked("you have been restarted"), []);

  await window.click("[aria-label='Select all']");
  await window.click("button", "Refresh…");
  await until("the prompt", async () => (await window.value(`${FORM} textarea`)) === "you have been restarted");
});

fullOnly("an aborted cycle is tried again with its exact prompt, and a focus and a prompt are kept", async (world) => {
  const [pane] = await agents(world, 2);
  const [before] = await processesOf([pane]);
  const window = await Desktop.window(world);
  const prompt = `use ghp_${"a1".repeat(18)}`;
  await window.openAgent("a0");
  await pane.draft("x");
  await window.more("Refresh with");
  await window.submit({ prompt });
  await window.click(`${UNDER_WAY} button`, "Abort");
  await pane.press("BSpace");
  await window.click(`${CYCLE} button`, "Try again");
  await window.submit();
  await pane.assertDelivered(await world.nthCycle(2), prompt);
  await pane.assertRestarted(before);

  await window.more("Compact");
  await window.type("[name=focus]", "the refunds");
  await window.press(KEY.escape);
  await window.gone(FORM);
  await window.type("textarea", "for later");
  await window.more("Pause");
  await world.reaches(await world.nthCycle(3), "done");
  await window.openAgent("a1");
  await window.openAgent("a0");
  assert.equal(await window.value("textarea"), "for later");
  await window.more("Compact");
  await until("the focus", async () => (await window.value("[name=focus]")) === "the refunds");
});
