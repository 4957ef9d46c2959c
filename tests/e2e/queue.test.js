// Prompts that wait in an agent's queue, with no app running.

import assert from "node:assert/strict";
import fs from "node:fs";

import { falseClock } from "../doubles/clock.js";
import { agents } from "../rig/fleet.js";
import { crash, killServer, restored } from "../rig/lost.js";
import { busy, dispatcherOf, enqueue, queue, queueSays, sent, untilSent } from "../rig/queue.js";
import { fullOnly, needsLinux, onBoth, scenario } from "../rig/scenario.js";
import { agentRuns } from "../rig/steering.js";
import { kill, killWithGuard, processes, until } from "../rig/system.js";
import { API_KEY } from "../rig/world.js";

const exitOf = async (world, ...args) => (await world.cli(...args)).code;

onBoth("ten prompts and a timed one arrive once each and in order, across a refresh and two kills", async (world) => {
  const pane = await world.agent();
  const before = await busy(pane, "first");
  const texts = Array.from({ length: 10 }, (_, index) => `step ${index + 1}`);
  texts[2] += " {{hold:third}}";
  texts[5] += " {{hold:sixth}}";
  const tomorrow = await enqueue(world, "project", "--in", "1d", "not today");
  const ids = [];
  for (const text of texts) ids.push(await enqueue(world, "project", "--queue", text));
  const timed = await enqueue(world, "project", "--in", "2s", "timed");
  world.model.release("first");

  await until("the third prompt", () => world.model.asked("step 3").length);
  const refresh = await world.arm("refresh", pane);
  const typing = world.pauseAt("after-submit");
  world.model.release("third");
  await world.reaches(refresh, "done");
  await pane.assertRestarted(before);
  await killWithGuard(await typing.reached());
  typing.release();
  await until("the sixth prompt", () => world.model.asked("step 6").length);
  await kill(await dispatcherOf(world));
  world.model.release("sixth");

  await untilSent(world, "timed");
  assert.deepEqual(sent(world), [...texts, "timed"]);
  for (const [index, id] of [...ids, timed].entries()) await pane.assertDelivered(id, [...texts, "timed"][index]);
  assert.equal(await exitOf(world, "wait", "-p", "project"), 0);
  const turns = (await pane.records()).filter(({ subtype }) => subtype === "turn_duration");
  assert.equal(turns.length, 2 + 11);
  assert.deepEqual(await queue(world), [[tomorrow, "waiting"]]);
  assert.match(world.log, /the watchdog had died/);
});

scenario("a queue is shown, reordered and cancelled, also while its first prompt waits at a draft", async (world) => {
  const pane = await world.agent();
  await pane.draft("x");
  const ids = {};
  for (const text of ["a", "b", "c", "d"]) ids[text] = await enqueue(world, "project", "--queue", text);
  ids.later = await enqueue(world, "project", "--in", "1h", "later");
  await world.reaches(ids.a, "holding", /draft/);
  const shown = (await world.cli("queue")).stdout;
  assert.match(shown, new RegExp(`^project +1 +${ids.a} +sending +a\nproject +2 +${ids.b} +in turn +b$`, "m"));
  assert.match((await world.cli("list")).stdout, /^project .* 5 queued$/m);

  assert.equal(await exitOf(world, "queue", "move", ids.c, "1"), 0);
  await world.reaches(ids.c, "holding", /draft/);
  assert.equal(await exitOf(world, "queue", "cancel", ids.b, "nope"), 2);
  assert.equal(await exitOf(world, "abort", ids.b), 0);
  // A plain send is not refused for the queue's sake, and goes first.
  const plain = await world.arm("send", pane, "plain");
  await world.reaches(plain, "holding", /draft/);
  assert.equal(await exitOf(world, "queue", "send", ids.later), 0);
  await pane.press("BSpace");
  assert.equal(await exitOf(world, "wait", "-p", "project"), 0);
  assert.deepEqual(sent(world).toSorted(), ["a", "c", "d", "later", "plain"]);
  assert.deepEqual(sent(world).slice(2), ["c", "a", "d"]);
  assert.deepEqual([(await world.cycle(ids.a)).state, (await world.cycle(ids.b)).state], ["done", "aborted"]);
  assert.match((await world.cli("queue", "cancel", ids.a)).stdout, /too late/);
  await until("the dispatcher's end", async () => !(await processes()).some(({ command }) => isOurs(command)));
  assert.deepEqual(fs.readdirSync(`${world.state}/queue`), []);

  function isOurs(command) {
    return command.includes(`dispatcher ${world.state}`);
  }
});

