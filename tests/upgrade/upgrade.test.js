// The latest release's own program writes a state folder, and this version then takes its place.

import assert from "node:assert/strict";
import fs from "node:fs";

import { agents } from "../rig/fleet.js";
import { scenario } from "../rig/scenario.js";
import { kill, killWithGuard, run, until } from "../rig/system.js";
import { programs } from "../rig/world.js";

const released = process.env.SELFCYCLE_RELEASED;
if (!released) throw new Error("this needs the released program; run it with `tests/run.sh --upgrade`");

/** Replaces the one `selfcycle` on the world's PATH, as a package manager does. */
function install(world, program) {
  fs.copyFileSync(program, world.path("bin/new"));
  fs.renameSync(world.path("bin/new"), world.path("bin/selfcycle"));
}

async function installed(world, ...args) {
  const { stdout } = await run(world.path("bin/selfcycle"), ["--json", ...args], { env: world.env, cwd: world.home });
  return JSON.parse(stdout);
}

/** Leaves history, an exempt agent, a lost agent, and a refresh that holds for a draft. */
async function useRelease(world) {
  world.exportAtLogin();
  install(world, released);
  const [holding, exempt, lost] = await agents(world, 3);
  for (const pane of [holding, lost]) await installed(world, "send", "--pane", pane.name, "--wait", `to ${pane.name}`);
  await installed(world, "exempt", "--pane", exempt.name);
  await installed(world, "list");
  const lostAgent = await lost.ready();
  await kill(lostAgent.pid);
  await until("the crash to show", async () => (await installed(world, "list")).lost[0]?.pane);
  await holding.draft("x");
  const { cycle } = await installed(world, "refresh", "--pane", holding.name, "across the upgrade");
  await world.logs(new RegExp(`\\[${cycle}\\] waiting for the draft`));
  return { holding, exempt, lost, lostAgent, cycle };
}

for (const watchdog of ["lives on", "dies"]) {
  scenario(`the released state folder opens whole, when the released watchdog ${watchdog}`, async (world) => {
    const { holding, exempt, lost, lostAgent, cycle } = await useRelease(world);
    const before = await holding.agent();
    const [status, logs] = [await installed(world, "status"), await installed(world, "logs")];
    assert.ok(world.exists(`${world.state}/agents/${lostAgent.sessionId}.json`), "the release did not write this");

    install(world, `${programs}/selfcycle`);
    const ids = (items) => items.map(({ id }) => id);
    assert.deepEqual(ids((await installed(world, "status")).cycles), ids(status.cycles));
    assert.deepEqual(ids((await installed(world, "logs")).events), ids(logs.events));
    if (watchdog === "dies") {
      await killWithGuard(status.cycles[0].watchdog_pid);
      await installed(world, "doctor");
    }
    const later = await world.arm("send", holding, "armed by the new version");
    await holding.press("BSpace");
    await holding.assertDelivered(cycle, "across the upgrade");
    await holding.assertDelivered(later, "armed by the new version");
    await holding.assertRestarted(before);

    await world.reaches(await world.arm("refresh", lost), "done");
    await lost.assertRestarted(lostAgent);
    const listed = (await world.json("list")).panes.map(({ name, exempt }) => [name, exempt]);
    assert.deepEqual(listed, [
      ["a0", false],
      ["a1", true],
      ["a2", false],
    ]);
    const history = async (pane) => (await world.json("status", "--pane", pane.name)).cycles.map((it) => it.prompt);
    assert.deepEqual(await history(holding), ["armed by the new version", "across the upgrade", `to ${holding.name}`]);
    assert.deepEqual([await history(exempt), await history(lost)], [[], [null, `to ${lost.name}`]]);
    assert.equal(world.log.match(/crashed or was killed/g).length, 1);
  });
}

scenario("a sweep that the release began is finished after the upgrade", async (world) => {
  install(world, released);
  const panes = await agents(world, 2);
  await panes[0].draft("x");
  const pause = world.pauseAt("sweep-before-arm");
  const { sweep } = await installed(world, "sweep", "swept");
  await pause.reached();
  install(world, `${programs}/selfcycle`);
  await installed(world, "list");
  pause.release();
  await panes[0].press("BSpace");
  await world.logs(new RegExp(`sweep ${sweep}: 2 of 2 done`));
  for (const pane of panes) {
    const [{ id }] = (await world.json("status", "--pane", pane.name)).cycles;
    await pane.assertDelivered(id, "swept");
  }
});
