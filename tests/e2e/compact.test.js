import assert from "node:assert/strict";

import { COMPACTION } from "../rig/model.js";
import { everywhere, onBoth, scenario } from "../rig/scenario.js";
import { agentRuns, boundaries } from "../rig/steering.js";
import { killWithGuard, until } from "../rig/system.js";
import { API_KEY } from "../rig/world.js";

const compactions = (world) => world.model.asked(COMPACTION);

everywhere("an agent compacts itself with a focus, and its prompt follows the boundary", async (world) => {
  const pane = await world.agent();
  const before = await pane.agent();
  const said = await agentRuns(world, pane, `selfcycle compact --focus 'keep\n the "tests"' 'carry on'`);
  const [, cycle] = said.match(/^SELFCYCLE_ARMED mode=compact cycle=(\w+) .*\n.*End your turn/);
  await pane.assertDelivered(cycle, "carry on");
  await pane.assertUntouched(before);
  const [[boundary, ...more], [request, ...repeats]] = [await boundaries(pane), compactions(world)];
  assert.deepEqual([more, repeats], [[], []]);
  assert.match(request.text, /Additional Instructions:\nkeep the "tests"\n/);
  assert.ok(request.at < world.model.asked("] carry on")[0].at);
  const { preTokens, postTokens } = boundary.compactMetadata;
  const { compaction, reason } = await world.cycle(cycle);
  assert.deepEqual(compaction, { before: preTokens, after: postTokens });
  assert.match(reason, new RegExp(`from ${preTokens} to ${postTokens} tokens`));
});

everywhere("with no prompt it only compacts, and says when there is nothing to compact", async (world) => {
  const pane = await world.agent();
  const first = await world.json("compact", "--pane", pane.name, "--wait");
  assert.deepEqual([first.state, first.compaction.before], ["done", 105]);
  assert.doesNotMatch(compactions(world)[0].text, /Additional Instructions/);
  await world.reaches(await world.arm("compact", pane), "failed", /Not enough messages/);
  assert.deepEqual([(await boundaries(pane)).length, world.model.requests.length], [1, 2]);
});

onBoth("a failed compaction still delivers the prompt, which says so", async (world) => {
  const pane = await world.agent();
  const cycle = await world.arm("compact", pane, "--focus", "{{error:400}}", "go on");
  await world.reaches(cycle, "failed", /compaction failed.*scripted failure; the agent was told/);
  const [prompt, ...repeats] = await pane.prompts(`[selfcycle ${cycle}] go on`);
  assert.match(prompt.text, /Note from Selfcycle: Your context is as it was, because the compaction failed.*400/);
  assert.deepEqual([repeats, prompt.answered, await boundaries(pane)], [[], true, []]);
});

scenario("a hook that blocks the compaction is a failure like any other", async (world) => {
  const hooks = {
    PreCompact: [{ hooks: [{ type: "command", command: "echo not today $ANTHROPIC_API_KEY >&2; exit 2" }] }],
  };
  world.write("home/.claude/settings.json", { hooks });
  const pane = await world.agent();
  await world.reaches(await world.arm("compact", pane, "go on"), "failed", /not today.*the agent was told/);
  assert.ok(!["", "-wal"].some((part) => world.read(`${world.state}/journal.db${part}`).includes(API_KEY)));
});

for (const unwatched of [false, true]) {
  scenario(
    `Esc puts /compact back in the box, and it is not run again${unwatched ? " by a new watchdog" : ""}`,
    async (world) => {
      const pane = await world.agent();
      const cycle = await world.arm("compact", pane, "--focus", "{{hold:summary}}", "go on");
      const { watchdog_pid } = await world.reaches(cycle, "running", /compaction to finish/);
      await until("the request", () => compactions(world).length);
      if (unwatched) await killWithGuard(watchdog_pid);
      await pane.press("Escape");
      await pane.status("idle");
      await world.cli("doctor");
      await world.reaches(cycle, "failed", /a person cancelled it; the agent was told/);
      assert.equal(compactions(world).length, 1);
      assert.equal((await pane.prompts())[1].text.split("\n")[0], `[selfcycle ${cycle}] go on`);
    },
  );
}

scenario("a draft begun during the compaction needs nobody, and holds the prompt", async (world) => {
  const pane = await world.agent();
  const cycle = await world.arm("compact", pane, "--focus", "{{hold:summary}}", "go on");
  await world.reaches(cycle, "running", /compaction to finish/);
  await pane.draft("x");
  world.model.release("summary");
  await world.reaches(cycle, "holding", /draft/);
  await pane.press("BSpace");
  await pane.assertDelivered(cycle, "go on");
  assert.doesNotMatch(world.log, /someone typed/);
});

scenario("it holds for a draft, and takes no compaction of the person's for its own", async (world) => {
  const pane = await world.agent();
  await pane.draft("/compact theirs");
  const cycle = await world.arm("compact", pane, "--focus", "ours", "go on");
  await world.reaches(cycle, "holding", /draft/);
  await pane.press("Enter");
  await world.reaches(cycle, "failed", /Not enough messages/);
  assert.equal((await boundaries(pane)).length, 1);
});

scenario("an abort stops /compact before its Enter, and the prompt at any time before it commits", async (world) => {
  const pane = await world.agent();
  const beforeEnter = world.pauseAt("before-submit");
  const early = await world.arm("compact", pane, "never");
  await beforeEnter.reached();
  assert.equal((await world.cli("abort", early)).code, 0);
  beforeEnter.release();
  await world.reaches(early, "aborted");
  assert.deepEqual([await pane.box(), compactions(world)], ["", []]);

  const late = await world.arm("compact", pane, "--focus", "{{hold:summary}}", "never");
  await until("the request", () => compactions(world).length);
  assert.equal((await world.cli("abort", late)).code, 0);
  await world.reaches(late, "aborted");
  world.model.release("summary");
  await until("the boundary", async () => (await boundaries(pane)).length);
  await pane.ready();
  assert.deepEqual(await pane.prompts("never"), []);
});
