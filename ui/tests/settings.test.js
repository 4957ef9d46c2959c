import { expect, test } from "vitest";

import { button, click, find, openWindow, shows, text, user } from "./app.js";
import { serviceStatus } from "./samples.js";

const field = (name) => find(`[name='${name}']`);
const holdsUpRelaunch = (app) => app.calls("save_view").at(-1).relaunch_blocker;

test("the form saves only the settings that differ from the file", async () => {
  const app = await openWindow({}, "settings");
  await user.tripleClick(field("limits.hold_secs"));
  await user.keyboard("90");
  await user.click(field("notifications.done"));
  await user.dblClick(field("app.start_at_login"));
  await click("Save");
  const edits = [
    { table: "limits", key: "hold_secs", value: 90 },
    { table: "notifications", key: "done", value: false },
  ];
  expect(app.calls("save_settings")).toEqual([{ edits }]);
  await shows(".footer", /No unsaved changes/);
});

test("an unsaved setting holds a relaunch up until it is reverted", async () => {
  const app = await openWindow({}, "settings");
  await user.click(field("app.start_at_login"));
  expect(holdsUpRelaunch(app)).toMatch(/settings to be saved/);
  await click("Revert");
  expect([holdsUpRelaunch(app), field("app.start_at_login").checked]).toEqual([null, false]);
  expect((await button("Save")).disabled).toBe(true);
});

test("one click installs the plugin, and one removes it", async () => {
  const report = { changes: [], not_ours: [] };
  const app = await openWindow({ install_plugin: report, remove_plugin: report }, "settings");
  await click("Install");
  app.plugin_state = "current";
  await app.announce("journal");
  await click("Remove");
  expect([app.calls("install_plugin"), app.calls("remove_plugin")]).toEqual([[{}], [{}]]);
});

test("a mistake in the config is shown until it is mended", async () => {
  const app = await openWindow({ status: { ...serviceStatus, config_problem: "bad config: line 2" } });
  await shows("[role=alert]", /keeps the settings that it had. line 2$/);
  app.status = serviceStatus;
  await app.announce("status");
  expect(text("[role=alert]")).toBe("");
});
