// The speed of a refresh of Codex, in each mode.

import { MODES } from "../rig/codex.js";
import { until } from "../rig/system.js";
import { World } from "../rig/world.js";
import { median, printFigures, report, spread } from "./figures.js";

const ROUNDS = Number(process.env.SELFCYCLE_ROUNDS ?? 31);

/** Milliseconds from starting `command` until its prompt reaches the model. */
async function timed(world, pane, text, command) {
  await pane.rested(1000);
  const began = performance.now();
  const cycle = await command(text);
  const { at } = await until("the request", () => world.model.asked(text)[0], { everyMs: 50 });
  await until("the reply", async () => (await pane.prompts(text))[0]?.answered);
  if (cycle) await pane.assertDelivered(cycle, text);
  return at - began;
}

async function refreshAgainstBareResume(world, mode) {
  const pane = await world.installCodex({ mode }).agent();
  const resume = [`${world.bin}/codex`, ...(mode === "embedded" ? ["--no-daemon"] : []), "resume", pane.thread, "--"];
  const refresh = (text) => world.arm("refresh", pane, text);
  const respawn = async (text) =>
    void (await pane.tmux("respawn-pane", "-k", "-e", `PATH=${world.env.PATH}`, "--", ...resume, text));
  const [ours, bare] = [[], []];
  for (let round = 0; round < ROUNDS; round++) {
    const turns = [
      async () => ours.push(await timed(world, pane, `refresh ${round}.`, refresh)),
      async () => bare.push(await timed(world, pane, `respawn ${round}.`, respawn)),
    ];
    for (const turn of round % 2 ? turns.reverse() : turns) await turn();
  }
  const ratio = median(ours) / median(bare);
  report(`${mode}: refresh to request`, spread(ours));
  report(`${mode}: bare resume to request`, spread(bare));
  report(`${mode}: ratio of the medians`, ratio.toFixed(2), "at most 1.2", ratio <= 1.2);
}

for (const mode of MODES) {
  const world = await World.create();
  try {
    await refreshAgainstBareResume(world, mode);
  } finally {
    await world.destroy();
  }
}
printFigures();
