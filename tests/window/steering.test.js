import assert from "node:assert/strict";

import { Desktop } from "../rig/desktop.js";
import { COMPACTION } from "../rig/model.js";
import { agentRuns, assertResumed, handed, pausesWith } from "../rig/steering.js";
import { fullOnly } from "./scenario.js";

fullOnly("the window pauses, shows the checkpoint, compacts, resumes and refreshes after a pause", async (world) => {
  const pane = await world.agent();
  const window = await Desktop.window(world);
  pausesWith(world);
  await pane.say("{{hold:turn}}");
  await pane.status("busy");
  await window.click("button", "Pause");
  await world.reaches(await world.nthCycle(), "running", /queued behind/);
  world.model.release("turn");
  await window.shows("[data-pane]", /Paused/);
  await window.desktop.tray.shows(/· paused$/);

  await window.click("button", "Compact");
  await window.type("[aria-label=Focus]", "the refunds");
  await window.click("button", "Start");
  await window.shows("[aria-label=Cycle]", /Done\s+The conversation was compacted from 105 to \d+ tokens/);
  assert.match(world.model.asked(COMPACTION)[0].text, /Instructions:\nthe refunds/);

  await window.click("button", "Checkpoints");
  await window.shows("[aria-label=Checkpoints]", /Active[^]*Do not repeat: The copy/);
  await window.click("button", "Resume from it");
  await assertResumed(world, pane, await world.nthCycle(3));
  await window.click("button", "Checkpoints");
  await window.shows("[aria-label=Checkpoints]", /^Consumed/);

  const before = await pane.agent();
  await window.choose("[aria-label='When to refresh']", "pause");
  await window.click("[aria-label=Pane] button", "Refresh");
  await assertResumed(world, pane, await world.nthCycle(4));
  await pane.assertRestarted(before);
});

fullOnly(
  "one click installs the plugin, and a chain shows its depth, notifies at its limit and can be stopped",
  async (world) => {
    world.configure("[messages]\nmax_depth = 2");
    const window = await Desktop.window(world);
    await window.open("Settings");
    await window.click("button", "Install");
    await window.shows("[aria-label=Plugin]", /Installed/);

    const pane = await world.agent();
    world.model.rules = [[/^Stop hook[^]*second/, "{{hold:second}}"]];
    await window.open("Panes");
    await agentRuns(world, pane, "for text in first second '<b>third'; do selfcycle message $text; done");
    await window.shows("[data-pane]", /Messaging itself: 2 of at most 2/);
    await window.click("button", "Messages");
    await window.shows("[aria-label=Messages]", /Waiting[^]*<b>third[^]*Handed over[^]*second[^]*Delivered[^]*first/);
    world.model.release("second");
    assert.match((await window.desktop.notified(/^Selfcycle$/)).body, /project has had 2 messages.*is kept/);

    await window.click("button", "Stop the chain");
    await window.shows("[aria-label=Messages]", /Dropped/);
    await pane.converse("anything");
    assert.deepEqual(handed(world), ["first", "second"]);
    await window.open("Settings");
    await window.click("button", "Remove");
    await window.shows("[aria-label=Plugin]", /Not installed/);
  },
);
