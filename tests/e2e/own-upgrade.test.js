// Selfcycle is replaced while one of its cycles holds.

import assert from "node:assert/strict";
import fs from "node:fs";

import { sql } from "../rig/journal.js";
import { onBoth, scenario } from "../rig/scenario.js";
import { killWithGuard, run, until } from "../rig/system.js";
import { programs } from "../rig/world.js";

/** As a package manager does: a new file under the name, and a link to it on the PATH. */
async function install(world, folder) {
  const program = `${world.mkdir(folder)}/selfcycle`;
  assert.equal((await run("cp", [`${programs}/selfcycle`, `${program}.new`])).code, 0);
  fs.renameSync(`${program}.new`, program);
  world.remove("bin/selfcycle");
  fs.symlinkSync(program, world.path("bin/selfcycle"));
}

async function heldByFirstVersion(world, pane) {
  await install(world, "1.0");
  await pane.draft("x");
  assert.equal(await world.background("refresh", "--pane", pane.name, "upgraded").code, 0);
  return world.reaches(await world.nthCycle(), "holding", /draft/);
}

const UPGRADES = {
  "replaced in place": (world) => install(world, "1.0"),
  async "moved to another folder"(world) {
    await install(world, "1.1");
    world.remove("1.0");
  },
  async "replaced, and its watchdog dies"(world, { watchdog_pid }) {
    await install(world, "1.0");
    await killWithGuard(watchdog_pid);
    assert.equal(await world.background("doctor").code, 0);
  },
};

for (const [how, upgrade] of Object.entries(UPGRADES)) {
  (how === "replaced in place" ? onBoth : scenario)(`a refresh ends well when Selfcycle is ${how}`, async (world) => {
    const pane = await world.agent();
    const [before, cycle] = [await pane.agent(), await heldByFirstVersion(world, pane)];
    await upgrade(world, cycle);
    await pane.press("BSpace");
    await pane.assertDelivered(cycle.id, "upgraded");
    await pane.assertRestarted(before);
  });
}

scenario("a watchdog goes on when a newer version adds columns to the journal under it", async (world) => {
  const pane = await world.agent();
  const { id } = await heldByFirstVersion(world, pane);
  await sql(
    world,
    ["cycles", "events", "sweeps"].map((table) => `ALTER TABLE ${table} ADD COLUMN novel TEXT;`).join(""),
  );
  await pane.press("BSpace");
  await until("its end, with no other watchdog", () => world.log.includes(`[${id}] done`), { seconds: 30 });
  await pane.assertDelivered(id, "upgraded");
});
