// A seeded slice of the long runs, and proof that their checker sees what it counts.

import assert from "node:assert/strict";
import fs from "node:fs";

import { fullOnly, needsLinux, onBoth, scenario } from "../rig/scenario.js";
import { kill, killWithGuard, signal, until } from "../rig/system.js";
import { CLEAN } from "../trials/checker.js";
import { crash, stepsOf, VICTIMS } from "../trials/matrix.js";
import { endure, faultsFor, seeded } from "../trials/soak.js";
import { Subject } from "../trials/subject.js";

/** From the commit, so that each commit tries other kills. `SELFCYCLE_SEED=N tests/run.sh` repeats a run. */
const SEED = Number(process.env.SELFCYCLE_SEED ?? 1);

/** These move Selfcycle's clock. */
const CLOCK_FAULTS = ["clock jump", "suspend"];

async function endureAll(world, faults) {
  const [subject, random] = [await Subject.in(world), seeded(SEED)];
  for (const fault of faults) {
    assert.deepEqual(
      (await endure(subject, random, fault)).filter((cycle) => cycle.unexpected),
      [],
    );
  }
  for (const each of [subject, ...subject.neighbours]) assert.deepEqual(each.check(), CLEAN);
}

onBoth(`a slice of the crash matrix breaks no promise, with seed ${SEED}`, async (world) => {
  const [subject, random] = [await Subject.in(world), seeded(SEED + (world.cmux ? 1 : 0))];
  for (const kind of ["refresh", "send"]) {
    // Every cycle passes these, with all three there to be killed.
    const steps = (await stepsOf(subject, kind)).filter((step) => !/wait|prepare|after-respawn|launcher/.test(step));
    for (const victim of VICTIMS) assert.ok(await crash(subject, kind, random.pick(steps), victim));
  }
  assert.deepEqual(subject.check(), CLEAN);
});

fullOnly("an agent that is killed at a question of ours is asked again, and answered", async (world) => {
  const subject = await Subject.in(world, { atHome: true });
  assert.equal(await crash(subject, "question", "before-select", "agent"), "agent: done");
  assert.deepEqual(subject.check(), CLEAN);
});

onBoth(`a slice of the soak breaks no promise, with seed ${SEED}`, (world) => {
  // Each commit and back end has a quarter of the faults.
  const isOwn = (fault, at) => !CLOCK_FAULTS.includes(fault) && at % 4 === (SEED + (world.cmux ? 1 : 0)) % 4;
  return endureAll(world, faultsFor(world).filter(isOwn));
});

scenario(`nor do the soak's faults of the clock, with seed ${SEED}`, (world) => endureAll(world, CLOCK_FAULTS), {
  skip: needsLinux("libfaketime"),
});

scenario(
  "the checker catches an agent that is not the same",
  async (world) => {
    const subject = await Subject.in(world);
    const { pane, story } = subject;
    await subject.tend();
    assert.deepEqual(subject.check(), CLEAN);

    await pane.say("/exit");
    await pane.shell(
      `umask 000; FLAVOUR=quince nice claude --permission-mode plan --verbose --resume ${story.session}`,
    );
    await pane.ready();
    await subject.tend();
    const named = subject.check().differences.map((line) => line.match(/, (\S+):/)[1]);
    assert.deepEqual(named.toSorted(), ["$FLAVOUR", "--verbose", "Umask", "mode", "nice"]);

    await pane.converse("[selfcycle 1] the whole text");
    story.cycles = [{ id: "1", state: "done" }];
    world.model.requests.push(world.model.requests[0]);
    assert.match(subject.check().differences.at(-1), /later asked without 1/);
  },
  { skip: needsLinux("reading another process's variables") },
);

scenario("the checker catches each broken promise that is planted", async (world) => {
  const subject = await Subject.in(world);
  const { pane, story } = subject;
  const catches = (kind, pattern) => {
    const found = subject.check();
    assert.match(found[kind].join(), pattern);
    [story.cycles, story.dialogs, story.queues] = [[], [], []];
  };
  const claim = (cycle) => (story.cycles = [{ text: "the whole text", ...cycle }]);
  assert.deepEqual(subject.check(), CLEAN);

  const beforeTheReply = Date.now();
  await pane.converse("[selfcycle 1] the whole text");
  claim({ id: "1", state: "done" });
  assert.deepEqual(subject.check(), CLEAN);
  for (const [lie, pattern] of [
    [{ id: "2", state: "done" }, /no prompt with a reply/],
    [{ id: "1", state: "done", claimedAt: beforeTheReply }, /no prompt with a reply/],
    [{ id: "1", state: "done", replaced: (await pane.agent()).pid }, /old agent running/],
    [{ id: "1", state: "done", compactsAfter: 1 }, /compacted nothing/],
    [{ id: "1", state: "aborted", abortWon: true }, /after its abort/],
  ]) {
    claim(lie);
    catches("falseSuccesses", pattern);
  }
  await pane.converse("[selfcycle 1] the whole text");
  claim({ id: "1" });
  catches("doubledOrCut", /arrived twice/);
  await pane.converse("[selfcycle 3] the whole");
  claim({ id: "3" });
  catches("doubledOrCut", /was cut/);
  for (const text of ["number 2: b", "number 1: a", "number 1: a again"]) await pane.converse(text);
  claim({ id: "4", text: "number 1: a" });
  catches("doubledOrCut", /number 1: arrived twice/);
  story.queues = [[{ number: "number 1:" }, { number: "number 2:" }, { number: "number 3:" }]];
  catches("outOfOrder", /^number 2: overtook.*,number 3: was skipped$/);

  world.write(`${world.state}/planted`, story.secrets[0]);
  const exposing = world.background("logs", "--follow", "--grep", story.secrets[0]);
  catches("secrets", /in the command line .*logs --follow.*in the file planted/);
  await kill(exposing.pid);

  for (const key of ["Enter", "Escape"]) {
    const command = `touch by-${key}`;
    await pane.say(`{{bash:${command}}}`);
    await pane.answer(key === "Enter" ? "Yes" : "Do you want to proceed", key);
    await pane.ready();
    story.dialogs = [{ command, refusedAt: key === "Enter" ? 0 : Infinity }];
    await until("the answer's record", () => subject.check().keysIntoDialogs.length);
    catches("keysIntoDialogs", new RegExp(`${command} was answered`));
  }

  await pane.draft("x");
  const { watchdog_pid } = await world.reaches(await world.arm("send", pane, "held"), "holding", /draft/);
  catches("leaks", /selfcycle watchdog/);
  await killWithGuard(watchdog_pid);
  catches("leaks", /^the plan of \w+$/);

  const [{ pid }, file] = [await pane.agent(), await pane.transcript()];
  world.model.requests.push({ text: "hi", session: story.session, messages: [{ role: "user", content: "hi" }] });
  catches("lost", /without the conversation's past/);
  signal(pid, "SIGTERM");
  await pane.shows(/shell\$/);
  catches("lost", /no agent has/);
  fs.rmSync(file);
  catches("lost", /not on disk/);
});
