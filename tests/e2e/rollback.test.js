// A release that does not start.

import assert from "node:assert/strict";
import fs from "node:fs";

import { agents, armSweep, installBrokenRelease, processesOf, sweepSays } from "../rig/fleet.js";
import { crash } from "../rig/lost.js";
import { fullOnly, onBoth, scenario } from "../rig/scenario.js";
import { pausesWith } from "../rig/steering.js";
import { realAgent } from "../rig/world.js";

const ROLLED_BACK = /installed version does not start .* back on \d/;

/** Installs a copy of the agent, as its own installer does. Returns the file, which an upgrade may remove. */
function installCopy(world) {
  const file = `${world.mkdir("home/.local/share/claude/versions")}/old`;
  fs.copyFileSync(realAgent, file);
  world.install(file);
  return file;
}

scenario("two sweeps onto a release that crashes both fail, and every agent is up", async (world) => {
  const oldFile = installCopy(world);
  const panes = await agents(world, 2);
  const before = await processesOf(panes);
  await world.cli("list");
  world.remove(oldFile);
  const mend = installBrokenRelease(world);

  for (const prompt of ["first", "second"]) {
    await sweepSays(world, await armSweep(world, "sweep", prompt), /^failed: .*1 failed/);
    const after = await Promise.all(panes.map((pane) => pane.ready()));
    assert.deepEqual(
      after.map(({ sessionId, version }) => [sessionId, version]),
      before.map(({ sessionId, version }) => [sessionId, version]),
    );
    const cycle = (await world.json("status")).cycles.find(({ state }) => state === "failed");
    assert.match(cycle.reason, ROLLED_BACK);
    assert.equal(world.model.asked(`] ${prompt}`).length, 1);
  }
  assert.equal((await processesOf(panes)).filter(({ pid }, index) => pid === before[index].pid).length, 1);

  mend();
  await sweepSays(world, await armSweep(world, "sweep"), /^done/);
  for (const { pid } of await processesOf(panes))
    if (process.platform === "linux") assert.equal(fs.readlinkSync(`/proc/${pid}/exe`), realAgent);
});

onBoth.fullOnly("a program that was removed before we saw it is taken from its process", async (world) => {
  const oldFile = installCopy(world);
  const pane = await world.agent();
  const before = await pane.agent();
  if (process.platform !== "linux") await world.cli("list");
  world.remove(oldFile);
  installBrokenRelease(world);
  await world.reaches(await world.arm("refresh", pane, "go on"), "failed", ROLLED_BACK);
  await pane.assertRestarted(before);
  assert.match((await pane.prompts("go on"))[0].text, /Another refresh will not help/);
});

fullOnly("a release that hangs as it starts is rolled back too", async (world) => {
  world.configure("[limits]\nbox_wait_secs = 10");
  const pane = await world.agent();
  const before = await pane.agent();
  world.script("claude", `[ "$1" = --version ] && echo '9.9.9 (Claude Code)' || exec sleep 600`);
  await world.reaches(await world.arm("refresh", pane, "go on"), "failed", ROLLED_BACK);
  await pane.assertRestarted(before);
});

fullOnly("so is a release that crashes only after the cycle has asked for a person", async (world) => {
  const pane = await world.agent();
  const before = await pane.agent();
  const slow = `{ until [ -e ${world.path("crash")} ]; do sleep 0.2; done; exit 1; }`;
  world.script("claude", `[ "$1" = --version ] && echo '9.9.9 (Claude Code)' || ${slow}`);
  const id = await world.arm("refresh", pane, "go on");
  await world.reaches(id, "needs_person");
  world.write("crash", "");
  await world.reaches(id, "failed", ROLLED_BACK);
  await pane.assertRestarted(before);
});

fullOnly("a restore, a wake and a hand-off onto a broken release all bring the agent back", async (world) => {
  world.exportAtLogin();
  pausesWith(world);
  const [crashed, parked, handedOff] = await agents(world, 3);
  const before = await processesOf([crashed, parked, handedOff]);
  await world.reaches(await world.arm("park", parked), "done");
  await crash(world, crashed);

  world.script("claude", "exit 1");
  await world.cli("restore", "--wait");
  installBrokenRelease(world);
  await crashed.assertRestarted(before[0]);
  await world.cli("wake", "--wait", "--pane", parked.name);
  await parked.assertRestarted(before[1]);
  await world.reaches(await world.arm("handoff", handedOff), "failed", ROLLED_BACK);
  await handedOff.ready();
  assert.ok((await handedOff.prompts())[0].answered);
});
