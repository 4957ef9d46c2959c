import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import fs from "node:fs";

import { app, Desktop } from "../rig/desktop.js";
import { find, kill, quote, until } from "../rig/system.js";
import { AGENT, FORM, row } from "../rig/window.js";
import { fullOnlyInCmux, inCmux } from "./scenario.js";

/** The app looks again by itself 15 s after each look. */
const SOONER_THAN_POLL_MS = 12_000;
const otherPane = (pane) => `[data-pane='${pane.name}']`;
const fromFinder = { env: { CMUX_SOCKET_CAPABILITY: undefined } };

fullOnlyInCmux(
  "surfaces stand beside tmux's panes, with their bindings, and can be focused or brought back",
  async (world) => {
    const agent = (name, options) => world.agent({ name, cwd: world.mkdir(`home/project/${name}`), ...options });
    const [stale, crashed] = [await agent("storefront"), await agent("billing")];
    const browser = await world.pane({ type: "browser", title: "Pull request", beside: stale.id });
    await agent("docs-site", { inTmux: true });
    const [before, other] = [await crashed.agent(), randomUUID()];
    await stale.do("set", { binding: { ...(await stale.binding()), checkpoint_id: other } });
    await kill(before.pid);
    await crashed.do("set", { binding: { ...(await crashed.binding()), source: "cli" } });

    const window = await Desktop.window(world);
    await window.shows(row("docs-site"), /docs-site\s+Idle/);
    await window.click("summary");
    await window.shows(otherPane(browser), /Pull request\s+browser/);
    await window.openAgent("storefront");
    await window.click("button", "Binding");
    await window.shows(AGENT, new RegExp(`Stale: it is to ${other}`));

    await window.openAgent("billing");
    await window.shows(AGENT, /did not come from the agent's own hook/);
    await window.click("button", "Go to pane");
    await until("the focus", async () => (await world.cmux.state()).focused === crashed.id);
    await window.more("Refresh with");
    await window.click(`${FORM} [name=trust]`);
    await window.submit();
    await world.reaches(await world.nthCycle(), "done");
    await crashed.assertRestarted(before);

    await kill((await crashed.agent()).pid);
    await window.shows(AGENT, /Lost/);
    await world.cli("restore", "--forget");
    await window.shows(AGENT, /Resumable/);
  },
);

inCmux("the app follows cmux's events, and shows a new surface", async (world) => {
  const window = await Desktop.window(world);
  await window.shows("main", /No agents yet/);
  await until("the subscription", async () => (await world.cmux.requests("events.stream")).length);
  // A poll could show this one. Either way the app has just looked, so its next poll is 15 s away.
  await world.pane({ cold: true });
  await window.shows("summary", /^1 pane/);
  const deadline = Date.now() + SOONER_THAN_POLL_MS;
  await world.pane({ cold: true });
  await window.shows("summary", /^2 panes/, { seconds: (deadline - Date.now()) / 1000 });
});

fullOnlyInCmux("an app from the desktop explains its refusal, and a launch from a pane lets it in", async (world) => {
  const pane = await world.agent({ flags: "--permission-mode manual" });
  const shell = await world.pane();
  const window = await Desktop.window(world, fromFinder.env);
  await window.shows("[role=alert]", /cmux is shutting Selfcycle out[^]*Socket Control Mode to Automation/);
  await window.shows(row("project"), /project\s+Idle/);
  await window.screenshot("cmux-refused");

  await shell.shell(quote(app));
  await shell.shows(/already running/);
  await until("the banner to go", async () => !(await window.text("[role=alert]")));
  await pane.say("{{bash:touch allowed}}");
  await pane.shows(/Do you want to proceed/);
  await window.click(`${row("project")} [data-control=act]`, "Refresh");
  const cycle = await world.nthCycle();
  await world.reaches(cycle, "needs_person");
  await pane.answer("Yes");
  await world.reaches(cycle, "done");
  // The app is running, so cmux is not asked to notify.
  assert.deepEqual((await world.cmux.state()).notifications, []);
});

fullOnlyInCmux(
  "the first screen says that cmux shuts the app out, and goes once the setting is changed",
  async (world) => {
    await world.pane({ name: "let-in", cold: true });
    const window = await Desktop.window(world, fromFinder.env);
    await window.shows("[role=alert]", /cmux is shutting Selfcycle out\s+In cmux, set Settings > Automation > Socket/);
    await window.shows("main", /No agent is in reach/);
    await window.screenshot("cmux-shut-out");
    await world.cmux.do("configure", { mode: "automation" });
    await window.shows("summary", /^1 pane with no agent/);
  },
);

inCmux("the app keeps a token across its own relaunch, and writes it nowhere", async (world) => {
  const shell = await world.pane();
  const admitted = async () => [...new Set((await world.cmux.requests("system.tree")).map(({ pid }) => pid))];
  assert.match((await world.cli("relaunch")).stdout, /^SELFCYCLE_ABORT the app is not running/);
  const { pid: first } = await (await Desktop.start(world, fromFinder.env)).launch({ args: ["--background"] });
  await shell.shell(quote(app));
  await until("the app to be let in", async () => (await admitted()).includes(first));

  assert.equal((await world.cli("relaunch", fromFinder)).code, 0);
  const second = await until("its successor", async () => (await admitted()).find((pid) => pid !== first));
  assert.deepEqual([await find(first), (await find(second)).command], [undefined, `${app} --relaunched`]);
  await kill(second, "SIGTERM");
  const files = fs.readdirSync(world.folder, { recursive: true }).map((name) => world.path(name));
  const holders = files.filter((file) => fs.lstatSync(file).isFile() && world.read(file).includes(world.cmux.token));
  assert.deepEqual(holders, []);
});
