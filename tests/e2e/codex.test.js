// Codex's cycles, on its daemon and in its own process.

import assert from "node:assert/strict";
import fs from "node:fs";

import { NEW, OLD } from "../rig/cmux.js";
import { isOlderCodex, MODES, realCodex } from "../rig/codex.js";
import { COMPACTION } from "../rig/responses.js";
import { inTurn, withCodex } from "../rig/scenario.js";
import { CHECKPOINT, pausesWith } from "../rig/steering.js";
import { find, kill, processes, signal, until } from "../rig/system.js";

const LONG_TEXT = `!ls @file $skill "é"\n\n${"one more line of a long prompt\n".repeat(120)}/tmp/picture.png`;

for (const [where, usual] of [
  [{}, MODES],
  [{ cmux: NEW }, ["embedded"]],
  // Codex 0.172 does not take the Shift-Enter of the oldest cmux's double.
  [{ cmux: OLD, modes: isOlderCodex ? ["daemon"] : MODES }, []],
  [{ daemon: true }, ["daemon"]],
])
  withCodex(
    "of two in one folder, a send and a refresh reach the right one, once",
    async (world, codex) => {
      const [bystander, pane] = [await codex.agent(), await codex.agent()];
      await bystander.draft("not yours");
      const [watching, before] = [await bystander.agent(), await pane.agent()];
      const { agent, binding, refusal, outdated } = await world.listed(pane);
      assert.deepEqual(
        [agent.kind, agent.pid, agent.version, agent.state, agent.context_tokens, agent.last_said],
        ["codex", before.pid, realCodex.version, "idle", 105, "Understood."],
      );
      assert.deepEqual(
        [binding.session_id, binding.cwd, refusal, outdated],
        [before.sessionId, world.project, null, []],
      );

      await pane.assertDelivered(await world.arm("send", pane, LONG_TEXT), LONG_TEXT);
      world.write("home/project/AGENTS.md", "Always mention quinces.");
      assert.deepEqual((await world.listed(pane)).outdated, ["AGENTS.md was added"]);
      await pane.assertDelivered(await world.arm("refresh", pane, "restarted here"), "restarted here");
      await pane.assertRestarted(before);
      assert.match(JSON.stringify(world.model.asked("restarted here")[0].messages), /hello[^]*mention quinces/);
      assert.deepEqual((await world.listed(pane)).outdated, []);

      await bystander.assertUntouched(watching);
      assert.deepEqual([await bystander.box(), (await bystander.prompts()).length], ["not yours", 1]);
      assert.equal(new Set(world.model.requests.map(({ client }) => client)).size, 1);
      const commandLine = await pane.commandLine();
      assert.equal(commandLine.includes("--no-daemon"), codex.mode === "embedded");
      assert.equal(commandLine.includes("bypass-hook-trust"), codex.mode === "embedded" && Boolean(world.cmux));
    },
    { ...where, usual },
  );

withCodex(
  "a draft is no obstacle to a send, and holds a refresh",
  async (world, codex) => {
    const pane = await codex.agent();
    await pane.draft("half a thought");
    const large = "0123456789 ".repeat(9000).trim();
    await pane.assertDelivered(await world.arm("send", pane, large), large);
    assert.equal(await pane.box(), "half a thought");
    const cycle = await world.arm("refresh", pane, "later");
    await world.reaches(cycle, "holding", /draft/);
    await pane.press("C-u");
    await pane.assertDelivered(cycle, "later");
  },
  { modes: ["daemon"], usual: ["daemon"] },
);

