// Cycles that agents arm: who armed them, and the brake that they share with messages.

import assert from "node:assert/strict";

import { agents } from "../rig/fleet.js";
import { scenario } from "../rig/scenario.js";
import { agentRuns } from "../rig/steering.js";
import { until } from "../rig/system.js";

const lastResult = (world) => JSON.stringify(world.model.requests.at(-1).messages.slice(-2));

scenario(
  "an agent that refreshes itself in a loop meets the limit, and chain --stop ends such a loop",
  async (world) => {
    world.configure("[messages]\nmax_depth = 2");
    const pane = await world.agent();
    world.model.rules = [[/go on$/, "{{bash:selfcycle refresh 'go on'}}"]];
    await pane.say("go on");
    await until("the refusal", () => /reached the limit of 2/.test(lastResult(world)));
    await pane.ready();
    assert.equal((await pane.prompts("] go on")).length, 2);
    assert.match(world.log, /project has gone on 2 times with no word from a person/);

    world.configure("");
    const betweenProcesses = world.pauseAt("launcher-before-commit");
    await pane.say("now go on");
    await betweenProcesses.reached();
    assert.match((await world.cli("chain", "--stop", "--pane", pane.name)).stdout, /1 of at most 200.*stopped/);
    betweenProcesses.release();
    await world.reaches(await world.nthCycle(3), "aborted");
    assert.equal((await pane.prompts("] go on")).length, 2);

    world.model.rules = [];
    assert.match(await agentRuns(world, pane, "selfcycle send again"), /^SELFCYCLE_ARMED/);
  },
);

scenario("a prompt from another agent names its sender, and two agents share one count", async (world) => {
  world.configure("[messages]\nmax_depth = 3");
  const [first, second] = await agents(world, 2);
  const sendTo = (pane, word) => `{{bash:selfcycle send --pane ${pane.name} ${word}}}`;
  world.model.rules = [
    [/^start|\] pong/, sendTo(second, "ping")],
    [/\] ping/, sendTo(first, "pong")],
  ];
  await first.say("start");
  await world.logs(/a1 has gone on 3 times/);
  const cycles = (await world.json("status")).cycles.toReversed();
  assert.deepEqual(
    cycles.map(({ armed_by }) => `${armed_by.kind} ${armed_by.name}`),
    ["agent a0", "agent a1", "agent a0"],
  );
  await second.assertDelivered(cycles[0].id, "ping", {
    note: /^This comes from the agent a0, and not from the person\.$/,
  });
  assert.match(
    (await world.cli("status", cycles[1].id)).stdout,
    /\(by the agent a1\)[^]*armed a send of .*, by the agent a1/,
  );

  world.model.rules = [];
  await world.cli("chain", "--stop", "--pane", second.name);
  assert.match(
    await agentRuns(world, first, `selfcycle refresh --pane ${second.name} --when now`),
    /^SELFCYCLE_ABORT a person has stopped the chain of a1/,
  );
  const own = await world.arm("send", second, "from me");
  await second.assertDelivered(own, "from me");
  assert.deepEqual((await world.cycle(own)).armed_by, { kind: "person" });
  const [, id] = (await agentRuns(world, first, `selfcycle sweep --pane ${second.name} hello`)).match(/cycle=(\w+)/);
  assert.equal((await world.json("status", id)).sweeps[0].armed_by.name, "a0");
  await until(
    "the sweep's prompt",
    async () => (await second.prompts("hello\n\nNote from Selfcycle: This comes from the agent a0")).length,
  );
});
