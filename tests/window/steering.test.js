import assert from "node:assert/strict";

import { Desktop } from "../rig/desktop.js";
import { COMPACTION } from "../rig/model.js";
import { agentRuns, assertResumed, handed, pausesWith } from "../rig/steering.js";
import { AGENT, CYCLE, row, UNDER_WAY } from "../rig/window.js";
import { fullOnly } from "./scenario.js";

const TIMELINE = "[aria-label=Timeline]";

fullOnly("the window pauses, shows the checkpoint, compacts, resumes and refreshes after a pause", async (world) => {
  const pane = await world.agent();
  const window = await Desktop.window(world);
  pausesWith(world);
  await pane.say("{{hold:turn}}");
  await pane.status("busy");
  await window.openAgent("project");
  await window.more("Pause");
  await world.reaches(await world.nthCycle(), "running", /queued behind/);
  world.model.release("turn");
  await window.shows(AGENT, /Paused/);
  await window.desktop.tray.shows(/· paused$/);

  await window.more("Compact");
  await window.submit({ focus: "the refunds" });
  await window.shows(CYCLE, /The conversation was compacted from 105 to \d+ tokens/);
  await window.shows("[aria-label=Context]", /Compaction/);
  assert.match(world.model.asked(COMPACTION)[0].text, /Instructions:\nthe refunds/);

  await window.click("[data-entry] button", "Checkpoint");
  await window.click("button", "Resume from it");
  await window.submit();
  await assertResumed(world, pane, await world.nthCycle(3));
  await window.shows(TIMELINE, /Checkpoint\s+Consumed/);

  const before = await pane.agent();
  await window.more("Refresh with");
  await window.submit({ when: "pause" });
  await assertResumed(world, pane, await world.nthCycle(4));
  await pane.assertRestarted(before);
});

fullOnly(
  "one click installs the plugin, and a chain shows its depth, notifies at its limit and can be stopped",
  async (world) => {
    world.configure("[messages]\nmax_depth = 2");
    const window = await Desktop.window(world);
    await window.click("button", "Install the plugin");
    await window.shows("[aria-label=Plugin]", /is installed/);

    const pane = await world.agent();
    world.model.rules = [[/^Stop hook[^]*second/, "{{hold:second}}"]];

    await agentRuns(world, pane, "for text in first second '<b>third'; do selfcycle message $text; done");
    await window.shows(row("project"), /Messaging itself: 2 of at most 2/);
    await window.openAgent("project");
    await window.shows(TIMELINE, /Waiting[^]*<b>third[^]*Handed over[^]*second[^]*Delivered[^]*first/);
    world.model.release("second");
    assert.match((await window.desktop.notified(/^(Selfcycle|project)$/)).body, /project has had 2 messages.*is kept/);

    await window.click(`${UNDER_WAY} button`, "Stop the chain");
    await window.shows(TIMELINE, /Dropped/);
    await pane.converse("anything");
    assert.deepEqual(handed(world), ["first", "second"]);
    await window.open("Settings");
    await window.click("button", "Remove");
    await window.shows("[aria-label=Plugin]", /Not installed/);
  },
);
