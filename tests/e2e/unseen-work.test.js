// Work that goes on while an agent looks idle.

import assert from "node:assert/strict";

import { SUBSCRIBER } from "../rig/night.js";
import { inCmux, scenario } from "../rig/scenario.js";
import { until } from "../rig/system.js";

scenario("a scheduled wake-up holds a refresh, and an agent that loses one is told", async (world) => {
  world.model.calls.wake = [
    "ScheduleWakeup",
    { delaySeconds: 1800, reason: "later", prompt: "look again", noop: false },
  ];
  const pane = await world.agent();
  await pane.converse("{{call:wake}}");
  const cycle = await world.arm("refresh", pane, "go on");
  await world.reaches(cycle, "holding", /scheduled wake-up/);
  await world.cli("proceed", cycle);
  await pane.assertDelivered(cycle, "go on", { note: /The restart ended the wake-up at \d/ });
  await pane.assertDelivered(await world.arm("refresh", pane, "no hold now"), "no hold now");
});

scenario("an active goal holds a refresh until the goal is cleared", async (world) => {
  const pane = await world.agent();
  await pane.say("/goal all tests pass");
  await pane.shows(/retrying/i);
  const cycle = await world.arm("refresh", pane, "go on");
  await world.reaches(cycle, "holding", /goal/);
  await pane.say("/goal clear");
  await world.reaches(cycle, "done");
});

scenario("a wait for the usage limit holds a refresh and a send", async (world) => {
  const pane = await world.agent({ prefix: SUBSCRIBER });
  await pane.say("{{limit:3600}}");
  await pane.shows(/Continuing automatically/);
  for (const mode of ["refresh", "send"]) {
    const cycle = await world.arm(mode, pane, "later");
    await world.reaches(cycle, "holding", /usage limit/);
    await world.cli("abort", cycle);
    await pane.assertNotDelivered(cycle);
  }
});

scenario("a turn, a background task and a draft are all named before they are cut off", async (world) => {
  const pane = await world.agent();
  await pane.converse("{{task:sleep 500}}");
  await pane.say("{{hold:turn}}");
  await pane.status("busy");
  await pane.draft("half a thought");
  const all = ["the agent's turn", "the draft in the input box", "the task `sleep 500`"];
  assert.deepEqual((await world.json("refresh", "--dry-run", "--pane", pane.name)).dry_run.would_end.toSorted(), all);
  const cycle = await world.arm("refresh", pane);
  assert.deepEqual((await world.reaches(cycle, "holding", /turn/)).would_end.toSorted(), all);
  assert.match((await world.cli("status", cycle)).stdout, /`proceed` would end .*sleep 500/);
});

scenario("a team's lead takes a send and holds a refresh, and its teammate is shown as one", async (world) => {
  const teammate = {
    description: "help",
    prompt: "rest",
    name: "bob",
    team_name: "crew",
    subagent_type: "general-purpose",
  };
  world.model.calls.hire = ["Agent", teammate];
  world.env.CLAUDE_CODE_EXPERIMENTAL_AGENT_TEAMS = "1";
  const lead = await world.agent({ flags: "--permission-mode manual --teammate-mode tmux", size: [240, 50] });
  await lead.say("{{call:hire}}");
  await until("the teammate's turn", () => world.model.asked("rest").length);
  const statuses = async () => (await world.json("list")).panes.map(({ status }) => status.kind);
  await until("a teammate in the list", async () => (await statuses()).includes("teammate"));

  await world.reaches(await world.arm("send", lead, "for the lead"), "done");
  assert.equal(world.model.asked("for the lead")[0].session, (await lead.agent()).sessionId);
  const { panes } = (await world.json("sweep", "--dry-run")).dry_run;
  assert.deepEqual(
    panes.map(({ verdict }) => verdict),
    ["goes", "skipped"],
  );
  await world.reaches(await world.arm("refresh", lead), "holding", /teammates.*bob/);
});

inCmux("a person's quiet loop holds a refresh, though it looks like cmux's own", async (world) => {
  const pane = await world.agent({ prefix: "{ while sleep 1; do :; done; } >/dev/null 2>&1 &" });
  await world.reaches(await world.arm("refresh", pane), "holding", /job/);
});
