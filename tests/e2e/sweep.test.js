import assert from "node:assert/strict";

import { agents, armSweep, booting, breakInstalledProgram, processesOf, sweepSays } from "../rig/fleet.js";
import { fullOnly, isFull, onBoth, scenario } from "../rig/scenario.js";
import { agentRuns, assertResumed, pause, pausesWith, UNTIL_GO } from "../rig/steering.js";
import { find, kill, killWithGuard, until } from "../rig/system.js";
import { olderAgent, realAgent } from "../rig/world.js";

/** When each cycle began its restart, and when it ended. */
async function restarts(world) {
  const { events } = await world.json("logs");
  const began = events.filter(({ message }) => message === "restarting the agent");
  const end = (cycle) => events.findLast((event) => event.cycle === cycle && event.state).at;
  const first = began.filter((event, at) => began.findIndex(({ cycle }) => cycle === event.cycle) === at);
  const up = (cycle) => events.find((event) => event.cycle === cycle && /stay up/.test(event.message))?.at;
  return first.map(({ cycle, at }) => ({ cycle, from: at, up: up(cycle) ?? end(cycle), to: end(cycle) }));
}

const sweeperOf = async (world) => Number([...(await world.logs(/[^]*the sweeper of \w+ is pid (\d+)/))][1]);

const MANY = isFull ? 20 : 7;

scenario(`${MANY} agents in mixed states are swept with nothing cut off, and get one delivery each`, async (world) => {
  const [asking] = await agents(world, 1, { flags: "--permission-mode manual" });
  const [busy, drafting, tasked, ...idle] = await agents(world, MANY - 1);
  await asking.say("{{bash:touch allowed}}");
  await asking.shows(/Do you want to proceed/);
  await busy.say("{{hold:turn}} {{say:finished}}");
  await drafting.draft("half a thought");
  await tasked.converse(`{{task:${UNTIL_GO}; touch done}}`);
  await tasked.status("shell");
  const [held, all] = [
    [asking, busy, drafting, tasked],
    [asking, busy, drafting, tasked, ...idle],
  ];
  const before = await processesOf(all);
  const plan = (await world.cli("sweep", "--dry-run")).stdout;
  assert.match(plan, /a0 +\S+ +refresh .*a person[^]*a1 .*turn ends[^]*a3 .*background task[^]*nothing was armed/);

  const id = await armSweep(world, "sweep", "carry on");
  await sweepSays(world, id, new RegExp(`^running: ${idle.length} of ${MANY} done, 1 waiting for a person`));
  for (const [at, pane] of held.entries()) await pane.assertUntouched(before[at]);
  await asking.answer("Yes");
  world.model.release("turn");
  await drafting.press("Enter");
  world.write("home/project/a3/go", "");
  const sweep = await sweepSays(world, id, new RegExp(`^done: ${MANY} of ${MANY} done$`));
  for (const [at, pane] of all.entries()) {
    const { cycle } = sweep.panes.find((member) => member.pane === pane.name);
    await pane.assertDelivered(cycle, "carry on", { note: pane === drafting ? /has spoken since/ : undefined });
    await pane.assertRestarted(before[at]);
  }
  assert.ok((await drafting.prompts("half a thought"))[0].answered && (await busy.prompts("finished"))[0].answered);
  const made = ["a0/allowed", "a3/done"].map((file) => world.exists(`home/project/${file}`));
  assert.deepEqual(made, [true, true]);

  const [first, ...others] = await restarts(world);
  assert.ok(
    others.every(({ from }) => from >= first.to),
    "the first goes alone",
  );
});

onBoth("a real upgrade shows as outdated, and a sweep moves only those onto it, with no prompt", async (world) => {
  world.install(olderAgent);
  const old = await agents(world, 3);
  const before = await processesOf(old);
  const outdated = async () => (await world.json("list")).panes.map((pane) => pane.outdated);
  assert.deepEqual(await outdated(), [[], [], []]);
  world.install(realAgent);
  const [current] = await agents(world, 1);
  const untouched = await current.agent();
  const why = [`${untouched.version} is installed; it runs ${before[0].version}`];
  assert.deepEqual(await outdated(), [why, why, why, []]);

  const { code, stdout, stderr } = await world.cli("sweep", "--outdated", "--wait");
  assert.deepEqual([code, /done: 3 of 3 done\n$/.test(stdout), /of 3 done/.test(stderr)], [0, true, true], stdout);
  for (const [at, pane] of old.entries())
    assert.equal((await pane.assertRestarted(before[at])).version, untouched.version);
  await current.assertUntouched(untouched);
  assert.deepEqual([await outdated(), world.model.requests.length], [[[], [], [], []], 4]);
  assert.match((await world.cli("sweep", "--outdated")).stdout, /nothing to refresh/);
});