fullOnly("plain sends keep their order among queued prompts, and timed prompts that of their times", async (world) => {
  const pane = await world.agent();
  const queued = await enqueue(world, "project", "--queue", "{{hold:reply}}");
  await world.reaches(queued, "running", /waiting for the reply/);
  await enqueue(world, "project", "--in", "3s", "later");
  await enqueue(world, "project", "--in", "0s", "sooner");
  await world.arm("send", pane, "{{bash:touch began; sleep 2}}");
  await world.arm("send", pane, "one");
  world.model.release("reply");
  await until("the tool", () => world.exists("home/project/began"));
  await world.arm("send", pane, "two");
  await untilSent(world, "later");
  assert.deepEqual(sent(world).slice(2), ["one", "two", "sooner", "later"]);
});

scenario("a prompt that is cancelled at the moment of its arming is never sent", async (world) => {
  await world.agent();
  const arming = world.pauseAt("queue-before-arm");
  const id = await enqueue(world, "project", "--queue", "never");
  await arming.reached();
  assert.equal(await exitOf(world, "queue", "cancel", id), 0);
  await enqueue(world, "project", "--queue", "next");
  arming.release();
  await untilSent(world, "next");
  assert.deepEqual(sent(world), ["next"]);
});

fullOnly("a queue waits while its agent is paused, and outlives a reboot and /clear", async (world) => {
  world.exportAtLogin();
  const [pane, other] = await agents(world, 2);
  await pane.draft("x");
  const first = await enqueue(world, "a0", "--queue", "one");
  await world.reaches(first, "holding", /draft/);
  assert.equal(await exitOf(world, "pause", "-p", "a0", "--wait"), 0);
  await pane.press("BSpace");
  await queueSays(world, /paused agent to be resumed/);
  await enqueue(world, "a0", "--queue", "two");
  await pane.assertDelivered(await world.arm("send", pane, "a person's word"), "a person's word");
  assert.match((await world.cli("wait", "-p", "a0")).stdout, /^a0: it is paused/);

  await killWithGuard(await dispatcherOf(world));
  await killServer(world, [pane, other]);
  await enqueue(world, "a0", "--queue", "three");
  const [back] = await restored(world);
  await queueSays(world, /paused agent to be resumed/);
  assert.deepEqual(sent(world), ["a person's word"]);
  assert.equal(await exitOf(world, "resume", "-p", "a0", "--wait"), 0);
  await untilSent(world, "three");

  const { sessionId } = await back.ready();
  const later = await enqueue(world, "a0", "--in", "1h", "four");
  await back.say("/clear");
  await until("a new conversation", async () => ![sessionId, undefined].includes((await back.agent())?.sessionId));
  await world.cli("queue", "send", later);
  await back.assertDelivered(later, "four");
  assert.deepEqual(sent(world), ["a person's word", "one", "two", "three", "four"]);
});

fullOnly("a crash in the middle of a prompt's turn repeats nothing, and an exit stops the queue", async (world) => {
  world.exportAtLogin();
  const pane = await world.agent();
  const first = await enqueue(world, "project", "--queue", "{{bash:touch began; sleep 600}}");
  await enqueue(world, "project", "--queue", "two");
  await world.reaches(first, "done");
  await until("the tool", () => world.exists("home/project/began"));
  await kill((await pane.agent()).pid);
  await queueSays(world, /to be restored/);
  assert.match((await world.cli("reply", first, "--wait")).stderr, /it is lost/);
  await restored(world);
  assert.equal(await exitOf(world, "wait", "-p", "project"), 0);
  assert.deepEqual(sent(world).slice(1), ["Check what your last step completed, then carry on with the task.", "two"]);
  const cutOff = await world.cli("reply", first);
  assert.deepEqual([cutOff.code, cutOff.stdout], [1, ""]);

  const { sessionId } = await crash(world, pane);
  const third = await enqueue(world, "project", "--queue", "three");
  const fourth = await enqueue(world, "project", "--queue", "four");
  await world.cli("restore", "--forget");
  await queueSays(world, /its agent has exited/);
  const again = await world.agent({ flags: `--permission-mode manual --resume ${sessionId}`, prompted: false });
  assert.equal(await exitOf(world, "wait", "-p", again.name), 4);
  assert.equal(await exitOf(world, "reply", fourth, "--wait"), 4);
  assert.equal(sent(world).length, 3);
  await world.cli("queue", "send", third);
  await untilSent(world, "four");
  assert.deepEqual(sent(world).slice(3), ["three", "four"]);
});

