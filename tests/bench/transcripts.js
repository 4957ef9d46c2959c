// Every command that reads a transcript, on 1 MB and on 1 GB.

import { randomUUID } from "node:crypto";
import fs from "node:fs";

import { World } from "../rig/world.js";
import { printFigures, report } from "./figures.js";
import { costOf, shown } from "./measure.js";

const world = await World.create();

/** A running agent, with copies of its first turn appended to its transcript. Each has a tool call and a long answer. */
async function agentWith(megabytes) {
  const pane = await world.agent({ prompted: false });
  await pane.converse("{{bash:true}}");
  await pane.rested(1000);
  const [file, records] = [await pane.transcript(), await pane.records()];
  const turn = records.filter(({ type }) => type === "user" || type === "assistant");
  turn.at(-1).message.content = [{ type: "text", text: "and so on, ".repeat(900) }];
  let parentUuid = records.findLast(({ uuid }) => uuid).uuid;
  const copy = (record) => `${JSON.stringify({ ...record, parentUuid, uuid: (parentUuid = randomUUID()) })}\n`;
  while (fs.statSync(file).size < megabytes * 1e6)
    fs.appendFileSync(file, Array.from({ length: 100 }, () => turn.map(copy).join("")).join(""));
  // The rig reads a transcript whole, so from here on it only asks the model.
  await pane.say("after the padding");
  await world.cli("wait", "--pane", pane.name);
  return pane;
}

try {
  const commands = [
    ["list"],
    ["refresh", "--dry-run"],
    ["pause", "--dry-run"],
    ["send", "--wait", "go on"],
    ["reply"],
    ["checkpoints"],
    ["report"],
  ];
  const costs = commands.map(() => []);
  for (const megabytes of [1, 1000]) {
    const pane = await agentWith(megabytes);
    for (const [at, args] of commands.entries()) {
      const whole = /list|report/.test(args[0]) ? args : [...args, "--pane", pane.name];
      // With nothing remembered of the transcript.
      fs.rmSync(world.path("home/.local/state/selfcycle/transcripts"), { recursive: true, force: true });
      costs[at].push({ first: await costOf(world, whole, 1), ...(await costOf(world, whole, 7)) });
    }
  }
  for (const [at, [small, large]] of costs.entries()) {
    // It lists every checkpoint of the conversation.
    const mayReadAll = commands[at][0] === "checkpoints";
    const isFlat =
      large.first.megabytes < 1.5 * small.first.megabytes &&
      (mayReadAll || large.milliseconds < 2 * small.milliseconds);
    report(
      `${commands[at].join(" ")}, 1 GB`,
      `${shown(large)}; at first ${shown(large.first)}`,
      `as with 1 MB: ${shown(small)}`,
      isFlat,
    );
  }
} finally {
  await world.destroy();
}
printFigures();
