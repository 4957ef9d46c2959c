import assert from "node:assert/strict";
import fs from "node:fs";

import { everywhere, fullOnly, onBoth, scenario } from "../rig/scenario.js";
import { assertResumed, boundaries, CHECKPOINT, go, pause, PAUSE, pausesWith, UNTIL_GO } from "../rig/steering.js";
import { find, until } from "../rig/system.js";
import { API_KEY } from "../rig/world.js";

const states = async (world) => (await world.json("checkpoints")).checkpoints.map(({ state }) => state);

async function assertNothingToResume(world, pane, why) {
  const { code, stdout } = await world.cli("resume", "--pane", pane.name);
  assert.deepEqual([code, new RegExp(`^SELFCYCLE_ABORT .*${why}`).test(stdout)], [3, true], stdout);
}

everywhere("a checkpoint survives a compaction and a restart, and is resumed whole, once", async (world) => {
  const pane = await world.agent();
  await assertNothingToResume(world, pane, "has no checkpoint;");
  await pause(world, pane);
  const [request] = await pane.prompts("Please pause");
  for (const [, label] of CHECKPOINT.matchAll(/\*\*(.*):\*\*/g)) assert.ok(request.text.includes(label), label);
  const [checkpoint, ...others] = (await world.json("checkpoints")).checkpoints;
  assert.deepEqual([checkpoint.text, checkpoint.state, checkpoint.pane, others], [CHECKPOINT, "active", pane.name, []]);
  await pane.ready();
  assert.match((await world.cli("list")).stdout, / paused /);

  // A compaction keeps the last exchange.
  await pane.converse("how far did you get?");
  const before = await pane.agent();
  await world.reaches(await world.arm("compact", pane), "done");
  await world.reaches(await world.arm("refresh", pane), "done");
  await pane.assertRestarted(before);
  assert.equal((await boundaries(pane)).length, 1);
  const text = await assertResumed(world, pane, await world.arm("resume", pane, "Skip the docs."));
  assert.match(text, /\] Skip the docs\.\n[^]*newer[^]*Recheck[^]*Reconcile[^]*Do not repeat[^]*First action/);
  const sent = JSON.stringify(world.model.requests.at(-1).messages);
  assert.equal(sent.match(/it is not idempotent/g).length, 1, "only our quotation is left in the context");
  assert.deepEqual(await states(world), ["consumed"]);
  await assertNothingToResume(world, pane, "consumed already");
});

onBoth("a pause joins a running turn, and leaves its command and a background task alone", async (world) => {
  const pane = await world.agent();
  await pane.converse("{{task:echo $$ >task; sleep 600}}");
  await pane.say(`{{bash:touch begun; ${UNTIL_GO}; echo whole >finished}}`);
  await until("the command", () => world.read("home/project/task") && pane.status("busy"));
  world.model.rules = [];
  world.model.reply = CHECKPOINT;
  const cycle = await world.arm("pause", pane);
  await world.reaches(cycle, "running", /queued behind/);
  go(world);
  await world.reaches(cycle, "done", /with a checkpoint/);
  assert.equal(world.read("home/project/finished"), "whole\n");
  assert.ok(await find(Number(world.read("home/project/task"))));
  assert.equal((await pane.prompts("Please pause")).length, 1);
});

scenario("a pause holds for a permission question, and sends it no key", async (world) => {
  const pane = await world.agent({ flags: "--permission-mode manual" });
  pausesWith(world);
  await pane.say("{{hold:turn}} {{bash:touch allowed}}");
  await pane.status("busy");
  const beforeEnter = world.pauseAt("before-submit");
  const cycle = await world.arm("pause", pane);
  await beforeEnter.reached();
  world.model.release("turn");
  await pane.shows(/Do you want to proceed/);
  beforeEnter.release();
  await world.reaches(cycle, "needs_person");
  await pane.answer("No", "Escape");
  await world.reaches(cycle, "done");
  assert.ok(!world.exists("home/project/allowed"));
  assert.equal((await pane.prompts("Please pause")).length, 1);
});

