import assert from "node:assert/strict";

import { Desktop } from "../rig/desktop.js";
import { addServer, BROKEN_CODE, serverCode } from "../rig/mcp.js";
import { populate } from "../rig/sample.js";
import { kill, until } from "../rig/system.js";
import { KEY } from "../rig/window.js";
import { API_KEY } from "../rig/world.js";
import { fullOnly, scenario } from "./scenario.js";

const PANE = "[aria-label=Pane]";
const CYCLE = "[aria-label=Cycle]";
const row = (pane) => `[data-pane='${pane.name}']`;

scenario("an agent appears by itself, and a click refreshes it and shows the proof", async (world) => {
  const window = await Desktop.window(world);
  await window.shows("main", /No panes yet[^]*Run claude/);
  await window.screenshot("empty");
  const pane = await world.agent();
  const before = await pane.agent();
  await window.shows(row(pane), new RegExp(`project\\s+Idle[^]*${before.version} · 105 tokens`));
  await window.shows(PANE, new RegExp(`${before.sessionId}[^]*~/project[^]*--resume`));

  const text = `<b>bold</b> & "quoted" {{say:<i>Right</i> away.}}`;
  await window.type("textarea", text);
  await window.click(`${PANE} button`, "Refresh");
  const cycle = await world.nthCycle();
  await pane.assertDelivered(cycle, text);
  const restarted = await pane.assertRestarted(before);
  await window.shows("[aria-label=Proof]", /reply\s+<i>Right<\/i> away\.$/i);
  assert.equal(await window.text("[aria-label=Proof] p"), `[selfcycle ${cycle}] ${text}`);
  await window.shows("[aria-label=Comparison]", new RegExp(`History\\s+Same\\s+conversation ${before.sessionId}`));
  await window.shows("[aria-label=Steps]", /Restarting the agent\s+[\d.]+ m?s[^]*Done/);
  assert.equal(await window.value("textarea"), "");

  await window.click(`${row(pane)} button`, "Refresh");
  await world.reaches(await world.nthCycle(2), "done");
  await pane.assertRestarted(restarted);
  assert.equal(world.model.requests.length, 2);

  await window.type("textarea", "typed in");
  await window.click("button", "Send");
  await pane.assertDelivered(await world.nthCycle(3), "typed in");
  await window.click("button", "History");
  await window.shows("[aria-label=History]", /^Send project\s+Done[^]*Refresh project[^]*Refresh project/);
  await window.click(`[data-cycle='${cycle}'] button`);
  await window.shows(CYCLE, /Right<\/i> away/);
});

