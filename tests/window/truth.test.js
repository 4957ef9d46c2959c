// The window says what is so.

import assert from "node:assert/strict";

import { Desktop } from "../rig/desktop.js";
import { agents } from "../rig/fleet.js";
import { crash, killServer, restored } from "../rig/lost.js";
import { addServer, serverCode } from "../rig/mcp.js";
import { COMPACTION } from "../rig/model.js";
import { busy } from "../rig/queue.js";
import { pause, setUp } from "../rig/steering.js";
import { kill, run, signal, until } from "../rig/system.js";
import { AGENT, CYCLE, FORM, KEY, row, TOP_LINE, UNDER_WAY } from "../rig/window.js";
import { fullOnly } from "./scenario.js";

const ASKS = { flags: "--permission-mode manual" };
const LOG = "[aria-label=Log]";
const INSTALLATION = "[aria-label='This installation']";
/** The app looks again by itself 15 s after each look. */
const SOONER_THAN_POLL = { seconds: 10 };

fullOnly(
  "an outdated agent counts as such through a held refresh and its abort, and every open cycle shows",
  async (world) => {
    const pane = await world.agent();
    await world.cli("list");
    addServer(world, "late", serverCode("tool"));
    await pane.draft("x");
    const refresh = await world.arm("refresh", pane);
    await world.arm("send", pane, "second");
    const window = await Desktop.window(world);
    await window.shows(row("project"), /Refresh: waiting for the draft.*Send: [^]*Outdated/);
    await window.shows(TOP_LINE, /1 outdated/);
    await world.cli("abort", refresh);
    await window.shows(row("project"), /^(?![^]*Refresh:)[^]*Send: [^]*Outdated/);
    await window.shows(TOP_LINE, /1 outdated/);
  },
);

fullOnly("a paused agent that has crashed still has its checkpoint", async (world) => {
  const pane = await world.agent();
  await pause(world, pane);
  await crash(world, pane);
  const window = await Desktop.window(world);
  await window.openAgent("project");
  await window.shows("[aria-label=Timeline]", /Checkpoint\s+Active[^]*Do not repeat: The copy/);
});

fullOnly("an API error, a failed cycle and Ctrl-Z each show at once", async (world) => {
  const [erring, failing, stopped] = await agents(world, 3);
  const window = await Desktop.window(world);
  await erring.say("{{error:400}}");
  await window.shows(row("a0"), /API error[^]*scripted failure/, SOONER_THAN_POLL);
  await window.desktop.tray.shows(/a0 .* API error$/);
  world.model.rules = [[/Please pause/, "{{say:No.}}"]];
  await world.reaches(await world.arm("handoff", failing), "failed");
  await window.shows(row("a1"), /Hand-off failed: .*no note/);
  await stopped.press("C-z");
  await window.shows(row("a2"), /Suspended/, SOONER_THAN_POLL);
});

fullOnly(
  "the log is searched by all that it shows, has each agent once, and exports names on any config",
  async (world) => {
    world.exportAtLogin();
    const [pane] = await agents(world, 1);
    const { sessionId } = await pane.agent();
    await world.reaches(await world.arm("send", pane, `${"words ".repeat(200)}quince`), "done");
    await pane.draft("x");
    await world.reaches(await world.arm("refresh", pane, "--when=now"), "done");
    await killServer(world, [pane]);
    await restored(world);
    const { events } = await world.json("logs", "--limit", "1000");
    const own = events.filter(({ name }) => name === "a0");
    const window = await Desktop.window(world);
    await window.open("Log");
    await window.shows(LOG, /a0/);
    const options = "return [...document.querySelector('select').options].map(({ text }) => text)";
    assert.deepEqual(await window.evaluate(options), ["All agents", "a0"]);

    const time = new Date(own[0].at).toTimeString().slice(0, 8);
    for (const text of [sessionId, "warn", time, "quince", "waiting for"]) {
      await window.replace("[type=search]", "no such words");
      await window.shows("main", /No line matches/);
      await window.replace("[type=search]", text);
      await until(`a line for ${text}`, async () => (await window.text(LOG)).includes("a0"));
    }
    await window.replace("[type=search]", "no such words");
    await window.shows("main", /No line matches/);
    await window.click("button", "Export");
    await window.shows(".footer", /No line matches, so there is nothing to export/);

    await window.replace("[type=search]", "a0");
    await until("all of its lines", async () => parseInt(await window.text(".footer")) >= own.length);
    world.configure("not toml");
    await window.shows("[role=alert]", /has a mistake/);
    await window.click("button", "Export");
    const [, file] = await window.shows(".footer", /Saved to (\S+)\./);
    assert.match(world.read(file), /a0.*armed a send/);
  },
);