fullOnly(
  "a sweep stops no agent that would take it for a crash at its start, and turn fullscreen off",
  async (world) => {
    world.write("home/.claude/settings.json", { tui: "fullscreen" });
    const [pane] = await agents(world, 1, { prefix: "" });
    const before = await pane.agent();
    await until("its mark", () => booting(world).includes(String(before.pid)));
    const pause = world.pauseAt("before-respawn");
    const id = await armSweep(world, "sweep");
    await pause.reached();
    assert.deepEqual(booting(world), []);
    pause.release();
    await sweepSays(world, id, /^done/);
    await pane.assertRestarted(before);
  },
);

fullOnly(
  "a program that stops working costs one agent, which can be revived, and the others are untouched",
  async (world) => {
    world.exportAtLogin();
    const panes = await agents(world, 5);
    const [before, mend] = [await processesOf(panes), breakInstalledProgram(world)];
    const { code, stdout } = await world.cli("sweep", "--wait");
    assert.equal(code, 1);
    assert.match(stdout, /failed: 0 of 5 done, 1 failed, 4 not touched; it stopped because a\d failed first/);
    const alive = await Promise.all(before.map(({ pid }) => find(pid)));
    assert.equal(alive.filter(Boolean).length, 4);

    mend();
    const at = alive.indexOf(undefined);
    await panes[at].shows(/shell\$\n$/);
    await world.reaches(await world.arm("refresh", panes[at]), "done");
    await panes[at].assertRestarted(before[at]);
  },
);

scenario("a release that cannot say its version costs no agent, and no prompt goes", async (world) => {
  const panes = await agents(world, 2);
  const before = await processesOf(panes);
  world.script("claude", "exit 1");
  const { code, stdout } = await world.cli("sweep", "--wait", "never");
  assert.equal(code, 1);
  assert.match(stdout, /refused +the installed program does not start[^]*failed: 0 of 2 done, 2 failed/);
  assert.deepEqual([(await world.json("status")).cycles, world.model.asked("never")], [[], []]);
  for (const [at, pane] of panes.entries()) await pane.assertUntouched(before[at]);
});

/** A sweep of two whose first restart waits at `step`, with the cycle and pane of each. */
async function sweepHeldAt(world, step) {
  const panes = await agents(world, 2);
  const pause = world.pauseAt(step);
  const id = await armSweep(world, "sweep");
  await pause.reached();
  await world.logs(/waiting for its turn in the sweep/);
  const cycles = (await world.json("status")).cycles.map(({ id, pane, reason }) => ({
    cycle: id,
    pane: panes.find(({ name }) => name === pane),
    isQueued: /its turn/.test(reason),
  }));
  const [first, queued] = cycles.toSorted((one, other) => one.isQueued - other.isQueued);
  return { id, pause, first, queued };
}

fullOnly("a first restart that backs off from a draft gives its place to another", async (world) => {
  const { id, pause, first, queued } = await sweepHeldAt(world, "before-respawn");
  const before = await first.pane.agent();
  await first.pane.draft("x");
  pause.release();
  await world.reaches(queued.cycle, "done");
  await first.pane.assertUntouched(before);
  await first.pane.press("BSpace");
  await sweepSays(world, id, /^done: 2 of 2/);
});

scenario("proceed on a queued agent restarts it now, and not at some later moment", async (world) => {
  const { id, pause, queued } = await sweepHeldAt(world, "launcher-begun");
  const before = await queued.pane.agent();
  await world.cli("proceed", queued.cycle);
  await until("its stop", async () => !(await find(before.pid)));
  pause.release();
  await sweepSays(world, id, /^done: 2 of 2/);
});