fullOnly("a pause waits for the turn's end, where no checkpoint is normal and an error is not", async (world) => {
  const pane = await world.agent();
  const ask = () => world.arm("pause", pane, "--checkpoint");
  world.model.rules = [[PAUSE, (match) => `{{say:You wrote: ${match.input}}}`]];
  await world.reaches(await ask(), "done", /no checkpoint/);
  await world.reaches(await world.arm("resume", pane), "done", /spent no turn/);
  await assertNothingToResume(world, pane, "has no checkpoint;");

  world.model.rules = [
    [PAUSE, "{{bash:true}}"],
    [/^$/, "{{error:400}}"],
  ];
  await world.reaches(await ask(), "unanswered", /400/);
  // Having been asked, the model may say more after its checkpoint.
  world.model.rules[1][1] = `{{say:${CHECKPOINT}\n\nGood night.}}`;
  await world.reaches(await ask(), "done", /with a checkpoint/);
  assert.match(
    (await world.cli("resume", "--pane", pane.name, "--dry-run")).stdout,
    /can be resumed[^]*checkpoint +\w{8}/,
  );
});

scenario(
  "a pause by hand is read too, and work overtakes it, even under a waiting resume, but words do not",
  async (world) => {
    const pane = await world.agent();
    const labels = ["目标", "已完成", "当前位置", "剩余工作", "恢复后的第一步", "不要重复", "约束", "实时状态"];
    const written = [
      "```",
      "PAUSE_CHECKPOINT: ACTIVE",
      ...labels.map((label) => `${label}：用 ${API_KEY}`),
      "```",
    ].join("\n");
    world.model.rules = [
      [/^暂停/, `{{say:${written}}}`],
      [/^show me/, `{{say:For example:\n${written}\nThat is only an example, and I have not paused.}}`],
    ];
    await pane.converse("show me a checkpoint");
    assert.deepEqual([await states(world), (await world.json("resume", "--all")).armed], [[], false]);
    await pane.converse("暂停");
    await pane.converse("暂停吧");
    await pane.converse("Continue tomorrow, not now.");
    assert.deepEqual(await states(world), ["active", "superseded"]);
    assert.match((await world.cli("checkpoints")).stdout, /active\n[^]*目标：用 \[redacted\]/);

    await pane.draft("finish it {{bash:true}}");
    const cycle = await world.arm("resume", pane);
    await world.reaches(cycle, "holding", /draft/);
    await pane.press("Enter");
    await world.reaches(cycle, "aborted", /taken up/);
    await pane.assertNotDelivered(cycle);
    assert.deepEqual(await states(world), ["overtaken", "superseded"]);
  },
);

scenario("a checkpoint that work has overtaken is resumed only by name", async (world) => {
  const pane = await world.agent();
  await pause(world, pane);
  await pane.ready();
  await pane.converse("Finish the job. {{bash:true}}");
  await world.reaches(await world.arm("pause", pane), "done", /spent no turn/);
  await world.reaches(await world.arm("resume", pane), "done", /spent no turn/);
  assert.deepEqual(world.model.asked("<checkpoint"), []);

  const [{ id }] = (await world.json("checkpoints")).checkpoints;
  await assertNothingToResume(world, pane, `has worked since.*--checkpoint ${id}`);
  await assertResumed(world, pane, await world.arm("resume", pane, "--checkpoint", id));
  assert.deepEqual(await states(world), ["consumed"]);
});

scenario("a resume does not carry a checkpoint into another conversation", async (world) => {
  const pane = await world.agent();
  await pause(world, pane);
  await pane.ready();
  await pane.draft("/clear");
  const cycle = await world.arm("resume", pane);
  await world.reaches(cycle, "holding", /draft/);
  await pane.press("Enter");
  await world.reaches(cycle, "failed", /as after \/clear/);
  assert.deepEqual(world.model.asked("<checkpoint"), []);
});