fullOnly("each click gets an answer, next to it", async (world) => {
  const pane = await world.agent();
  await pane.draft("x");
  await world.arm("send", pane, "held");
  const window = await Desktop.window(world);
  await window.openAgent("project");
  await window.click("button", "Proceed");
  await window.shows(".head", /still never types over a draft/);
  await window.click("button", "Go to pane");
  await window.shows(".head", /Its pane is now|no client|attach/i);

  await window.open("Settings");
  world.configure("not toml");
  await window.shows("[role=alert]", /has a mistake/);
  await window.click("button", "Relaunch");
  await window.shows(INSTALLATION, /does not relaunch until the config's mistake is mended/);
});

fullOnly(
  "a report and a refusal go once they are out of date, and the plugin's state follows the outside",
  async (world) => {
    await setUp(world);
    const window = await Desktop.window(world);
    await window.open("Settings");
    await window.click("button", "Check installation");
    await window.shows(`${INSTALLATION} pre`, /plugin/);
    assert.ok(await window.evaluate("return document.querySelector('pre').getBoundingClientRect().top < innerHeight"));
    await window.click("button", "Remove");
    await window.gone(`${INSTALLATION} pre`);
    await window.click("button", "Install");
    await window.shows("[aria-label=Plugin]", /Skills and hook\s+Installed/);
    await run(world.path("bin/claude"), ["plugin", "disable", "--all"], { env: world.env });
    await window.open("Log");
    await window.open("Settings");
    await window.shows("[aria-label=Plugin]", /Not installed/);

    world.configure("not toml");
    await window.shows("[role=alert]", /has a mistake/);
    await window.click("[name='notifications.done']");
    await window.click("button", "Save");
    await window.shows(".footer", /line 1/);
    world.configure("");
    await window.gone("[role=alert]");
    await window.gone(".footer [data-level=error]");
  },
);

fullOnly("a multiplexer that hangs is not taken for an empty one, and a shell offers no refresh", async (world) => {
  const shell = await world.pane();
  signal(shell.serverPid, "SIGSTOP");
  const window = await Desktop.window(world);
  await window.shows("body", /No agent is in reach[^]*out of reach/);
  signal(shell.serverPid, "SIGCONT");
  await window.click("summary", "1 pane with no agent");
  await window.shows("[data-pane]", /no agent .* in tmux\s+Go to pane$/);
});

fullOnly("a question leads the page, and the screen opens at it and scrolls by keyboard", async (world) => {
  const pane = await world.agent({ ...ASKS, size: [100, 90] });
  world.model.reply = Array.from({ length: 60 }, (_, line) => `line ${line}`).join("\n");
  await pane.converse("say much");
  await pane.say("{{bash:touch asked}}");
  const window = await Desktop.window(world);
  await window.openAgent("project");
  await window.shows("[aria-label=Lead]", /It asks\s+Bash command: touch asked/i);
  await window.shows(".screen", /Do you want to proceed/);
  const fromEnd = () =>
    window.evaluate(
      "const it = document.querySelector('.screen'); return it.scrollHeight - it.scrollTop - it.clientHeight",
    );
  await until("the screen's end", async () => (await fromEnd()) < 2);
  await until("the focus", async () => (await window.focused()) === "Screen" || void (await window.press(KEY.tab)));
  await window.press(KEY.up);
  await until("a scroll", async () => (await fromEnd()) > 2);
});

fullOnly("at 640 px the focus outlasts an action and a form, and a refusal stays with its agent", async (world) => {
  await agents(world, 2);
  const window = await Desktop.window(world);
  await window.resize(640, 700);
  await window.openAgent("a0");
  await window.more("Compact");
  await window.shows(FORM, /Compact a0/);
  await window.press(KEY.escape);
  await until("the focus", async () => (await window.focused()).startsWith("More"));

  world.script("claude", "exit 1");
  await window.click(`${AGENT} button`, "Refresh");
  await window.shows(".head", /a0[^]*Nothing was touched/);
  assert.equal(await window.focused(), "Refresh");
  assert.deepEqual(await window.violations(), []);
  await window.openAgent("a1");
  assert.doesNotMatch(await window.text("body"), /Nothing was touched/);
});

fullOnly("two agents of one folder are told apart, and a newcomer to a pane has no history", async (world) => {
  const [first] = [await world.agent(), await world.agent()];
  await world.reaches(await world.arm("send", first, "the old proof"), "done");
  const window = await Desktop.window(world);
  await window.shows("[aria-label=Agents]", /^project\s[^]*project-2\s/);
  await window.click("[aria-label='Select all']");
  await window.click("button", "Park…");
  await window.shows("[aria-label='Dry run']", /project\s[^]*project-2/);
  await window.click("button", "Cancel");
  await window.open("Report");
  await window.shows("[aria-label=Report]", /project\s[^]*project-2/);

  await first.say("/exit");
  await first.shell("claude");
  await first.ready();
  await first.converse("hello again");
  await window.openAgent((await world.listed(first)).name);
  await window.shows("[aria-label=Timeline]", /will show here/);
});

fullOnly("an abort says what goes on all the same", async (world) => {
  const pane = await world.agent();
  world.model.rules = [[new RegExp(COMPACTION), "{{hold:compaction}}"]];
  const cycle = await world.arm("compact", pane, "afterwards");
  await until("the compaction", () => world.model.asked(COMPACTION).length);
  const window = await Desktop.window(world);
  await window.openAgent("project");
  await window.click(`${UNDER_WAY} button`, "Abort");
  await window.shows(".head", /compaction/);
  world.model.release("compaction");
  await world.reaches(cycle, "aborted");
  await window.shows(CYCLE, /not sent/);

  await world.cli("sweep", "{{hold:answer}}");
  await until("the prompt", () => world.model.asked("{{hold:answer}}").length);
  await window.open("Agents");
  await window.click(`${TOP_LINE} button`, "Abort");
  await window.shows(TOP_LINE, /too late|committed/i);
});

fullOnly("a row keeps the keyboard's focus when its rank changes", async (world) => {
  const panes = await agents(world, 3, ASKS);
  const window = await Desktop.window(world);
  await window.shows(row("a2"), /Idle/);
  await window.pointAt("h1");
  await window.keys("/");
  for (const key of Array(3).fill(KEY.down)) await window.press(key);
  await panes[2].say("{{bash:touch asked}}");
  await window.shows("[data-agent]", /^a2\s+Needs you/);
  assert.match(await window.focused(), /^a2/);
  await panes[2].answer("Yes");
  await window.shows("[data-agent]:last-child", /^a2/);
  assert.match(await window.focused(), /^a2/);
});

fullOnly("a sweep's wait shows in its row, and an agent that a restore must refuse counts as failed", async (world) => {
  world.exportAtLogin();
  const [working, gone, movedAway] = await agents(world, 3);
  await busy(working, "turn");
  await world.cli("sweep", "-p", "a0");
  const window = await Desktop.window(world);
  await window.shows(row("a0"), /Refresh: waiting for the agent's turn/);
  for (const pane of [gone, movedAway]) await kill((await pane.agent()).pid);
  world.remove("home/project/a2");
  await window.click("button", "2 lost");
  await window.shows("[aria-label='Dry run']", /a2\s+Refused/);
  await window.submit();
  await window.gone(FORM);
  await window.open("Report");
  await window.shows("[aria-label=Sweep]", /Restore sweep\s+Failed[^]*1 of 2 done/);
});
