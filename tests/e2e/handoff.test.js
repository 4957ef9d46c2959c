import assert from "node:assert/strict";
import fs from "node:fs";

import { crash, restored } from "../rig/lost.js";
import { NO_RETRIES, watch } from "../rig/night.js";
import { fullOnly, onBoth, scenario } from "../rig/scenario.js";
import {
  agentRuns,
  boundaries,
  CHECKPOINT,
  go,
  handed,
  PAUSE,
  pause,
  pausesWith,
  setUp,
  UNTIL_GO,
} from "../rig/steering.js";
import { find, until } from "../rig/system.js";
import { realAgent } from "../rig/world.js";

const NOTE = `A word before the fields.\n\n${CHECKPOINT}\n${Array.from(
  { length: 200 },
  (_, line) => `  ${line}. "é" $HOME \`id\` <b> stays as it is`,
).join("\n")}\nThe last line.`;

/** Waits for `done`. Checks that a new process has a new conversation, whose first prompt is the whole note. */
async function assertHandedOff(world, pane, id, before, note = CHECKPOINT) {
  const { handoff } = await world.reaches(id, "done");
  const after = await until("the new agent", () => pane.agent());
  assert.deepEqual([handoff.from, handoff.to], [before.sessionId, after.sessionId]);
  assert.notEqual(after.sessionId, before.sessionId);
  assert.equal(await find(before.pid), undefined);
  const [first] = await pane.prompts();
  assert.ok(first.answered && first.text.includes(note), first.text);
  assert.equal(world.model.asked(`[selfcycle ${id}]`).length, 1);
  return first.text;
}

onBoth("a hand-off begins a conversation with every line of the note, and --back returns", async (world) => {
  const pane = await world.agent({ flags: "--permission-mode acceptEdits --model sonnet" });
  await pause(world, pane);
  await pane.converse("the password is quince");
  const [before, oldFile, { agent_id }] = [await pane.agent(), await pane.transcript(), await world.listed(pane)];
  const asked = world.model.requests.at(-1);

  pausesWith(world, `{{say:${NOTE}}}`);
  const id = await world.arm("handoff", pane, "Start with the refunds");
  assert.match(await assertHandedOff(world, pane, id, before, NOTE), /Start with the refunds/);
  const fresh = world.model.requests.at(-1);
  assert.doesNotMatch(JSON.stringify(fresh.messages), /quince/);
  assert.deepEqual([fresh.model, (await pane.prompts())[0].mode], [asked.model, "acceptEdits"]);
  assert.match(fs.readFileSync(oldFile, "utf8"), /quince/);
  assert.match((await world.cli("status", id)).stdout, new RegExp(`From conversation ${before.sessionId}`));
  const list = await world.json("list");
  assert.deepEqual([list.panes.find(({ agent }) => agent).agent_id, list.lost], [agent_id, []]);

  await world.reaches(await world.arm("handoff", pane, "--back", "What was the password?"), "done");
  assert.equal((await pane.ready()).sessionId, before.sessionId);
  assert.match(JSON.stringify(world.model.requests.at(-1).messages), /quince[^]*What was the password/);
  const again = await world.cli("handoff", "--back", "--pane", pane.name);
  assert.match(again.stdout, /^SELFCYCLE_ABORT .*none to go back to/);
});

scenario("nothing stops without a new note, and a note that a turn overtakes is written again", async (world) => {
  const pane = await world.agent();
  await pause(world, pane);
  const before = await pane.agent();

  for (const [answer, why] of [
    ["{{say:I would rather not.}}", /no note/],
    ["{{error:400}}", /wrote no note/],
  ]) {
    pausesWith(world, answer);
    await world.reaches(await world.arm("handoff", pane), "failed", why);
    await pane.assertUntouched(before);
  }

  const newer = `${CHECKPOINT}\nAlso: one more thing.`;
  world.model.rules = [
    [/pause\] Please/, `{{say:${CHECKPOINT}}}`],
    [/pause 2\] Please/, `{{say:${newer}}}`],
  ];
  const step = world.pauseAt("before-prepare");
  const id = await world.arm("handoff", pane);
  await step.reached();
  await pane.converse("one more thing");
  step.release();
  await assertHandedOff(world, pane, id, before, newer);
});

scenario("an agent hands itself off, and its queue and its message follow it", async (world) => {
  await setUp(world);
  pausesWith(world);
  const pane = await world.agent();
  const before = await pane.agent();
  const commands = "selfcycle message 'a reminder'; selfcycle handoff 'Next: refunds'; selfcycle send --queue later";
  const printed = await agentRuns(world, pane, commands);
  const [, id] = printed.match(/SELFCYCLE_ARMED mode=handoff cycle=(\w+)/);

  assert.match(await assertHandedOff(world, pane, id, before), /Next: refunds/);
  await until("the queued prompt", async () => (await pane.prompts("] later"))[0]?.answered);
  assert.deepEqual(handed(world, pane.lastSeen.sessionId), ["a reminder"]);
  assert.deepEqual([handed(world).length, world.model.asked("] later").length], [1, 1]);
});

const IN_A_ROW = 10;

fullOnly(
  `the rule hands off a full context ${IN_A_ROW} times in a row, and stops at the chain's limit`,
  async (world) => {
    const pane = await world.agent();
    // Each conversation begins small, calls a tool, and is full by the end of that first turn.
    let notes = 0;
    world.model.rules = [
      [PAUSE, () => `{{say:${CHECKPOINT}\nThis is note ${++notes}.}}`],
      [/You have handed your work off/, "{{bash:true}}"],
    ];
    world.model.tokensFor = (text) => (text.includes("handed your work off") ? 100 : 220_000);
    await watch(world, `[rules]\nfull_context = "handoff"\ncontext_percent = 50\n[messages]\nmax_depth = ${IN_A_ROW}`);
    await pane.say("work");

    const limit = /the rule full_context leaves project alone until you speak to it/;
    await until("the chain's limit", () => limit.test(world.log), { seconds: 30 * IN_A_ROW });
    const firstPrompts = world.model.asked("You have handed your work off");
    assert.deepEqual(
      firstPrompts.map(({ text }) => text.includes(CHECKPOINT) && Number(text.match(/This is note (\d+)/)[1])),
      Array.from({ length: IN_A_ROW }, (_, index) => index + 1),
    );
    assert.equal(new Set(world.model.requests.map(({ session }) => session)).size, IN_A_ROW + 1);
    const { cycles } = await world.json("status");
    assert.deepEqual(
      cycles.map(({ rule, state }) => [rule, state]),
      Array(IN_A_ROW).fill(["full_context", "done"]),
    );
  },
);