fullOnly("a hold says what it waits for, and can be aborted at once or hurried after a question", async (world) => {
  const { drafting, working } = await populate(world);
  const untouched = await drafting.agent();
  const window = await Desktop.window(world);
  const held = await world.arm("refresh", drafting, "never sent");
  await window.shows(row(drafting), /Refresh: waiting for the draft/);
  await window.click(`${row(drafting)} .row`);
  await window.shows(PANE, /A refresh is under way/);
  await window.click("button", "Abort");
  await world.reaches(held, "aborted");
  await window.shows(CYCLE, /Aborted; nothing was touched/);
  await drafting.assertUntouched(untouched);
  await drafting.assertNotDelivered(held);

  const hurried = await world.arm("refresh", working, "sooner");
  await window.open("Cycles");
  await window.shows(CYCLE, /docs-site[^]*turn to end/);
  await window.click("button", "Proceed");
  await window.shows("dialog", /Restart docs-site now\?[^]*ends the agent's turn/);
  await window.press(KEY.escape);
  await until("the question to go", async () => !(await window.text("dialog")));
  assert.ok((await world.cycle(hurried)).can_proceed);
  await window.click("button", "Proceed");
  await window.click("button", "Restart now");
  await working.assertDelivered(hurried, "sooner", { note: /interrupted/ });
});

fullOnly("a refresh that would lose something asks, and its proof shows the accepted loss", async (world) => {
  const pane = await world.agent({ flags: `--mcp-config <(echo '{"mcpServers":{}}')` });
  const window = await Desktop.window(world);
  await window.shows(PANE, /that was a pipe/);
  await window.click(`${PANE} button`, "Refresh");
  await window.shows("dialog", /project would not come back the same/);
  await window.screenshot("loss-question");
  await window.click("button", "Accept the loss");
  await world.reaches(await world.nthCycle(), "done");
  await window.shows("[aria-label=Comparison]", /Flags\s+Loss accepted/);
  await window.screenshot("loss-accepted");
  assert.doesNotMatch(await pane.commandLine(), /mcp-config/);
});

fullOnly("a click that was meant for an agent that has since been replaced acts on nobody", async (world) => {
  const pane = await world.agent();
  const window = await Desktop.window(world);
  await window.choose("[aria-label='When to refresh']", "now");
  await window.click(`${PANE} button`, "Refresh");
  // The open question keeps the click stale for as long as the test needs.
  await window.shows("dialog", /Restart project/);
  await kill((await pane.agent()).pid, "SIGTERM");
  await pane.shell("claude --permission-mode manual");
  await pane.ready();
  const newcomer = await pane.agent();

  await window.click("dialog button", "Restart");
  await window.shows("[role=alert]", /project: Nothing was touched: .* no longer has the agent that was meant/);
  assert.deepEqual((await world.json("status")).cycles, []);
  await pane.assertUntouched(newcomer);
});

fullOnly("a pane's title and screen are text with no secrets, and a click goes to the pane", async (world) => {
  const { idle, shell } = await populate(world);
  await shell.shell(`echo '<img src=x>' $ANTHROPIC_API_KEY`);
  await shell.shows(new RegExp(API_KEY));
  await shell.tmux("select-pane", "-T", "<u>title</u>");
  await idle.tmux("select-window");
  const window = await Desktop.window(world);
  await window.shows(row(shell), /<u>title<\/u>\s+No agent/);
  await window.click(`${row(shell)} .row`);
  await window.shows(PANE, /No agent is running/);
  await window.click("button", "Screen");
  await window.shows("[aria-label=Screen]", /^<img src=x> \S+$/m);
  assert.ok(!(await window.text("main")).includes(API_KEY.slice(7)));
  await window.click("button", "Go to pane");
  await until("its window to be shown", async () => (await shell.format("window_active")) === "1");
});

scenario("the web view can run no program, and load nothing from outside", async (world) => {
  const window = await Desktop.window(world);
  const outcome = (promise) => window.evaluateAsync(`${promise}.then(() => "allowed", String).then(arguments[0])`);
  const invoke = (command) => outcome(`__TAURI_INTERNALS__.invoke("${command}", { program: "true", args: [] })`);
  assert.equal(
    await outcome(`__TAURI_INTERNALS__.invoke("app", { request: { call: "status", params: {} } })`),
    "allowed",
  );
  for (const command of ["shell|execute", "shell|spawn", "shell|open", "notification|notify"]) {
    assert.match(await invoke(`plugin:${command}`), /not allowed/);
  }
  assert.match(await outcome(`fetch("${world.model.url}", { mode: "no-cors" })`), /TypeError/);
});

scenario("the web view cannot give a refresh a command to run as its check", async (world) => {
  const pane = await world.agent();
  const [before, window] = [await pane.agent(), await Desktop.window(world)];
  const file = world.path("check-ran");
  const plain = { mode: "refresh", pane: pane.name, agent: null, prompt: "go on", when: "safe", focus: null };
  const request = { ...plain, trust_binding: false, checkpoint: false, accepted_losses: [] };
  const check = `touch ${file}`;
  const send = (call, params) =>
    window.evaluateAsync(
      `const [request, reply] = arguments;
      __TAURI_INTERNALS__.invoke("engine", { request }).then(reply, reply)`,
      { call, params },
    );
  assert.match(await send("arm", { request: { ...request, check } }), /unknown field `check`/);
  assert.match(await send("arm", { request, check }), /unknown field `check`/);
  assert.match(await send("arm_with_check", { request, check, will_wait: false }), /unknown variant/);
  assert.deepEqual((await world.json("status")).cycles, []);

  // The same request without the check is accepted, so the check was the only reason.
  const armed = await send("arm", { request });
  assert.ok(armed.cycle, JSON.stringify(armed));
  await pane.assertDelivered(armed.cycle, "go on");
  await pane.assertRestarted(before);
  assert.ok(!world.exists(file), "the web view ran a shell command");
});

fullOnly("a failed server shows with its error, and a parked agent wakes with a click", async (world) => {
  world.exportAtLogin();
  const pane = await world.agent();
  addServer(world, "billing", serverCode("tool"));
  addServer(world, "notes", BROKEN_CODE);
  const cycle = await world.arm("refresh", pane, "--model", "opus");
  await world.reaches(cycle, "failed");
  await world.cli("wait", "-p", "project");
  const window = await Desktop.window(world);
  await window.shows(row(pane), /MCP server notes failed/);
  await window.shows(PANE, /notes failed: .*the schema is missing/);
  await window.screenshot("failed-server");
  await window.open("Cycles");
  await window.click(`[data-cycle='${cycle}'] button`);
  await window.shows("[aria-label=Loaded]", /billing\s+Connected\s+notes\s+Failed\s+.*the schema is missing/);
  await window.screenshot("loaded");

  const before = await pane.agent();
  await world.reaches(await world.arm("park", pane), "done");
  await window.open("Panes");
  await window.shows(row(pane), /Parked/);
  await window.screenshot("parked");
  await window.click(`${row(pane)} button`, "Wake");
  await pane.assertRestarted(before);
  await world.cli("wait", "-p", "project");

  await world.reaches(await world.arm("park", pane), "done");
  await world.tmux([], "kill-server");
  await window.shows(".banner", /Parked, with no pane: project/);
  await window.screenshot("parked-without-pane");
  await window.click("button", "Wake in new panes");
  await window.shows("main", /project\s+Idle/);
});
