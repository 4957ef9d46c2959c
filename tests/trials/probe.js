// Prints the report of `doctor --probe` beside a real agent in cmux's daemon, and fails if the probe does.

import { World } from "../rig/world.js";

const world = await World.create();
try {
  await world.startDaemon();
  await world.agent();
  const { code, stdout, stderr } = await world.cli("doctor", "--probe");
  console.log(stdout + stderr);
  process.exitCode = code;
} finally {
  await world.destroy();
}
