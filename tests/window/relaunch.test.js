import assert from "node:assert/strict";
import fs from "node:fs";

import { app, Desktop } from "../rig/desktop.js";
import { isFull } from "../rig/scenario.js";
import { find, until } from "../rig/system.js";
import { API_KEY, realAgent } from "../rig/world.js";
import { AGENT, CYCLE, QUESTION } from "../rig/window.js";
import { fullOnly, scenario } from "./scenario.js";

const CONFIG = "selfcycle/config.toml";
const CHANGES = isFull ? 20 : 3;
const hold = (seconds) => `[limits]\nhold_secs = ${seconds}\n`;
const relaunches = (world) => world.log.match(/is relaunching/g)?.length ?? 0;

async function assertOnlyApp(desktop, pid) {
  assert.equal(await desktop.onlyApp(), pid);
  await until("one tray icon", async () => (await desktop.tray.names()).length === 1);
}

scenario(
  `${CHANGES} changes in a row leave one app, and a cycle in flight is done and notified once`,
  async (world) => {
    const pane = await world.agent();
    const desktop = await Desktop.start(world);
    let { pid } = await desktop.launch({ args: ["--background"] });
    await pane.say("{{hold:turn}}");
    await pane.status("busy");
    const cycle = await world.arm("refresh", pane, "through it all");
    const file = world.path(CONFIG);
    const saves = [
      (text) => fs.writeFileSync(file, text),
      (text) => fs.renameSync(world.write("selfcycle/config.toml~", text), file),
      (text) => world.configure(text),
    ];
    for (let change = 1; change <= CHANGES; change++) {
      if (change === Math.ceil(CHANGES / 2)) world.model.release("turn");
      saves[change % saves.length](hold(1000 + change));
      pid = await desktop.successor(pid);
    }
    await pane.assertDelivered(cycle, "through it all");
    await assertOnlyApp(desktop, pid);
    assert.equal(relaunches(world), CHANGES);
    assert.ok(!(await desktop.hasWindow()));

    await desktop.notified(/refresh done/);
    assert.deepEqual(await world.json("relaunch"), { asked: ["app"] });
    await desktop.successor(pid);
    await world.arm("send", pane, "last");
    await desktop.notified(/send done/);
    assert.equal(desktop.notifications.length, 2);
  },
);

fullOnly("changes that outrun the relaunches leave one app, on the last of them", async (world) => {
  const desktop = await Desktop.start(world);
  await desktop.launch();
  for (let change = 1; change <= 20; change++) {
    world.configure(hold(change));
    await world.cli("relaunch");
  }
  world.configure("[app]\nstart_at_login = true");
  await until("the last change", () => world.read("home/.config/autostart/Selfcycle.desktop"));
  await desktop.onlyApp();
  await until("its window", () => desktop.hasWindow());
});

fullOnly("a broken config leaves the app on its old values, and the same values cause nothing", async (world) => {
  world.configure(hold(1));
  const pane = await world.agent();
  const window = await Desktop.window(world);
  const pid = await window.desktop.onlyApp();
  world.configure("[limits]\nhold_secs = '8h'");
  await window.shows("[role=alert]", /keeps the settings[^]*line 2[^]*whole number of seconds/);
  await window.screenshot("broken-config");
  await window.desktop.tray.shows(/config has a mistake/);
  await window.desktop.tray.click(/^Relaunch$/);
  await world.logs(/is not relaunching/);
  await pane.draft("x");
  await window.openAgent("project");
  await window.click(`${AGENT} button`, "Refresh");
  await window.shows(CYCLE, /hold expired/);

  world.configure(`# mended\r\n${hold(1)}`);
  await until("the banner to go", async () => !(await window.text("[role=alert]")));
  assert.equal(relaunches(world), 0);
  await window.desktop.tray.click(/^Relaunch$/);
  await assertOnlyApp(window.desktop, await window.desktop.successor(pid));
});

fullOnly("an app that starts on a broken config says so, and relaunches once it is mended", async (world) => {
  world.configure(`key = "${API_KEY}"`);
  const window = await Desktop.window(world);
  const pid = await window.desktop.onlyApp();
  await window.shows("[role=alert]", /line 1: unknown field `key`/);
  world.configure(hold(5));
  await window.desktop.successor(pid);
});

