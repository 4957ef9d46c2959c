import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import fs from "node:fs";

import { find, kill, quote, until } from "../rig/system.js";
import { app, Window } from "../rig/window.js";
import { inCmux } from "../rig/world.js";

const PANE = "[aria-label=Pane]";
const row = (pane) => `[data-pane='${pane.name}']`;
const fromFinder = { env: { CMUX_SOCKET_CAPABILITY: undefined } };

const newestCycle = (world) => until("a cycle", async () => (await world.json("status")).cycles[0]?.id);

inCmux("surfaces stand beside tmux's panes, with their bindings, and can be focused or brought back", async (world) => {
  const agent = (name, options) => world.agent({ name, cwd: world.mkdir(`home/project/${name}`), ...options });
  const [stale, crashed] = [await agent("storefront"), await agent("billing")];
  const browser = await world.pane({ type: "browser", title: "Pull request", beside: stale.id });
  const inTmux = await agent("docs-site", { inTmux: true });
  const [before, other] = [await crashed.agent(), randomUUID()];
  await stale.do("set", { binding: { ...(await stale.binding()), checkpoint_id: other } });
  await kill(before.pid);
  await crashed.do("set", { binding: { ...(await crashed.binding()), source: "cli" } });

  await Window.during(world, async (window) => {
    await window.shows(row(inTmux), /docs-site\s+Idle/);
    await window.shows(row(browser), /Pull request\s+Browser/);
    await window.shows(PANE, new RegExp(`Stale: it is to ${other}`));
    await window.screenshot("cmux-stale");

    await window.click(`${row(crashed)} .row`);
    await window.shows(PANE, /did not come from the agent's own hook/);
    await window.screenshot("cmux-untrusted");
    await window.click("button", "Go to pane");
    await until("the focus", async () => (await world.cmux.state()).focused === crashed.id);
    await window.click("button", "Trust it and refresh");
    await world.reaches(await newestCycle(world), "done");
    await crashed.assertRestarted(before);

    await kill((await crashed.agent()).pid);
    await window.shows(row(crashed), /Resumable/);
    await window.screenshot("cmux-resumable");
  });
});

inCmux("a new surface is heard of through cmux's events, with no polling", async (world) => {
  await Window.during(world, async (window) => {
    await window.shows("main", /No panes yet/);
    await until("the subscription", async () => (await world.cmux.requests("events.stream")).length);
    await window.evaluate("Object.defineProperty(document, 'hidden', { value: true })");
    await window.shows(row(await world.pane({ name: "fresh", cold: true })), /fresh/);
  });
});

inCmux("an app from the desktop explains its refusal, and a launch from a pane lets it in", async (world) => {
  const pane = await world.agent({ flags: "--permission-mode manual" });
  const shell = await world.pane();
  const body = async (window) => {
    await window.shows("[role=alert]", /run \S*selfcycle-app in a cmux pane[^]*Socket Control Mode to Automation/);
    await window.shows(row(pane), /project\s+Idle/);
    await window.screenshot("cmux-refused");

    await shell.shell(quote(app));
    await shell.shows(/already running/);
    await until("the banner to go", async () => !(await window.text("[role=alert]")));
    await pane.say("{{bash:touch allowed}}");
    await pane.shows(/Do you want to proceed/);
    await window.click(`${row(pane)} button`, "Refresh");
    const cycle = await newestCycle(world);
    await world.reaches(cycle, "needs_person");
    await pane.answer("Yes");
    await world.reaches(cycle, "done");
    // The app is running, so cmux is not asked to notify.
    assert.deepEqual((await world.cmux.state()).notifications, []);
  };
  await Window.during(world, body, fromFinder);
});

inCmux("the app is let in by itself once the setting is changed", async (world) => {
  await world.pane({ name: "let-in", cold: true });
  const body = async (window) => {
    await window.shows("[role=alert]", /cmux admits only/);
    await world.cmux.do("configure", { mode: "automation" });
    await window.shows("[aria-label=Panes]", /let-in/);
  };
  await Window.during(world, body, fromFinder);
});

inCmux("the app keeps a token across its own relaunch, and writes it nowhere", async (world) => {
  const shell = await world.pane();
  const admitted = async () => [...new Set((await world.cmux.requests("system.tree")).map(({ pid }) => pid))];
  assert.match((await world.cli("relaunch")).stdout, /^SELFCYCLE_ABORT the app is not running/);
  const body = async (first) => {
    await until("the app to listen", () => fs.existsSync(`${world.state}/app.sock`));
    await shell.shell(quote(app));
    await until("the app to be let in", async () => (await admitted()).includes(first));

    assert.equal((await world.cli("relaunch", fromFinder)).code, 0);
    const second = await until("its successor", async () => (await admitted()).find((pid) => pid !== first));
    assert.deepEqual([await find(first), (await find(second)).command], [undefined, app]);
    await kill(second, "SIGTERM");
    const files = fs.readdirSync(world.folder, { recursive: true }).map((name) => world.path(name));
    const holders = files.filter((file) => fs.lstatSync(file).isFile() && world.read(file).includes(world.cmux.token));
    assert.deepEqual(holders, []);
  };
  await Window.bare(world, body, fromFinder);
});
