// An agent keeps its id, name, history and exemption wherever it goes, and its cycles run in order.

import assert from "node:assert/strict";

import { agents } from "../rig/fleet.js";
import { killServer } from "../rig/lost.js";
import { fullOnly, onBoth, scenario } from "../rig/scenario.js";
import { killWithGuard, until } from "../rig/system.js";

/** The prompts of the cycles that `status --pane` shows, oldest first. */
async function history(world, pane) {
  return (await world.json("status", "--pane", pane.name)).cycles.map(({ prompt }) => prompt).reverse();
}

async function send(world, pane, text) {
  await world.reaches(await world.arm("send", pane, text), "done");
}

async function identity(world, pane) {
  const { agent_id, name, exempt } = await world.listed(pane);
  return { agent_id, name, exempt };
}

fullOnly("after a reboot has dealt the pane ids anew, each agent's history is its own, and whole", async (world) => {
  world.exportAtLogin();
  const [first, second] = await agents(world, 2);
  await send(world, first, "first, before");
  await send(world, second, "second, before");
  await world.cli("exempt", "--pane", first.name);
  const identities = [await identity(world, first), await identity(world, second)];
  const [firstBefore, secondBefore] = await killServer(world, [first, second]);

  // The second agent is resumed by hand in the first one's old pane id. A restore then gives the first the other id.
  const secondAfter = await world.pane({ cwd: secondBefore.cwd, name: "by-hand" });
  assert.equal(secondAfter.name, first.name);
  assert.deepEqual(await history(world, secondAfter), []);
  assert.deepEqual(await history(world, second), []);
  await secondAfter.shell(`claude --resume ${secondBefore.sessionId}`);
  await secondAfter.ready();
  const { panes } = await world.json("restore", "--wait");
  const firstAfter = await world.opened(panes[0].pane);
  assert.equal(firstAfter.name, second.name);
  await firstAfter.assertRestarted(firstBefore);

  await send(world, secondAfter, "second, after");
  assert.deepEqual(await history(world, firstAfter), ["first, before", null]);
  assert.deepEqual(await history(world, secondAfter), ["second, before", "second, after"]);
  assert.deepEqual([await identity(world, firstAfter), await identity(world, secondAfter)], identities);
  for (const [pane, { agent_id }] of [
    [firstAfter, identities[0]],
    [secondAfter, identities[1]],
  ]) {
    const everyEvent = (await world.json("logs")).events;
    const own = everyEvent.filter((event) => event.agent_id === agent_id);
    assert.ok(own.length > 5);
    assert.deepEqual((await world.json("logs", "--pane", pane.name)).events, own);
  }
});

onBoth("an agent is the same after /clear and a restart, and its successor in the pane is not", async (world) => {
  const pane = await world.agent();
  await send(world, pane, "before");
  await world.cli("exempt", "--pane", pane.name);
  const original = await identity(world, pane);
  assert.deepEqual([original.name, original.exempt], ["project", true]);

  // The conversation changes while a refresh holds, and no list sees that.
  const { sessionId } = await pane.agent();
  await pane.draft("/clear");
  const refresh = await world.arm("refresh", pane);
  await world.reaches(refresh, "holding", /draft/);
  await pane.press("Enter");
  await world.reaches(refresh, "done");
  assert.notEqual((await pane.agent()).sessionId, sessionId);
  assert.deepEqual(await identity(world, pane), original);
  assert.deepEqual(await history(world, pane), ["before", null]);

  await pane.ready();
  await pane.say("/exit");
  await pane.shows(/shell\$\n$/);
  assert.deepEqual(await history(world, pane), ["before", null]);
  await pane.shell("claude");
  await pane.ready();
  assert.deepEqual(await history(world, pane), []);
  const successor = await identity(world, pane);
  assert.deepEqual([successor.name, successor.exempt], ["project", false]);
  assert.notEqual(successor.agent_id, original.agent_id);

  await pane.say("/exit");
  await pane.shows(/shell\$\n$/);
  await world.cli("exempt", "--pane", pane.name);
  await pane.shell("claude");
  await pane.ready();
  assert.equal((await identity(world, pane)).exempt, true, "an empty pane's exemption goes to its next agent");
});

scenario("two agents in one folder have two names, which every command shows and a restart keeps", async (world) => {
  const [, second] = [await world.agent(), await world.agent()];
  const names = async () => (await world.json("list")).panes.map(({ name }) => name);
  assert.deepEqual(await names(), ["project", "project-2"]);
  await world.reaches(await world.arm("refresh", second), "done");
  assert.deepEqual(await names(), ["project", "project-2"]);
  for (const command of [["list"], ["status"], ["sweep", "--dry-run"]]) {
    assert.match((await world.cli(...command)).stdout, /\bproject-2 /, command[0]);
  }
});

onBoth("an agent's cycles run in the order in which they were armed, even past a dead watchdog", async (world) => {
  const pane = await world.agent();
  await pane.say("{{hold:turn}}");
  await pane.status("busy");
  const ids = [];
  for (const mode of ["refresh", "compact", "send"]) ids.push(await world.arm(mode, pane, `after the ${mode}`));
  await world.reaches(ids[2], "holding", new RegExp(`an earlier cycle of this agent to finish: ${ids[0]}`));
  await killWithGuard((await world.cycle(ids[1])).watchdog_pid);
  world.model.release("turn");
  await world.reaches(ids[2], "done");
  const delivered = (await pane.prompts("[selfcycle ")).map(({ text }) => text);
  assert.deepEqual(
    delivered,
    ["refresh", "compact", "send"].map((mode, index) => `[selfcycle ${ids[index]}] after the ${mode}`),
  );
});

scenario("a refresh that is told to go now does not wait for an earlier cycle that holds", async (world) => {
  const pane = await world.agent();
  await pane.draft("x");
  const earlier = await world.arm("send", pane, "earlier");
  const { waiting_for, cycle } = await world.json("refresh", "--pane", pane.name, "urgent");
  assert.equal(waiting_for, `the agent's earlier send, cycle ${earlier}`);
  await world.reaches(cycle, "holding", /earlier cycle/);
  await world.cli("proceed", cycle);
  await pane.assertDelivered(cycle, "urgent");
  await pane.assertDelivered(earlier, "earlier");
});

scenario("proceed is refused behind a cycle that is acting, and so cuts off no turn that it begins", async (world) => {
  const pane = await world.agent();
  const before = await pane.agent();
  const pause = world.pauseAt("before-submit");
  const sent = await world.arm("send", pane, "{{hold:turn}}");
  await pause.reached();
  const refresh = await world.arm("refresh", pane);
  await world.reaches(refresh, "holding", /cycle/);
  const { code, stdout } = await world.cli("proceed", refresh);
  assert.deepEqual([code, stdout.includes(`cycle ${sent} is acting on this agent`)], [1, true]);
  pause.release();
  await until("the turn", () => world.model.asked("{{hold:turn}}").length);
  await pane.assertUntouched(before);
  world.model.release("turn");
  await world.reaches(refresh, "done");
  assert.doesNotMatch((await pane.prompts()).at(-1).text, /interrupted/);
});

scenario("a follower of a pane's log goes on to the next agent in that pane", async (world) => {
  const pane = await world.agent();
  await world.reaches(await world.arm("send", pane, "for the first agent"), "done");
  const follower = world.background("logs", "--follow", "--pane", pane.name);
  await follower.says(/done: /);

  await pane.ready();
  await pane.say("/exit");
  await pane.shell("claude --permission-mode manual");
  await pane.ready();
  const cycle = await world.arm("send", pane, "for the second agent");
  await follower.says(new RegExp(cycle));
});