withCodex(
  "a turn, a question, a subagent and a background terminal each hold a refresh",
  async (world, codex) => {
    const pane = await codex.agent();
    const obstacles = {
      "{{hold:turn}}": ["holding", /turn to end/, () => world.model.release("turn")],
      "{{escalate:touch ~/guarded}}": [
        "needs_person",
        /dialog/,
        async () => {
          await pane.shows("Would you like to run");
          assert.equal((await world.listed(pane)).asks, "Run this command: touch ~/guarded");
          await pane.answer("Would you like to run", "Escape");
        },
      ],
      "{{agent:helper}}": ["holding", /subagents to finish: \w+/, () => world.model.release("helper")],
      "{{task:until [ -e go ]; do sleep 0.1; done}}": [
        "holding",
        /background task.*until/,
        () => world.write("home/project/go", ""),
      ],
    };
    await inTurn(Object.keys(obstacles), async (prompt) => {
      const [state, reason, clear] = obstacles[prompt];
      const before = await pane.ready();
      await pane.say(prompt);
      await until("the request", () => world.model.asked(prompt).length);
      const cycle = await world.arm("refresh", pane, "after that");
      await world.reaches(cycle, state, reason);
      await pane.assertUntouched(before);
      await clear();
      await pane.assertDelivered(cycle, "after that");
    });
    assert.ok(!world.exists("home/guarded"));
  },
  { usual: ["daemon"] },
);

withCodex("a refresh that does not wait ends the turn and its commands, and still reloads", async (world, codex) => {
  const pane = await codex.agent();
  const command = `sleep 6${process.pid}`;
  await pane.converse(`{{task:${command}}}`);
  await pane.say("{{hold:forever}}");
  await until("the request", () => world.model.asked("forever").length);
  const cycle = await world.arm("refresh", pane, "--when", "now", "at once");
  await pane.assertDelivered(cycle, "at once", { note: /interrupted your turn.*killed: .*sleep 6/ });
  await until("the command to end", async () => (await processes()).every((it) => it.command !== command));
});

withCodex(
  "a compaction, a pause, a resume, a queue, a reply and parking work in turn",
  async (world, codex) => {
    world.exportAtLogin();
    pausesWith(world);
    const pane = await codex.agent();
    await pane.assertDelivered(await world.arm("compact", pane, "lighter now"), "lighter now");
    assert.equal(world.model.asked(COMPACTION).length, 1);
    assert.match((await world.cli("compact", "-p", "project", "--focus", "x")).stdout, /takes no focus/);
    assert.match(
      (await world.cli("send", "-p", "project", "--command", "/model")).stderr,
      /Codex records no slash command/,
    );

    await world.reaches(await world.arm("pause", pane, "--checkpoint"), "done", /with a checkpoint/);
    assert.equal((await world.listed(pane)).status.kind, "paused");
    await world.reaches(await world.arm("resume", pane), "done");
    assert.equal(world.model.asked(CHECKPOINT).length, 1);

    for (const prompt of ["first", "second"]) await world.cli("send", "-p", "project", "--queue", `queued ${prompt}`);
    await world.cli("wait", "-p", "project");
    assert.deepEqual(
      (await pane.prompts("queued")).map(({ text }) => text.split(" ").at(-1)),
      ["first", "second"],
    );

    const before = await pane.agent();
    await world.reaches(await world.arm("park", pane), "done");
    assert.equal(await find(before.pid), undefined);
    assert.equal((await world.cli("send", "-p", "project", "--reply", "{{say:Awake.}}")).stdout, "Awake.\n");
    await pane.assertRestarted(before);
  },
  { usual: ["daemon"] },
);

withCodex(
  "a hand-off gives a new thread the whole note and the old settings, and can go back",
  async (world, codex) => {
    pausesWith(world);
    const pane = await codex.agent({ flags: "-m other -s read-only -a never" });
    const [before, [{ settings }]] = [await pane.agent(), await pane.prompts()];
    await world.reaches(await world.arm("handoff", pane), "done");
    assert.notEqual((await pane.ready()).sessionId, before.sessionId);
    const [first, ...others] = await pane.prompts();
    assert.ok(first.text.includes(CHECKPOINT));
    assert.deepEqual([first.settings, others], [settings, []]);
    assert.doesNotMatch(JSON.stringify(world.model.requests.at(-1).messages), /"hello"/);

    await world.reaches(await world.arm("handoff", pane, "--back"), "done");
    assert.equal((await pane.ready()).sessionId, before.sessionId);
    assert.equal((await world.listed(pane)).name, "project");
  },
  { usual: ["embedded"] },
);

