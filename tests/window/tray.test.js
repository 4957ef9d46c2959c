import assert from "node:assert/strict";
import fs from "node:fs";

import { Desktop, exitOf } from "../rig/desktop.js";
import { alerts, keepAlerts, watch } from "../rig/night.js";
import { killWithGuard, until } from "../rig/system.js";
import { AGENT } from "../rig/window.js";
import { fullOnly, scenario } from "./scenario.js";

async function inTray(world) {
  const desktop = await Desktop.start(world);
  return Object.assign(desktop, { app: await desktop.launch({ args: ["--background"] }) });
}

const names = (desktop) => desktop.notifications.map(({ title }) => title);

scenario(
  "one click in the tray refreshes an agent, and a click on the notification opens that cycle, also after a relaunch",
  async (world) => {
    const pane = await world.agent({ flags: "--name 'R&D <b>plan_b'" });
    const [before, desktop] = [await pane.agent(), await inTray(world)];
    await desktop.tray.click(/^Refresh project · R&D <b>plan_b · idle$/);
    const cycle = await world.nthCycle();
    await world.reaches(cycle, "done");
    await pane.assertRestarted(before);
    await desktop.notified(/^project: refresh done$/);

    await pane.ready();
    await pane.draft("x");
    await world.reaches(await world.arm("send", pane, "a newer cycle"), "holding", /draft/);
    await world.cli("relaunch");
    await desktop.successor(desktop.app.pid);
    await until("the notification to be taken over", () => desktop.replacements === 1);
    assert.ok(!(await desktop.hasWindow()));
    await desktop.clickNotification();
    await (await desktop.window()).shows(`${AGENT} [data-entry='${cycle}']`, /Done[^]*back on its conversation/);
  },
);

fullOnly(
  "the icon shows idle, working and needs-you, and a running cycle can be aborted from the menu",
  async (world) => {
    const pane = await world.agent({ flags: "--permission-mode manual" });
    const desktop = await inTray(world);
    const iconFor = async (headline) => (await desktop.tray.shows(headline)) && desktop.tray.icon();
    const idle = await iconFor(/^1 idle$/);
    await pane.say("{{hold:turn}} {{bash:touch allowed}}");
    const working = await iconFor(/^1 working$/);
    const cycle = await world.arm("refresh", pane, "never sent");
    world.model.release("turn");
    const needsYou = await iconFor(/^1 needs you$/);
    assert.equal(new Set([idle, working, needsYou]).size, 3);
    await desktop.notified(/^project: refresh needs you$/);

    await desktop.tray.click(/^Abort the refresh of project$/);
    await world.reaches(cycle, "aborted");
    await pane.answer("Yes");
    assert.equal(await iconFor(/^1 idle$/), idle);
    await pane.assertNotDelivered(cycle);
    assert.deepEqual(names(desktop), ["project: refresh needs you"]);
  },
);

scenario("one question gives one alert, with the app and watch both running", async (world) => {
  const pane = await world.agent({ flags: "--permission-mode manual" });
  await watch(world, keepAlerts(world));
  const desktop = await inTray(world);
  await pane.say("{{bash:touch asked}}");
  await until("the notification", () => desktop.notifications.length);
  await pane.answer("Yes");
  await pane.ready();

  // Anything that the question was still to cause comes before this.
  await world.cli("doctor", "--alert");
  await until("the trial", () => desktop.notifications.some(({ body }) => body.includes("trial")));
  const question = "project needs you: Bash command: touch asked";
  assert.deepEqual(
    desktop.notifications.slice(0, -1).map(({ body }) => body),
    [question],
  );
  assert.deepEqual(
    alerts(world)
      .slice(0, -1)
      .map(({ text }) => text),
    [question],
  );
});

scenario("an alert's command gets the person's variables, and none that the app has set for itself", async (world) => {
  world.env.WEBKIT_DISABLE_COMPOSITING_MODE = "0";
  const command = JSON.stringify(["sh", "-c", 'env >"$0.new" && mv "$0.new" "$0"', world.path("variables")]);
  world.configure(`[alerts]\ncommand = ${command}\nafter_secs = 1\n`);
  const pane = await world.agent({ flags: "--permission-mode manual" });
  await inTray(world);
  await pane.say("{{bash:touch asked}}");
  const variables = await until("the alert", () => world.read("variables"));
  assert.deepEqual(variables.match(/^(GDK_GL|WEBKIT_DISABLE).*/gm), ["WEBKIT_DISABLE_COMPOSITING_MODE=0"]);
});