fullOnly("an API error or Esc holds the prompts that were queued before, and no timed prompt", async (world) => {
  const pane = await world.agent();
  await busy(pane, "first");
  for (const text of ["{{error:400}}", "two {{hold:two}}", "three"]) await enqueue(world, "project", "--queue", text);
  world.model.release("first");
  await queueSays(world, /a turn that ends well.*scripted failure/);
  const waited = await world.cli("wait", "-p", "project");
  assert.deepEqual([waited.code, (await pane.prompts("[selfcycle")).length], [1, 1]);
  assert.match(waited.stdout, /its last turn failed: .*scripted failure/);

  const behind = await world.json("reply", (await queue(world))[0][0], "--wait");
  assert.deepEqual([behind.state, /its queue waits/.test(behind.reason)], ["needs_person", true]);

  await enqueue(world, "project", "--in", "1s", "carry on");
  await until("the second prompt", () => world.model.asked("two").length);
  await pane.press("Escape");
  await queueSays(world, /a turn that ends well/);
  assert.deepEqual(sent(world).slice(-2), ["carry on", "two {{hold:two}}"]);
  assert.equal(await exitOf(world, "queue", "cancel", "--all", "-p", "project"), 0);
  assert.deepEqual(await queue(world), []);
});

fullOnly(
  "after a sleep, a prompt that is a little late says so, and one that is over an hour late is not sent",
  async (world) => {
    const pane = await world.agent();
    const clock = falseClock(world);
    const missed = await enqueue(world, "project", "--in", "10m", "missed", { env: clock.env });
    const late = await enqueue(world, "project", "--in", "100m", "late", { env: clock.env });
    clock.jump(2 * 60 * 60 + 30);
    await pane.assertDelivered(late, "late", { note: /^This prompt comes 20m after the time that it was set for/ });
    assert.match((await world.cycle(late)).reason, /it was 20m late/);
    assert.deepEqual(await queue(world), [[missed, "stuck"]]);
    assert.match(world.log, /WARN project .* is stuck, because its time passed 1h 50m earlier, while the machine was/);
    assert.match((await world.cli("list")).stdout, /1 queued, 1 stuck/);
    await pane.assertDelivered(await enqueue(world, "project", "--queue", "not blocked"), "not blocked");
    assert.deepEqual(sent(world), ["late", "not blocked"]);
  },
  { skip: needsLinux("a false clock") },
);

fullOnly("a queue has limits, takes callers at once, and keeps a secret in one private file", async (world) => {
  await world.agent();
  const add = (...args) => world.json("send", "-p", "project", ...args);
  const { cycle } = await add("--in", "1h", `use ${API_KEY}`);
  assert.equal(world.stored().filter((text) => text.includes(API_KEY)).length, 1);
  assert.equal(fs.statSync(`${world.state}/queue/${cycle}.json`).mode & 0o777, 0o600);
  assert.equal((await world.json("queue")).queue[0].prompt, "use [redacted]");

  const replies = [];
  const caller = async () => {
    for (let count = 0; count < 26; count++) replies.push(await add("--in", "1h", "more"));
  };
  await Promise.all([caller(), caller(), caller(), caller()]);
  const refusals = replies.filter(({ armed }) => !armed);
  assert.deepEqual([refusals.length, (await queue(world)).length], [5, 100]);
  assert.deepEqual([...new Set(refusals.map(({ kind }) => kind))], ["queue_full"]);
  assert.match(refusals[0].refusal, /has 100 prompts, which is the limit/);
  assert.match((await add("--in", "31d", "x")).refusal, /30 days at most/);
  assert.match((await add("--in", "20", "x")).error, /with its unit/);
  assert.match((await add("--at", "2001-01-01 07:30", "x")).error, /has passed/);
  assert.equal(await exitOf(world, "queue", "cancel", "--all", "-p", "project"), 0);
  assert.deepEqual(fs.readdirSync(`${world.state}/queue`), []);
});

scenario("an agent queues for itself and for all others, and a stop of its chain takes that back", async (world) => {
  const [sender, other] = await agents(world, 2);
  await agentRuns(world, sender, "selfcycle send --queue own; selfcycle send --all --queue others");
  await untilSent(world, "own");
  await untilSent(world, "others");
  assert.deepEqual([(await sender.prompts("others")).length, (await other.prompts("] others")).length], [0, 1]);
  assert.match((await other.prompts("others"))[0].text, /This comes from the agent a0/);

  await agentRuns(world, sender, "selfcycle send --in 1h own; selfcycle send -p a1 --in 1h other");
  const persons = await enqueue(world, "a0", "--in", "1h", "a person's");
  assert.equal((await queue(world)).length, 3);
  await world.cli("chain", "--stop", "-p", "a0");
  assert.deepEqual(await queue(world), [[persons, "waiting"]]);
});