fullOnly("the form keeps comments and links, and the window returns as it was", async (world) => {
  const real = world.write("dotfiles/selfcycle.toml", "# mine\n[limits]\nhold_secs = 60 # short\n");
  fs.symlinkSync(real, world.path(CONFIG));
  let window = await Desktop.window(world);
  const { desktop } = window;
  const pid = await desktop.onlyApp();
  await window.resize(900, 640);
  await window.open("Settings");
  await window.click("button", "Check installation");
  await window.shows("pre[role=status]", /tmux/);
  await window.replace("[name='limits.hold_secs']", "90");
  await window.click("[name='notifications.done']");
  await window.click("button", "Save").catch(() => {});
  const second = await desktop.successor(pid);
  assert.equal(world.read(real), "# mine\n[limits]\nhold_secs = 90 # short\n\n[notifications]\ndone = false\n");
  window = await desktop.window();
  await window.shows(".footer", /No unsaved changes/);
  assert.equal(await window.value("[name='limits.hold_secs']"), "90");
  assert.equal(await window.evaluate("return innerWidth"), 900);

  fs.renameSync(world.write("dotfiles/new", hold(7)), real);
  const third = await desktop.successor(second);
  await until("the old web views to end", async () => {
    return (await desktop.processes()).filter(({ command }) => /WebKitWebProcess/.test(command)).length === 1;
  });
  await assertOnlyApp(desktop, third);
});

fullOnly("a relaunch waits for an unsent prompt and a question, and says so", async (world) => {
  const pane = await world.agent();
  await pane.draft("x");
  const window = await Desktop.window(world);
  const pid = await window.desktop.onlyApp();
  const waitsFor = (what) => window.shows(".banner[role=status]", new RegExp(`will relaunch.*${what}`));
  await window.openAgent("project");
  await window.type("textarea", "half a");
  world.configure(hold(500));
  await waitsFor("prompt for project");
  await window.more("Refresh with");
  await waitsFor("open question");
  await window.click("button", "Cancel");
  await waitsFor("prompt for project");
  assert.equal(relaunches(world), 0);

  // Closing it ends the wait, and loses nothing.
  await window.close();
  await window.desktop.successor(pid);
  assert.ok(!(await window.desktop.hasWindow()));
  await window.desktop.tray.clickIcon();
  const reopened = await window.desktop.window();
  await until("the prompt", async () => (await reopened.value("textarea")) === "half a");
});

fullOnly("a relaunch that waited for a question lets the answer take effect first", async (world) => {
  const pane = await world.agent();
  const [before, window] = [await pane.agent(), await Desktop.window(world)];
  // Slow arming is the fault: a relaunch that did not wait for it would come first.
  world.script("claude", `[ "$1" != --version ] || sleep 1; exec -a claude ${realAgent} "$@"`);
  await window.openAgent("project");
  await window.more("Refresh with");
  await window.submit({ when: "now" });
  await window.shows(QUESTION, /Restart/);
  await world.cli("relaunch");
  await window.shows(".banner[role=status]", /open question/);
  await window.click(`${QUESTION} button`, "Restart");
  await world.logs(/armed a refresh[^]*is relaunching/);
  await world.reaches(await world.nthCycle(), "done");
  await pane.assertRestarted(before);
});

fullOnly("a relaunch runs the program that is on disk now, unless that does not start", async (world) => {
  const program = world.path("bin/selfcycle-app");
  const install = () => {
    fs.rmSync(program, { force: true });
    fs.copyFileSync(app, program);
  };
  install();
  const desktop = await Desktop.start(world);
  const { pid } = await desktop.launch({ program, args: ["--background"] });
  world.script("selfcycle-app", "exit 1");
  world.configure(hold(1));
  await desktop.tray.shows(/could not relaunch/);
  await world.logs(/cannot relaunch, and stays as it is.*does not start/);
  assert.ok(await find(pid));

  install();
  world.configure(hold(2));
  const successor = await desktop.successor(pid);
  assert.equal(fs.readlinkSync(`/proc/${successor}/exe`), program);
  await assertOnlyApp(desktop, successor);
});

fullOnly("the app relaunches once its window has stayed closed, which frees the web view", async (world) => {
  await world.agent();
  const desktop = await Desktop.start(world);
  const { pid } = await desktop.launch();
  const window = await desktop.window();
  await window.shows("main", /1 agent/);
  await window.close();
  const successor = await desktop.successor(pid);
  await assertOnlyApp(desktop, successor);
  await until("WebKit to end", async () =>
    (await desktop.processes()).every(({ name }) => !/^WebKit(Net|WebP)/.test(name)),
  );
  assert.equal(await desktop.hasWindow(), "");
  await desktop.tray.clickIcon();
  await (await desktop.window()).shows("main", /1 agent/);
});