fullOnly("a refusal from the tray is a notification, whose words stay text", async (world) => {
  await world.agent({ cwd: world.mkdir("home/project/<b>a&b") });
  const desktop = await inTray(world);
  await desktop.tray.shows(/^Refresh <b>a&b/);
  world.script("claude", "echo '<i>broken</i>' >&2; exit 1");
  await desktop.tray.click(/^Refresh <b>a&b/);
  assert.match((await desktop.notified(/^Not refreshed$/)).body, /does not start[^]*&lt;i&gt;broken/);
});

fullOnly("a burst is one notification, and each kind can be switched off", async (world) => {
  world.configure("[notifications]\nfailed = false");
  const panes = [await world.agent(), await world.agent(), await world.agent()];
  const desktop = await inTray(world);
  await world.reaches(await world.arm("send", panes[0], "{{error:400}}"), "unanswered");
  for (const pane of panes) await world.arm("send", pane, "{{hold:all}}");
  await until("three turns", () => world.model.asked("{{hold:all}}").length === 3);
  world.model.release("all");
  await desktop.notified(/cycles/);
  assert.deepEqual(names(desktop), ["3 cycles: 3 done"]);

  world.configure("[notifications]\ndone = false");
  await desktop.successor(desktop.app.pid);
  await world.reaches(await world.arm("send", panes[0], "fine"), "done");
  await world.reaches(await world.arm("send", panes[1], "{{error:400}}"), "unanswered");
  await desktop.notified(/unanswered/);
  assert.deepEqual(names(desktop), ["3 cycles: 3 done", "project-2: send unanswered"]);
});

fullOnly("closing the window leaves the tray, and a second launch, the icon or the menu opens it", async (world) => {
  const desktop = await Desktop.start(world);
  const app = await desktop.launch();
  const window = await desktop.window();
  await desktop.tray.click(/^Settings/);
  await window.shows("main", /Start at login/);
  const ways = [
    async () => assert.equal(await exitOf(await desktop.spawn()), 0),
    () => desktop.tray.clickIcon(),
    () => desktop.tray.click(/^Open Selfcycle$/),
  ];
  for (const open of ways) {
    await window.close();
    await open();
    await until("the window", () => desktop.hasWindow());
  }
  assert.equal(await desktop.onlyApp(), app.pid);
  await desktop.tray.click(/^Quit$/);
  assert.equal(await exitOf(app), 0);
});

fullOnly("an app that cannot open its state folder says why in its window, which can be closed", async (world) => {
  const desktop = await Desktop.start(world, { SELFCYCLE_HOME: world.write("not-a-folder", "") });
  const app = await desktop.spawn();
  const window = await desktop.window();
  await window.shows("[role=alert]", /not-a-folder/);
  await window.close();
  assert.equal(await exitOf(app), 0);
});

fullOnly("start at login follows its setting", async (world) => {
  world.configure("[app]\nstart_at_login = true");
  await inTray(world);
  const entry = world.path("home/.config/autostart/Selfcycle.desktop");
  await until("the entry", () => /^Exec=.*selfcycle-app.* --background$/m.test(world.read(entry)));
  world.configure("");
  await until("the entry to go", () => !fs.existsSync(entry));
});

for (const [name, register] of Object.entries({ SIGINT: fullOnly, SIGTERM: scenario })) {
  register(`the app replaces a dead watchdog, and ${name} ends it with 0 and spares the cycle`, async (world) => {
    const pane = await world.agent();
    await pane.draft("x");
    const [cycle, { app }] = [await world.arm("refresh", pane, "outlived"), await inTray(world)];
    await killWithGuard((await world.reaches(cycle, "holding", /draft/)).watchdog_pid);
    await world.logs(/watchdog had died/);
    app.kill(name);
    assert.equal(await exitOf(app), 0);
    assert.match(world.log, new RegExp(`the app is ending on ${name}`));
    await pane.press("BSpace");
    await pane.assertDelivered(cycle, "outlived");
  });
}