withCodex("an empty thread is refreshed, and a thread whose file has gone is not", async (world, codex) => {
  const pane = await codex.agent({ prompted: false, flags: "-s read-only" });
  const before = await pane.agent();
  await world.reaches(await world.arm("refresh", pane), "done");
  const { settings } = await pane.assertDelivered(await world.arm("refresh", pane, "first words"), "first words");
  assert.deepEqual([(await pane.agent()).sessionId, settings.sandbox], [before.sessionId, "read-only"]);
  await pane.converse("and more");
  fs.rmSync(await pane.transcript());
  assert.match((await world.cli("refresh", "-p", "project")).stdout, /not on disk/);
});

withCodex(
  "a usage limit shows with its reset, blocks no reload, and the rule continues it",
  async (world, codex) => {
    const pane = await codex.agent();
    await pane.say("{{limit:3600}}");
    await pane.shows(/usage limit/);
    const { status, agent } = await until("the limit", async () => {
      const listed = await world.listed(pane);
      return listed.agent.limit_resets_at && listed;
    });
    assert.match(status.text, /^limit until \d\d:\d\d$/);
    assert.ok(Math.abs(agent.limit_resets_at - Date.now() - 3_600_000) < 120_000);
    await pane.assertDelivered(await world.arm("refresh", pane, "reloaded"), "reloaded");

    world.configure("[rules]\nauto_continue = true\nretry_secs = 1");
    world.background("watch");
    await inTurn(["{{limit:2}}", "{{error:500}}"], async (prompt) => {
      const count = (await pane.prompts("carry on with the task")).length;
      await pane.say(prompt);
      await until("the rule's prompt", async () => (await pane.prompts("carry on with the task"))[count]?.answered);
      await pane.ready();
    });
  },
  // At a limit, Codex 0.172 offers a cheaper model, which is for a person to answer.
  { usual: ["daemon"], modes: isOlderCodex ? [] : MODES },
);

withCodex("an abort takes a typed prompt back out of the box", async (world, codex) => {
  const pane = await codex.agent();
  const pause = world.pauseAt("before-commit");
  const cycle = await world.arm("send", pane, LONG_TEXT);
  await pause.reached();
  await world.cli("abort", cycle);
  pause.release();
  await world.reaches(cycle, "aborted", /not sent$/);
  assert.equal(await pane.box(), "");
  await pane.assertNotDelivered(cycle);
});

withCodex("the offer of an update is skipped at a restart", async (world, codex) => {
  const pane = await codex.agent();
  world.write("home/.codex/version.json", { latest_version: "9.9.9", last_checked_at: new Date().toISOString() });
  const cycle = await world.arm("refresh", pane, "still here");
  await pane.assertDelivered(cycle, "still here");
  assert.match(world.log, /answering "Update available.* with "Skip": confirming/);
});

withCodex(
  "an agent that is killed between its reply and the end of its refresh is lost, and comes back",
  async (world, codex) => {
    const pane = await codex.agent();
    const cycle = await world.arm("refresh", pane, "{{hold:reply}}");
    const { watchdog_pid } = await world.reaches(cycle, "running", /waiting for the reply/);
    signal(watchdog_pid, "SIGSTOP");
    world.model.release("reply");
    await until("the reply", async () => (await pane.prompts(cycle))[0]?.answered);
    await kill((await pane.agent()).pid);
    await pane.shows(/shell\$\n$/);
    signal(watchdog_pid, "SIGCONT");
    await world.reaches(cycle, "done");

    assert.equal((await world.listed(pane)).status.kind, "lost");
    await pane.assertDelivered(await world.arm("refresh", pane, "back again"), "back again");
  },
);
