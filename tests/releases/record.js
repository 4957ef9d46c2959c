// Records what a release prints and stores, for every later version to be tested against.
//
//   tests/rig/sandbox.sh SELFCYCLE_PROGRAMS=<the release's programs> node tests/releases/record.js <its commit>

import fs from "node:fs";

import { NEW } from "../rig/cmux.js";
import { root, World } from "../rig/world.js";
import { repliesInCmux, repliesInTmux } from "./replies.js";
import { READINGS, saveHome, storeEverything } from "./state.js";

const [release] = process.argv.slice(2);
if (!release) throw new Error("name the release's commit");
const folder = `${root}/tests/fixtures/releases/${release}`;
fs.rmSync(folder, { recursive: true, force: true });
fs.mkdirSync(folder, { recursive: true });
const save = (name, value) => fs.writeFileSync(`${folder}/${name}`, `${JSON.stringify(value, null, 1)}\n`);

async function inWorld(body) {
  const world = await World.create();
  try {
    await body(world);
  } catch (error) {
    console.error(await world.report());
    throw error;
  } finally {
    await world.destroy();
  }
}

await inWorld(async (world) => save("replies-tmux.json", await repliesInTmux(world)));
await inWorld(async (world) => {
  await world.startCmux(NEW);
  save("replies-cmux.json", await repliesInCmux(world));
});
await inWorld(async (world) => {
  await storeEverything(world);
  const readings = {};
  for (const command of READINGS) readings[command] = await world.json(...command);
  saveHome(world, `${folder}/home`);
  save("readings.json", readings);
});
// The rig may still be waiting for an agent that has been killed.
process.exit();
