import assert from "node:assert/strict";

import { Desktop } from "../rig/desktop.js";
import { agents, processesOf } from "../rig/fleet.js";
import { addServer, serverCode } from "../rig/mcp.js";
import { pausesWith } from "../rig/steering.js";
import { kill, until } from "../rig/system.js";
import { olderAgent, realAgent } from "../rig/world.js";
import { AGENT, row, TOP_LINE } from "../rig/window.js";
import { fullOnly } from "./scenario.js";

async function outdatedAgents(world, count) {
  world.install(olderAgent);
  const panes = await agents(world, count);
  world.install(realAgent);
  return [panes, await processesOf(panes)];
}

fullOnly("the tray refreshes all outdated with one notification, then pauses and resumes all", async (world) => {
  const [panes, before] = await outdatedAgents(world, 3);
  const desktop = await Desktop.start(world);
  await desktop.launch({ args: ["--background"] });
  await desktop.tray.click(/^Refresh all outdated \(3\)$/);
  assert.match((await desktop.notified(/^Selfcycle$/)).body, /^refresh sweep \w+: 3 of 3 done$/);
  for (const [at, pane] of panes.entries()) await pane.assertRestarted(before[at]);
  await desktop.clickNotification();
  await (await desktop.window()).shows("main", /Refresh sweep[^]*3 of 3 done/);

  pausesWith(world);
  await desktop.tray.click(/^Pause all \(3\)$/);
  await until("its report", () => desktop.notifications.length === 2);
  await desktop.tray.click(/^Resume all \(3\)$/);
  await until("its report", () => desktop.notifications.length === 3);
  const reports = desktop.notifications.map(({ body }) => body.replace(/ sweep \w+/, ""));
  assert.deepEqual(
    reports,
    ["refresh", "pause", "resume"].map((kind) => `${kind}: 3 of 3 done`),
  );
});

fullOnly("the window sweeps the picked panes, shows its progress, and aborts it", async (world) => {
  const [[leftOut, idle, drafting], before] = await outdatedAgents(world, 3);
  await drafting.draft("x");
  const window = await Desktop.window(world);
  await window.shows(TOP_LINE, /3 outdated: refresh them/);
  await window.click("[aria-label='Select all']");
  await window.click(`${row("a0")} input`);
  await window.click("button", "Refresh…");
  await window.submit({ prompt: "new version" });
  await window.shows(TOP_LINE, /1 of 2 done/);
  await window.shows(row("a2"), /Refresh: waiting for the draft/);
  assert.equal(await window.value("progress"), 1);
  await window.screenshot("sweep");
  await window.click("button", "Abort");
  await window.pointAt("h1");
  await window.shows(TOP_LINE, /aborted: 1 of 2 done, 1 not touched/);
  assert.equal((await idle.prompts("new version")).length, 1);
  await leftOut.assertUntouched(before[0]);
  await drafting.assertUntouched(before[2]);
});

fullOnly(
  "a crash is notified and restored from the tray, and lost agents are restored from the window",
  async (world) => {
    world.exportAtLogin();
    const pane = await world.agent();
    const [first, window] = [await pane.agent(), await Desktop.window(world)];
    await window.shows(row("project"), /Idle/);
    await kill(first.pid);
    assert.match((await window.desktop.notified(/^project$/)).body, /crashed/);
    await window.shows(row("project"), /Lost[^]*Restore/);
    await window.screenshot("lost");
    await window.desktop.tray.click(/^Restore project/);
    await world.reaches(await world.nthCycle(), "done");
    const second = await pane.assertRestarted(first);

    await world.tmux([], "kill-server");
    await window.click("button", "1 lost");
    await window.submit();
    await window.shows(TOP_LINE, /1 of 1 done/);
    await (await world.opened((await world.json("list")).panes[0].id)).assertRestarted(second);
  },
);

fullOnly("with the app and watch both running, a rule fires once", async (world) => {
  world.exportAtLogin();
  world.configure("[rules]\nrevive = true\nrefresh_outdated = true\nidle_secs = 1");
  const panes = await agents(world, 3);
  const window = await Desktop.window(world);
  await world.background("watch").says(/has started/);
  await window.openAgent("a0");
  await window.more("Exempt it");
  await window.shows(AGENT, /No rule acts on it now/);
  for (const { pid } of (await processesOf(panes)).slice(0, 2)) await kill(pid);
  await world.reaches(await world.nthCycle(), "done");
  addServer(world, "late", serverCode("tool"), { folder: "home/project/a2" });
  await world.reaches(await world.nthCycle(2), "done");
  await window.open("Report");
  await window.shows(
    "[aria-label=Report]",
    /a1[^]*Restore by the rule revive: done[^]*a2[^]*Refresh by the rule refresh_outdated: done/,
  );
  assert.equal((await world.json("status")).cycles.length, 2);
  assert.doesNotMatch(world.log, /refused/);
});