fullOnly("the rule compacts a full context once, at the end of the turn", async (world) => {
  const pane = await world.agent();
  await watch(world, '[rules]\nfull_context = "compact"');
  world.model.tokensFor = (text) => (text === "work" ? 320_000 : 100);
  await pane.say("work");
  await world.reaches(await world.nthCycle(), "done");
  await pane.converse("more");
  assert.deepEqual([(await boundaries(pane)).length, (await world.json("status")).cycles.length], [1, 1]);
});

fullOnly("a hand-off keeps the model of a resumed agent, and outlasts a refresh and a crash", async (world) => {
  world.exportAtLogin();
  pausesWith(world);
  const pane = await world.agent({ flags: "--model sonnet" });
  const { sessionId } = await pane.agent();
  await pane.say("/exit");
  await pane.shell(`claude --resume ${sessionId}`);
  await pane.ready();
  await pane.converse("again");
  await assertHandedOff(world, pane, await world.arm("handoff", pane), await pane.agent());

  const fresh = await pane.ready();
  await pane.assertDelivered(await world.arm("refresh", pane, "one"), "one");
  await crash(world, pane);
  await restored(world);
  await pane.assertRestarted(fresh);
  await pane.converse("two");
  assert.equal(new Set(world.model.requests.map(({ model }) => model)).size, 1);
});

fullOnly(
  "an abort after the note leaves the agent where it was, and cycles behind a hand-off follow it",
  async (world) => {
    pausesWith(world);
    const [pane, neighbour] = [await world.agent(), await world.agent()];
    const [before, other] = [await pane.agent(), await neighbour.agent()];
    const step = world.pauseAt("before-prepare");
    const aborted = await world.arm("handoff", pane);
    await step.reached();
    assert.equal((await world.cli("abort", aborted)).code, 0);
    step.release();
    await world.reaches(aborted, "aborted");
    await pane.assertUntouched(before);

    await pane.say("{{hold:turn}}");
    await pane.status("busy");
    const id = await world.arm("handoff", pane);
    const send = await world.arm("send", pane, "afterwards");
    assert.match((await world.cli("handoff", "--pane", pane.name)).stdout, /^SELFCYCLE_ABORT /);
    world.model.release("turn");
    await assertHandedOff(world, pane, id, before);
    await pane.assertDelivered(send, "afterwards");
    await neighbour.assertUntouched(other);
  },
);

fullOnly("an agent whose new conversation cannot be given the note is taken back to the old", async (world) => {
  pausesWith(world);
  const pane = await world.agent({ prefix: "FLAVOUR=quince" });
  const before = await pane.agent();
  world.script("claude", `[[ $* != *--session-id* ]] || unset FLAVOUR\nexec -a claude ${realAgent} "$@"`);
  const id = await world.arm("handoff", pane);
  await world.reaches(id, "failed", /the hand-off was undone \(the agent came back without .*FLAVOUR/);
  await pane.assertRestarted(before);
  assert.match((await pane.prompts(`[selfcycle ${id}]`))[0].text, /Resume your paused work/);
});

fullOnly("the rule gives way to an API error and to the agent's own hand-off", async (world) => {
  pausesWith(world);
  const pane = await world.agent({ prefix: NO_RETRIES });
  await watch(world, '[rules]\nfull_context = "handoff"\nauto_continue = true\nretry_secs = 2');
  world.model.tokensFor = (text) => (text.includes("{{bash:") ? 320_000 : 100);
  world.model.rules.push([/^$/, "{{hold:error}} {{error:529}}"]);
  await pane.say("{{bash:true}}");
  const ofRule = await world.nthCycle();
  world.model.release("error");
  await world.reaches(ofRule, "aborted", /API error/);
  await world.reaches(await world.nthCycle(2), "done");
  assert.equal(world.model.asked("An API error stopped you").length, 1);

  pausesWith(world);
  const before = await pane.ready();
  await pane.say(`{{bash:${UNTIL_GO}; selfcycle handoff 'my own words'}}`);
  const waiting = await world.nthCycle(3);
  go(world);
  await world.reaches(waiting, "aborted");
  assert.match(await assertHandedOff(world, pane, await world.nthCycle(4), before), /my own words/);
});

fullOnly("a request for a note that met an API error is withdrawn as the agent is continued", async (world) => {
  pausesWith(world, "{{error:529}}");
  const pane = await world.agent({ prefix: NO_RETRIES });
  await watch(world, "[rules]\nauto_continue = true\nretry_secs = 2");
  await world.reaches(await world.arm("handoff", pane), "failed");
  await until("the retry", () => world.model.asked("write no note and do not pause").length);
});
