// `wait`, `reply`, `send --reply`, `--timeout`, and a prompt for many agents.

import assert from "node:assert/strict";

import { agents } from "../rig/fleet.js";
import { crash } from "../rig/lost.js";
import { busy, enqueue, sent } from "../rig/queue.js";
import { fullOnly, onBoth, scenario } from "../rig/scenario.js";
import { agentRuns, go, UNTIL_GO } from "../rig/steering.js";
import { until } from "../rig/system.js";
import { API_KEY } from "../rig/world.js";

const ask = (world, ...args) => world.cli("send", "-p", "project", "--reply", ...args);
const result = ({ code, stdout }) => [code, stdout];

onBoth("--reply prints the whole answer to its own prompt, and nothing else", async (world) => {
  const pane = await world.agent();
  const long = `# Café 界\n\n\tTOKEN=${"a1B2".repeat(8)}\n${"A line of the answer.\n".repeat(3000)}The end.`;
  world.model.rules = [[/long/, `{{say:${long}}}`]];
  assert.deepEqual(await ask(world, "a long one"), { code: 0, stdout: `${long}\n`, stderr: "" });
  assert.deepEqual(result(await world.cli("reply", "-p", "project")), [0, `${long}\n`]);

  // A turn before, a tool call within, and a queued prompt right after.
  await busy(pane, "earlier");
  world.model.reply = "after the tool";
  const asking = world.background("send", "-p", "project", "--queue", "--reply", "{{bash:true}}");
  await until("the prompt", async () => (await world.json("queue")).queue.length);
  const next = await enqueue(world, "project", "--queue", "{{say:not this}}");
  const stale = await world.cli("reply", "-p", "project");
  assert.deepEqual([stale.stdout, stale.stderr], [`${long}\n`, "project is still working: it is in a later turn\n"]);
  world.model.release("earlier");
  assert.deepEqual([await asking.code, asking.output], [0, "after the tool\n"]);
  assert.deepEqual(result(await world.cli("reply", next, "--wait")), [0, "not this\n"]);

  world.model.reply = `The key is ${API_KEY}.`;
  const secret = await world.json("send", "-p", "project", "--reply", "the key?");
  assert.deepEqual([secret.answer, secret.masked], ["The key is [redacted].", ["ANTHROPIC_API_KEY"]]);
  await world.reaches(await world.arm("refresh", pane), "done");
  await world.reaches(await world.arm("compact", pane), "done");
  await world.reaches(await world.arm("refresh", pane), "done");
  assert.deepEqual(result(await world.cli("reply", "-p", "project", "--wait")), [0, "The key is [redacted].\n"]);
  assert.deepEqual(result(await world.cli("reply", next)), [0, "not this\n"]);
});

scenario("a question, a time-out, an error and a crash each have their exit code, and no answer", async (world) => {
  const pane = await world.agent({ flags: "--permission-mode manual" });
  const asked = await ask(world, "{{bash:touch made}}");
  assert.deepEqual(result(asked), [4, ""]);
  const [, id] = asked.stderr.match(/^project needs you: Bash command: touch made\n`selfcycle reply (\w+) --wait`/);
  assert.equal((await world.cli("wait", "-p", "project")).code, 4);
  assert.equal((await world.cli("wait", "-p", "project", "--through-questions", "--timeout", "1.5")).code, 124);
  const patient = world.cli("reply", id, "--wait", "--through-questions");
  await pane.answer("Yes");
  assert.deepEqual(result(await patient), [0, "Understood.\n"]);

  const slow = await world.json("send", "-p", "project", "--reply", "--timeout", "1", "{{hold:slow}} {{say:at last}}");
  assert.deepEqual([slow.timed_out, slow.state, slow.answer], [true, "working", null]);
  assert.deepEqual(result(await world.cli("reply", slow.cycle)), [1, ""]);
  assert.equal((await world.cli("wait", "-p", "project", "--timeout", "0")).code, 124);
  world.model.release("slow");
  assert.deepEqual(result(await world.cli("reply", "-p", "project", "--wait")), [0, "at last\n"]);

  const failed = await ask(world, "{{error:400}}");
  assert.deepEqual(result(failed), [1, ""]);
  assert.match(failed.stderr, /gave no answer: .*scripted failure/);
  assert.deepEqual(result(await world.cli("reply", "-p", "project")), [1, ""]);
  assert.deepEqual(result(await world.cli("send", "-p", "nobody", "--reply", "hi")), [3, ""]);
  await crash(world, pane);
  assert.deepEqual(result(await world.cli("wait", "-p", "project")), [
    1,
    "project: it is lost; `selfcycle restore` brings it back\n",
  ]);
});