scenario("an agent that has gone by its turn is not brought back by a sweep", async (world) => {
  world.exportAtLogin();
  const [pane] = await agents(world, 1);
  const pause = world.pauseAt("sweep-before-arm");
  const id = await armSweep(world, "sweep");
  await pause.reached();
  await kill((await pane.agent()).pid);
  await pane.shows(/shell\$/);
  pause.release();
  assert.match((await sweepSays(world, id, /^failed/)).panes[0].reason, /its agent has gone/);
  assert.deepEqual((await world.json("status")).cycles, []);
});

fullOnly("only as many restart at a time as the config says", async (world) => {
  world.configure("[sweep]\nat_once = 2");
  await agents(world, 7);
  assert.equal((await world.cli("sweep", "--wait")).code, 0);
  const spans = await restarts(world);
  const atOnce = spans.map(({ from }) => spans.filter((span) => span.from <= from && from < span.up).length);
  assert.deepEqual([spans.length, Math.max(...atOnce)], [7, 2]);
});

fullOnly("a sweep that is killed halfway, with its watchdogs, is finished by doctor", async (world) => {
  world.configure("[sweep]\nat_once = 1");
  const panes = await agents(world, 6);
  const id = await armSweep(world, "sweep", "once");
  await sweepSays(world, id, /^running: [1-3] of/);
  await killWithGuard(await sweeperOf(world));
  for (const { watchdog_pid } of (await world.json("status")).cycles)
    if (watchdog_pid) await killWithGuard(watchdog_pid);
  assert.ok((await world.json("status", id)).sweeps[0].done < 6);
  await world.cli("doctor");
  const sweep = await sweepSays(world, id, /^done: 6 of 6/);
  for (const [at, pane] of panes.entries()) await pane.assertDelivered(sweep.panes[at].cycle, "once");
  assert.equal(world.log.match(/refresh sweep \w+: /g).length, 1);
});

for (const step of ["sweep-before-arm", ...(isFull ? ["before-queue", "after-queue"] : [])]) {
  scenario(`a sweep whose process is killed at ${step} gives each agent one delivery`, async (world) => {
    const panes = await agents(world, 2);
    // The first restart keeps its place until the other has had to queue.
    const [pause, first] = [step, "launcher-begun"].map((name) => world.pauseAt(name));
    const id = await armSweep(world, "sweep", "once");
    if (step === "after-queue") await world.logs(/waiting for its turn/).then(first.release);
    await kill(await pause.reached());
    [pause, first].forEach(({ release }) => release());
    await world.cli("doctor");
    const sweep = await sweepSays(world, id, /^done: 2 of 2/);
    for (const [at, pane] of panes.entries()) await pane.assertDelivered(sweep.panes[at].cycle, "once");
  });
}

scenario("an abort stops the whole sweep, and a second sweep leaves its agents to it", async (world) => {
  const panes = await agents(world, 3);
  const before = await processesOf(panes);
  for (const pane of panes) await pane.draft("x");
  const id = await armSweep(world, "sweep", "never");
  await until("three holds", () => world.log.match(/waiting for the draft/g)?.length === 3);
  assert.match((await world.cli("sweep")).stdout, /(skipped +a refresh is under way already[^]*){3}nothing to refresh/);
  assert.equal((await world.cli("abort", id)).code, 0);
  await sweepSays(world, id, /^aborted: 0 of 3 done, 3 not touched/);
  for (const [at, pane] of panes.entries()) await pane.assertUntouched(before[at]);
});

