// The agent's files, when they are huge, half written or of an unknown version.

import assert from "node:assert/strict";
import fs from "node:fs";

import { fullOnly, scenario } from "../rig/scenario.js";

fullOnly("a 50 MB line and a half-written one in the transcript hide no proof", async (world) => {
  const pane = await world.agent();
  const file = await pane.transcript();
  const enormous = `${JSON.stringify({ type: "progress", data: "x".repeat(50e6) })}\n`;
  fs.appendFileSync(file, enormous);
  await pane.draft("x");
  const cycle = await world.arm("send", pane, "past them");
  const line = `${JSON.stringify({ type: "progress", data: `[selfcycle ${cycle}] past them` })}\n`;
  fs.appendFileSync(file, enormous + line.slice(0, -5));
  assert.equal((await world.json("list")).panes[0].refusal, null);
  assert.equal((await world.cycle(cycle)).state, "holding");
  fs.appendFileSync(file, line.slice(-5));
  await pane.press("BSpace");
  await pane.assertDelivered(cycle, "past them");
  await pane.assertDelivered(await world.arm("refresh", pane, "and again"), "and again");
});

scenario("a status that has been written over a longer one is read", async (world) => {
  const pane = await world.agent();
  const entry = await pane.rested(2000);
  world.write(`home/.claude/sessions/${entry.pid}.json`, `${JSON.stringify(entry)}g open"}`);
  assert.equal((await world.json("list")).panes[0].refusal, null);
});

scenario("a version whose files we cannot read is refused, and one whose files we can is not", async (world) => {
  const pane = await world.agent();
  const before = await pane.rested(2000);
  const pretend = (fields) =>
    world.write(`home/.claude/sessions/${before.pid}.json`, { ...before, version: "3.0.0", ...fields });
  const refusal = async (mode = "refresh") => (await world.cli(mode, "--pane", pane.name, "hi")).stdout;

  pretend({});
  assert.equal((await world.json("list")).panes[0].refusal, null);
  pretend({ status: undefined, phase: "idle", startedAt: before.startedAt - 10_000 });
  assert.match(await refusal(), /^SELFCYCLE_ABORT we cannot read Claude Code 3.0.0's status/);
  pretend({ sessionId: undefined });
  assert.match(await refusal(), /^SELFCYCLE_ABORT no binding/);
  pretend({ promptedAt: before.statusUpdatedAt });
  const transcript = await pane.transcript();
  world.write(transcript, world.read(transcript).replaceAll('"type":', '"kind":'));
  for (const mode of ["refresh", "send"])
    assert.match(await refusal(mode), /^SELFCYCLE_ABORT we cannot read .*transcript/);
  pretend({ status: "busy" });
  assert.match(await refusal(), /^SELFCYCLE_ABORT we cannot read .*transcript/);
  fs.rmSync(transcript);
  pretend({ version: "2.1.300", promptedAt: undefined, startedAt: before.startedAt - 60_000 });
  assert.match(await refusal(), /^SELFCYCLE_ABORT the conversation is not on disk/);
  await pane.assertUntouched(before);
  assert.deepEqual([(await world.json("status")).cycles, await pane.box()], [[], ""]);
});