fullOnly("a wait follows the agent through its own refresh and its new tasks, but not an old server", async (world) => {
  const pane = await world.agent();
  const before = await pane.agent();
  await world.arm("send", pane, "{{bash:selfcycle refresh 'go on' }}");
  assert.deepEqual(result(await world.cli("wait", "-p", "project")), [0, "project: its work has ended\n"]);
  assert.equal(sent(world).at(-1), "go on");
  await pane.assertRestarted(before);
  assert.match(await agentRuns(world, pane, "selfcycle wait -p project"), /cannot wait for its own work[^]*exit 3/);

  assert.equal((await ask(world, "--turn-end", "{{task:sleep 600}}")).code, 0);
  assert.deepEqual(result(await ask(world, "{{say:beside the server}}")), [0, "beside the server\n"]);
  const { cycle } = await world.json("send", "-p", "project", "--wait", "{{say:read later}}");
  assert.deepEqual(result(await world.cli("reply", cycle, "--wait")), [0, "read later\n"]);
  const held = await world.cli("wait", "-p", "project", "--timeout", "1");
  assert.deepEqual([held.code, /background task.*sleep 600/.test(held.stdout)], [124, true]);

  world.model.rules = [[/task-notification/, "{{say:the task is done}}"]];
  const asking = world.background("send", "-p", "project", "--reply", `{{task:touch began; ${UNTIL_GO}}}`);
  await until("the task", () => world.exists("home/project/began"));
  await pane.status("shell");
  world.model.reply = "the task is done";
  go(world);
  assert.deepEqual([await asking.code, asking.output], [0, "the task is done\n"]);
});

scenario("--timeout ends the wait of a cycle or a sweep, which then goes on", async (world) => {
  const [pane] = await agents(world, 1);
  await pane.draft("x");
  const refresh = await world.cli("refresh", "-p", "a0", "--wait", "--timeout", "0.3", "one");
  const [, id] = refresh.stderr.match(/The time is up. The cycle goes on. .* abort (\w+)/);
  const sweep = await world.json("send", "--all", "--wait", "--timeout", "0.3", "two");
  assert.deepEqual([refresh.code, sweep.timed_out, sweep.state], [124, true, "running"]);
  assert.equal((await world.cli("refresh", "-p", "a0", "--timeout", "1")).code, 2);
  await pane.press("BSpace");
  await pane.assertDelivered(id, "one");
  await until("the sweep's prompt", () => sent(world).includes("two"));
});

fullOnly(
  "a prompt for many reaches each once and in order, and passes over the paused and the sender",
  async (world) => {
    const panes = await agents(world, 3);
    const got = async (pane) => (await pane.prompts("[selfcycle")).map(({ text }) => text.match(/\] (\w+)/)[1]);
    await busy(panes[1], "turn");
    await world.cli("pause", "-p", "a2", "--wait");
    for (const text of ["one", "two", "three"]) assert.equal((await world.cli("send", "--all", text)).code, 0);
    await until("the idle agent's prompts", async () => (await got(panes[0])).length === 3);
    world.model.release("turn");
    const named = await world.json("send", "-p", "a1", "-p", "a2", "-p", "a1", "--wait", "four");
    assert.deepEqual([named.state, named.mode, named.panes.length], ["done", "send", 2]);
    await world.cli("resume", "-p", "a2", "--wait");
    await agentRuns(world, panes[0], "selfcycle send --all --except a1 --wait five");
    assert.equal((await world.cli("send", "-p", "a0", "-p", "a1", "--queue", "--wait", "six")).code, 0);
    assert.equal((await world.cli("wait", "--all")).code, 0);
    assert.deepEqual(await Promise.all(panes.map(got)), [
      ["one", "two", "three", "six"],
      ["one", "two", "three", "four", "six"],
      ["four", "five"],
    ]);
  },
);

scenario("a prompt that never arrives is no finished work, and leaves no old answer", async (world) => {
  const pane = await world.agent();
  await ask(world, "{{say:old}}");
  await world.reaches(await world.arm("refresh", pane, "--check", "false", "new"), "failed");
  const waited = await world.cli("wait", "-p", "project");
  assert.match(waited.stdout, /its refresh \w+ ended as failed/);
  assert.equal(waited.code, 1);
  assert.deepEqual(result(await world.cli("reply", "-p", "project")), [1, ""]);
  assert.deepEqual(result(await ask(world, "{{say:later}}")), [0, "later\n"]);
  assert.equal((await world.cli("wait", "-p", "project")).code, 0);
});

scenario("--all names a lost agent, and does not call its work done", async (world) => {
  const [, lost] = await agents(world, 2);
  await crash(world, lost);
  const waited = await world.json("wait", "--all");
  assert.deepEqual(waited.agents.map((agent) => agent.state).sort(), ["done", "failed"]);
  assert.match((await world.cli("send", "--all", "--wait", "hello")).stdout, /skipped\s+it is lost/);
});

scenario("a refresh that is not to wait restarts an agent whose model never replies to a send", async (world) => {
  const pane = await world.agent();
  const waiting = world.background("send", "-p", "project", "--wait", "{{hold:never}}");
  const [, send] = await waiting.says(/cycle=(\w+)[^]*arrived/);
  waiting.kill("SIGINT");
  await waiting.code;
  assert.equal(waiting.signalCode, "SIGINT");
  assert.doesNotMatch(waiting.output, /goes on.*abort/);
  await world.reaches(await world.arm("refresh", pane, "--when", "now", "{{say:back}}"), "done");
  await world.reaches(send, "unanswered");
});
