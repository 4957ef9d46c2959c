import assert from "node:assert/strict";
import fs from "node:fs";

import { Desktop } from "../rig/desktop.js";
import { fillLog } from "../rig/journal.js";
import { until } from "../rig/system.js";
import { KEY } from "../rig/window.js";
import { fullOnly } from "./scenario.js";

const LOG = "[aria-label=Log]";

fullOnly("a long export is what `selfcycle logs` prints, and only its owner can read it", async (world) => {
  await fillLog(world, 2000);
  const window = await Desktop.window(world);
  await window.open("Log");
  await window.shows(LOG, /line 2000 of 2000/);
  await window.click("button", "Export");
  const [, file] = await window.shows(".footer", /Saved to (\S+)\./);

  const printed = Buffer.from((await world.cli("logs", "--limit", "10000")).stdout);
  assert.ok(printed.length > 100_000);
  const exported = fs.readFileSync(file);
  assert.deepEqual(
    { mode: (fs.statSync(file).mode & 0o777).toString(8), bytes: exported.length, same: exported.equals(printed) },
    { mode: "600", bytes: printed.length, same: true },
  );
});

fullOnly("the log is live, filters by agent, level and text, and copies and exports what matches", async (world) => {
  const agent = (name) => world.agent({ cwd: world.mkdir(`home/project/${name}`) });
  const [calm, hasty] = [await agent("calm"), await agent("hasty")];
  const window = await Desktop.window(world);
  await window.open("Log");
  await calm.assertDelivered(await world.arm("refresh", calm, "one"), "one");
  await hasty.draft("<b>half a thought");
  await world.reaches(await world.arm("refresh", hasty, "--when=now"), "done");
  await window.shows(LOG, /calm\s+done[^]*hasty\s+done/);

  await window.choose("[aria-label='Filter by agent']", (await world.json("list")).panes[0].agent_id);
  await window.shows(LOG, /^(?![^]*hasty)[^]*calm/);
  await window.evaluate(
    "const it = document.querySelector('select'); it.selectedIndex = 0; it.dispatchEvent(new Event('change'))",
  );
  await window.choose("[aria-label='Filter by level']", "warn");
  await window.shows(".footer", /^1 line/);
  await window.click("[role=option]");
  await window.shows("[aria-label='Picked line']", /discards this draft[^]*<b>half a thought/);
  await window.choose("[aria-label='Filter by level']", "info");
  await window.type("[type=search]", "ARMED a");
  await window.shows(".footer", /^2 lines/);

  await window.click("button", "Export");
  const [, file] = await window.shows(".footer", /Saved to (\S+)\./);
  const headings = (text) => text.match(/^\S.*/gm)?.map((line) => line.replace(/.* info +/, ""));
  const both = ["%0", "%1"].map((id) => `armed a refresh of tmux:${id}, by a person`);
  assert.deepEqual(headings(fs.readFileSync(file, "utf8")), both);
  await window.click("button", "Copy");
  await window.shows(".footer", /Copied 2 lines/);
  await window.openAgent("calm");
  await window.click("textarea");
  await window.press(KEY.control, "v");
  assert.equal(await until("the paste", () => window.value("textarea")), fs.readFileSync(file, "utf8"));
});

fullOnly("scrolling up pauses the log and reads older pages, and it follows again when asked", async (world) => {
  await fillLog(world, 500);
  const window = await Desktop.window(world);
  const scrollToTop = () => window.evaluate("document.querySelector(arguments[0]).scrollTop = 0", LOG);
  await window.open("Log");
  await window.shows(".footer", /^The newest 200 lines\s+Following/);
  await scrollToTop();
  await window.shows(".footer", /^The newest 400 lines\s+Paused/);
  // The older page has gone in above the line that was at the top, and has not moved it.
  await window.shows(LOG, /line 302 of 500/);
  await scrollToTop();
  await window.shows(".footer", /^501 lines/);
  await scrollToTop();
  await window.shows(LOG, /line 1 of 500/);
  await world.cli("refresh", "--pane", "tmux:%99");
  await window.shows(".footer", /^502 lines/);
  await window.shows(LOG, /line 1 of 500/);
  await window.click("button", "Paused");
  await window.shows(LOG, /refused/);
});
