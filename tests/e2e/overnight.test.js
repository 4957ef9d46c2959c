// A pause in the evening, and what the morning makes of it.

import assert from "node:assert/strict";

import { agents, armSweep, sweepSays } from "../rig/fleet.js";
import { killServer, restored } from "../rig/lost.js";
import { fullOnly, scenario } from "../rig/scenario.js";
import { agentRuns, assertResumed, handed, pausesWith, setUp } from "../rig/steering.js";
import { until } from "../rig/system.js";

const ASKS = { flags: "--permission-mode manual" };
const arePaused = async (world) => (await world.json("list")).panes.map(({ agent }) => agent.paused);

async function askPermission(pane) {
  await pane.say("{{bash:touch allowed}}");
  await pane.shows(/Do you want to proceed/);
}

scenario("a resume cancels the pause that a permission question has held all night", async (world) => {
  const [pane] = await agents(world, 1, ASKS);
  await askPermission(pane);
  const evening = await armSweep(world, "pause", "--all");
  await sweepSays(world, evening, /1 waiting for a person/);
  assert.match((await world.cli("resume", "--all", "--dry-run")).stdout, /a pause is under way, which this undoes/);
  const morning = await world.json("resume", "--all", "--wait");
  assert.deepEqual(
    [morning.state, morning.panes[0].reason],
    ["done", "the pause was cancelled before it reached the agent"],
  );
  await sweepSays(world, evening, /^aborted/);
  await pane.answer("Yes");
  await pane.ready();
  assert.deepEqual(
    [world.exists("home/project/a0/allowed"), await pane.prompts("[selfcycle"), await arePaused(world)],
    [true, [], [false]],
  );
});

scenario("pause --all reaches an agent that is between two processes, and one whose refresh holds", async (world) => {
  const [restarting, serving] = await agents(world, 2);
  pausesWith(world);
  await serving.converse("{{task:sleep 600}}");
  await world.reaches(await world.arm("refresh", serving), "holding", /background task/);
  const point = world.pauseAt("launcher-before-commit");
  await world.arm("refresh", restarting);
  await point.reached();
  const id = await armSweep(world, "pause", "--all");
  point.release();
  await sweepSays(world, id, /^done: 2 of 2/);
  assert.deepEqual(await arePaused(world), [true, true]);
});

fullOnly("a paused agent takes a person's prompt, and another agent's only after the resume", async (world) => {
  const [sender, paused] = await agents(world, 2);
  assert.match(
    (await world.cli("pause", "--pane", paused.name, "--dry-run")).stdout,
    /can be paused[^]*spends no turn/,
  );
  await world.reaches(await world.arm("pause", paused), "done", /spent no turn/);
  const said = await agentRuns(world, sender, `selfcycle compact --pane ${paused.name} later`);
  const [, waiting] = said.match(/cycle=(\w+).*\nWaiting for the paused agent to be resumed/);
  await world.reaches(waiting, "holding", /resumed/);

  assert.match(
    await agentRuns(world, sender, `selfcycle resume --pane ${paused.name}`),
    /^SELFCYCLE_ABORT a person has paused a1/,
  );
  await paused.assertDelivered(await world.arm("send", paused, "still there?"), "still there?");
  await world.reaches(await world.arm("refresh", paused), "done");
  assert.deepEqual([await arePaused(world), (await world.cycle(waiting)).state], [[false, true], "holding"]);
  await world.reaches(await world.arm("resume", paused), "done");
  await paused.assertDelivered(waiting, "later", { note: /from the agent a0/ });
});

fullOnly(
  "after pause --all, a reboot, restore and resume --all, each of six agents does what it did before",
  async (world) => {
    await setUp(world);
    world.exportAtLogin();
    const panes = [...(await agents(world, 5)), ...(await agents(world, 1, ASKS))];
    const [, working, failing, messaging, tasked, asking] = panes;
    pausesWith(world);
    await failing.say("{{error:400}}");
    await messaging.say("{{bash:selfcycle message 'next step'; sleep 600}}");
    await world.logs(/left itself message/);
    await messaging.press("Escape");
    await tasked.converse("{{task:sleep 600}}");
    await tasked.status("shell");
    await askPermission(asking);
    await working.say("{{hold:turn}}");
    await working.status("busy");

    const evening = await armSweep(world, "pause", "--all");
    await world.logs(/queued behind/);
    world.model.release("turn");
    await sweepSays(world, evening, /5 of 6 done, 1 waiting for a person/);
    const sessionsAsked = (text) =>
      world.model
        .asked(text)
        .map(({ session }) => session)
        .toSorted();
    const before = await killServer(world, panes);
    const sessionsOf = (...places) => places.map((at) => before[at].sessionId).toSorted();
    assert.deepEqual(sessionsAsked("Please pause"), sessionsOf(1, 4));

    const back = await restored(world);
    for (const [at, pane] of back.entries()) await pane.assertRestarted(before[at]);
    assert.deepEqual([await arePaused(world), handed(world)], [Array(6).fill(true), []]);
    const morning = await world.json("resume", "--all", "--wait");
    assert.equal(morning.state, "done", JSON.stringify(morning));
    const cycleOf = (at) => morning.panes.find(({ name }) => name === `a${at}`).cycle;
    for (const at of [1, 4]) await assertResumed(world, back[at], cycleOf(at));
    await until("the message", () => handed(world, before[3].sessionId)[0] === "next step");
    assert.deepEqual(sessionsAsked("You are no longer paused"), sessionsOf(3, 5));
    for (const at of [0, 2]) assert.deepEqual(await back[at].prompts("[selfcycle"), []);
    assert.deepEqual(await arePaused(world), Array(6).fill(false));
    assert.deepEqual(
      (await world.json("continue", "--all", "--wait")).panes.map(({ name }) => name),
      ["a2"],
    );
  },
);
