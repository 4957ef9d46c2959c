import assert from "node:assert/strict";

import { Desktop } from "../rig/desktop.js";
import { agents, processesOf } from "../rig/fleet.js";
import { addServer, serverCode } from "../rig/mcp.js";
import { pausesWith } from "../rig/steering.js";
import { kill, until } from "../rig/system.js";
import { olderAgent, realAgent } from "../rig/world.js";
import { fullOnly } from "./scenario.js";

const SWEEP = "[aria-label=Sweep]";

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
  await (await desktop.window()).shows("main", /Every agent is up to date[^]*3 of 3 done/);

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
  await window.shows("[data-pane]", /Outdated: [\d.]+ is installed/);
  await window.open("Fleet");
  await window.click("[aria-label=Agents] input");
  await window.type("textarea", "new version");
  await window.click("form button", "Refresh 2 agents");
  await window.shows(SWEEP, /1 of 2 done[^]*a2\s+Holding\s+Waiting for the draft/);
  assert.equal(await window.value("progress"), 1);
  await window.screenshot("sweep");
  await window.click("button", "Abort");
  await window.shows(SWEEP, /Aborted[^]*1 of 2 done, 1 not touched/);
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
    await window.shows("[data-pane]", /Idle/);
    await kill(first.pid);
    assert.match((await window.desktop.notified(/^Selfcycle$/)).body, /project crashed/);
    await window.shows("[data-pane]", /Lost[^]*Restore/);
    await window.screenshot("lost");
    await window.desktop.tray.click(/^Restore project/);
    await world.reaches(await world.nthCycle(), "done");
    const second = await pane.assertRestarted(first);

    await world.tmux([], "kill-server");
    await window.click("button", "Restore…");
    await window.click("form button", "Restore 1 agent");
    await window.shows(SWEEP, /Done/);
    await (await world.opened((await world.json("list")).panes[0].id)).assertRestarted(second);
  },
);

fullOnly("with the app and watch both running, a rule fires once", async (world) => {
  world.exportAtLogin();
  world.configure("[rules]\nrevive = true\nrefresh_outdated = true\nidle_secs = 1");
  const panes = await agents(world, 3);
  const window = await Desktop.window(world);
  await world.background("watch").says(/has started/);
  await window.click("button", "Exempt it");
  await window.shows("[aria-label=Pane]", /None acts on it/);
  for (const { pid } of (await processesOf(panes)).slice(0, 2)) await kill(pid);
  await world.reaches(await world.nthCycle(), "done");
  addServer(world, "late", serverCode("tool"), { folder: "home/project/a2" });
  await window.open("Cycles");
  await window.shows(
    "[aria-label=Cycles]",
    /a2\s+Done\s.*\s+By the rule refresh_outdated[^]*a1\s+Done\s.*\s+By the rule revive/,
  );
  assert.equal((await world.json("status")).cycles.length, 2);
  assert.doesNotMatch(world.log, /refused/);
});