onBoth("refresh --checkpoint pauses a turn, restarts and resumes, in one cycle", async (world) => {
  const pane = await world.agent();
  const before = await pane.agent();
  pausesWith(world);
  await pane.say("{{hold:turn}}");
  await pane.status("busy");
  const cycle = await world.arm("refresh", pane, "--checkpoint", "The hook is loaded.");
  await world.reaches(cycle, "running", /queued behind/);
  world.model.release("turn");
  assert.match(await assertResumed(world, pane, cycle), /^\S+ \S+ The hook is loaded\.\n/);
  await pane.assertRestarted(before);
  assert.deepEqual([await states(world), (await world.json("status")).cycles.length], [["consumed"], 1]);
});

fullOnly(
  "refresh --checkpoint comes back idle with nothing unfinished, and stops nothing if the pause fails",
  async (world) => {
    const pane = await world.agent();
    const before = await pane.agent();
    await world.reaches(await world.arm("refresh", pane, "--checkpoint"), "done", /back on its conversation/);
    const after = await pane.assertRestarted(before);
    assert.equal(world.model.requests.length, 2);

    pausesWith(world, "{{error:400}}");
    const cycle = await world.arm("refresh", pane, "--checkpoint", "next");
    await world.reaches(cycle, "failed", /pause failed.*nothing was stopped, and the agent was told/);
    await pane.assertUntouched(after);
    assert.match((await pane.prompts(`${cycle}] next`))[0].text, /You were not restarted/);
  },
);

fullOnly("the largest prompt and a long checkpoint arrive together after the restart", async (world) => {
  const pane = await world.agent({ size: [200, 60] });
  pausesWith(world, `{{say:${CHECKPOINT}\n${"more facts ".repeat(3000)}the end}}`);
  const cycle = await world.arm("refresh", pane, "--checkpoint", "word ".repeat(20_000));
  await world.reaches(cycle, "done");
  const [prompt, ...repeats] = await pane.prompts(`[selfcycle ${cycle}]`);
  assert.deepEqual(
    [prompt.text.length > 128 * 1024, prompt.text.endsWith("the end\n</checkpoint>"), repeats],
    [true, true, []],
  );
});

fullOnly(
  "refresh --checkpoint resumes from the new checkpoint, and never from one that work has overtaken",
  async (world) => {
    const pane = await world.agent();
    await pause(world, pane);
    await pane.ready();
    await pane.draft("continue");
    const cycle = await world.arm("refresh", pane, "--checkpoint");
    await world.reaches(cycle, "holding", /draft/);
    await pane.press("Enter");
    await assertResumed(world, pane, cycle);

    await pause(world, pane);
    await pane.ready();
    await pane.converse("Now finish it. {{bash:true}}");
    pausesWith(world, "{{say:Nothing is unfinished.}}");
    const second = await world.arm("refresh", pane, "--checkpoint");
    await world.reaches(second, "done", /back on its conversation/);
    await pane.assertNotDelivered(second);
  },
);

scenario("a pause ends while a subagent runs, but not while another hook keeps the turn going", async (world) => {
  const once = `[ -e again ] && rm again && echo '{"decision":"block","reason":"{{hold:more}}"}'; true`;
  world.write("home/.claude/settings.json", { hooks: { Stop: [{ hooks: [{ type: "command", command: once }] }] } });
  const pane = await world.agent();
  await pane.say("{{agent:helper}}");
  await until("the subagent", () => world.model.requests.length >= 4);
  await pause(world, pane);

  world.write("home/project/again", "");
  const cycle = await world.arm("pause", pane, "--checkpoint");
  await until("the hook's turn", () => world.model.asked("{{hold:more}}").length);
  await world.reaches(cycle, "running", /waiting for the turn to end/);
  world.model.release("more");
  await world.reaches(cycle, "done");
});

fullOnly("a checkpoint is found behind any amount of later records", async (world) => {
  const pane = await world.agent();
  await pause(world, pane);
  await pane.ready();
  const filler = `${JSON.stringify({ type: "progress", data: "x".repeat(1 << 20) })}\n`;
  fs.appendFileSync(await pane.transcript(), filler.repeat(70));
  assert.equal((await world.listed(pane)).status.kind, "paused");
  await assertResumed(world, pane, await world.arm("resume", pane));
});