fullOnly("the agent that drives a sweep goes last, and one that is refused makes it fail", async (world) => {
  const [driver, slow] = await agents(world, 2);
  await world.agent({
    flags: "--permission-mode manual --append-system-prompt-file " + world.write("extra", "Be brief."),
  });
  world.remove("extra");
  await slow.say("{{hold:turn}}");
  const before = await driver.agent();
  assert.match(await agentRuns(world, driver, "selfcycle sweep --wait"), /^SELFCYCLE_ABORT --wait would wait/);
  const [, id] = (await agentRuns(world, driver, "selfcycle sweep")).match(/cycle=(\w+)[^]*refused[^]*You go last/);
  await world.logs(/waiting for the agent's turn to end/);
  await driver.ready();
  await driver.assertUntouched(before);
  world.model.release("turn");
  const sweep = await sweepSays(world, id, /^failed: 2 of 3 done, 1 failed/);
  assert.equal((await restarts(world)).at(-1).cycle, sweep.panes.find(({ pane }) => pane === driver.name).cycle);
  await driver.assertRestarted(before);
});

onBoth("pause all, resume all and continue all each reach only the agents that they are for", async (world) => {
  const [working, failing] = await agents(world, 2);
  await world.agent({ prompted: false });
  await failing.say("{{error:400}}");
  await until("the error", async () => (await world.json("list")).panes[1].agent.stopped_on);
  const continued = await world.json("continue", "--all", "--wait");
  assert.deepEqual([continued.state, continued.panes.map(({ pane }) => pane)], ["done", [failing.name]]);
  assert.equal((await failing.prompts("An API error stopped you")).length, 1);

  pausesWith(world);
  await working.say("{{hold:turn}}");
  await working.status("busy");
  const id = await armSweep(world, "pause", "--all");
  await sweepSays(world, id, /^running: 2 of 3 done/);
  await world.logs(/queued behind/);
  world.model.release("turn");
  await sweepSays(world, id, /^done: 3 of 3/);
  const resumed = await world.json("resume", "--all", "--wait");
  await assertResumed(world, working, resumed.panes[0].cycle);
  assert.deepEqual([resumed.state, world.model.asked("Please pause").length], ["done", 1]);
  for (const command of ["resume", "continue"]) assert.equal((await world.json(command, "--all")).armed, false);
});

fullOnly(
  "an agent with a dev server holds up only itself, and a report has every agent that was asked for",
  async (world) => {
    const [serving, idle, leftOut] = await agents(world, 3);
    await serving.converse(`{{task:${UNTIL_GO}}}`);
    await serving.status("shell");
    const first = await armSweep(world, "sweep", "--pane", serving.name);
    await world.logs(/waiting for a background task/);

    const before = await processesOf([serving, idle, leftOut]);
    const { code, stdout } = await world.cli("sweep", "--wait", "--except", leftOut.name, "--check", "touch checked");
    assert.equal(code, 0, stdout);
    assert.match(
      stdout,
      /a1 +\S+ +\w{8} +done[^]*a0 +\S+ +- +skipped +a refresh is under way[^]*a2 +\S+ +- +skipped +it was left out/,
    );
    await idle.assertRestarted(before[1]);
    await leftOut.assertUntouched(before[2]);
    assert.deepEqual(
      ["a1", "a2"].map((name) => world.exists(`home/project/${name}/checked`)),
      [true, false],
    );

    await world.cli("abort", first);
    await sweepSays(world, first, /^aborted/);
    assert.equal((await world.json("sweep", "--wait", "--pane", serving.name, "--when", "turn-end")).state, "done");
    await serving.assertRestarted(before[0]);
  },
);

fullOnly("sweep --checkpoint pauses and resumes only the agents that are at work", async (world) => {
  const [working, paused] = await agents(world, 2);
  await pause(world, paused);
  await working.say("{{hold:turn}}");
  await working.status("busy");
  const id = await armSweep(world, "sweep", "--checkpoint");
  await world.logs(/queued behind/);
  world.model.release("turn");
  const sweep = await sweepSays(world, id, /^done: 2 of 2/);
  await assertResumed(world, working, sweep.panes[0].cycle);
  assert.deepEqual([await paused.prompts(sweep.panes[1].cycle), (await world.listed(paused)).agent.paused], [[], true]);
});

fullOnly("an idle agent does not expire while it waits in a sweep's line", async (world) => {
  world.configure("[limits]\nhold_secs = 6");
  await agents(world, 2);
  const id = await armSweep(world, "sweep", "{{hold:first}}");
  await world.logs(/waiting for its turn in the sweep/);
  const [{ armed_at }] = (await world.json("status")).cycles;
  await until("the limit to pass", () => Date.now() > armed_at + 7000);
  world.model.release("first");
  await sweepSays(world, id, /^done: 2 of 2/);
});
