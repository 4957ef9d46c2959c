// Abort means abort.

import assert from "node:assert/strict";

import { inTurn, onBoth, scenario } from "../rig/scenario.js";
import { find, until } from "../rig/system.js";

async function abort(world, ...which) {
  const { code, stdout } = await world.cli("abort", ...which);
  assert.equal(code, 0, stdout);
}

onBoth("an abort while holding ends the cycle at once, and frees the pane", async (world) => {
  const pane = await world.agent();
  const before = await pane.agent();
  await pane.draft("mine");
  const cycle = await world.arm("refresh", pane, "never");
  const { watchdog_pid } = await world.reaches(cycle, "holding", /draft/);
  world.configure("broken = = config");
  await abort(world, "--pane", pane.id);
  world.configure("");
  assert.equal((await world.cycle(cycle)).state, "aborted");
  await until("the watchdog to exit", async () => !(await find(watchdog_pid)));
  await pane.assertUntouched(before);
  await pane.press("C-u");
  await pane.assertDelivered(await world.arm("refresh", pane, "instead"), "instead");
  await pane.assertNotDelivered(cycle);
});

scenario("an abort while a person is needed leaves the question alone", async (world) => {
  const pane = await world.agent({ flags: "--permission-mode manual" });
  await pane.say("{{bash:touch allowed}}");
  await pane.status("waiting");
  const cycle = await world.arm("send", pane, "never");
  await world.reaches(cycle, "needs_person");
  await abort(world, cycle);
  await world.reaches(cycle, "aborted");
  assert.equal((await pane.agent()).status, "waiting");
});

onBoth("an agent aborts its own refresh", async (world) => {
  const pane = await world.agent();
  const before = await pane.agent();
  await pane.converse("{{bash:selfcycle refresh never && selfcycle abort}}");
  assert.deepEqual(
    (await world.json("status")).cycles.map(({ state }) => state),
    ["aborted"],
  );
  await pane.assertUntouched(before);
});

scenario("an abort during the check stops the check, and nothing else", async (world) => {
  const pane = await world.agent();
  const before = await pane.agent();
  const cycle = await world.arm("refresh", pane, "--check", "sleep 900 & echo $! >check; wait", "never");
  const check = await until("the check", () => Number(world.read("home/project/check")));
  await abort(world, cycle);
  await until("the check to end", async () => !(await find(check)));
  await pane.assertUntouched(before);
});

onBoth(
  "an abort at any step of a restart before the commit wins: the agent comes back with no prompt",
  async (world) => {
    const pane = await world.agent();
    await inTurn(["before-respawn", "launcher-begun", "launcher-before-commit"], async (step) => {
      const before = await pane.ready();
      const pause = world.pauseAt(step);
      const cycle = await world.arm("refresh", pane, "never");
      await pause.reached();
      await abort(world, cycle);
      pause.release();
      await world.reaches(cycle, "aborted");
      await pane.assertRestarted(before);
      await pane.converse(`a turn after ${step}`);
      await pane.assertNotDelivered(cycle);
    });
  },
);

onBoth("an abort while we type wins: our text leaves the box", async (world) => {
  const pane = await world.agent();
  await inTurn(["after-type", "before-commit"], async (step) => {
    const pause = world.pauseAt(step);
    const cycle = await world.arm("send", pane, "a long line of many words\n\n".repeat(30) + "word ".repeat(400));
    await pause.reached();
    await abort(world, cycle);
    pause.release();
    await world.reaches(cycle, "aborted", /not sent$/);
    const mine = `only mine at ${step}`;
    await pane.converse(mine);
    assert.equal((await pane.prompts(mine))[0].text, mine);
    await pane.assertNotDelivered(cycle);
  });
});

scenario("an abort of a refresh or a send after the commit loses, and says so", async (world) => {
  const pane = await world.agent();
  const steps = { refresh: "launcher-after-commit", send: "after-commit" };
  await inTurn(Object.keys(steps), async (mode) => {
    const pause = world.pauseAt(steps[mode]);
    const cycle = await world.arm(mode, pane, "all the same");
    await pause.reached();
    const lost = await world.cli("abort", cycle);
    assert.equal(lost.code, 1);
    assert.match(lost.stdout, /too late/);
    pause.release();
    await pane.assertDelivered(cycle, "all the same");
    const late = await world.cli("abort", cycle);
    assert.deepEqual([late.code, late.stdout], [1, `project: ${cycle}: too late to abort: it has ended as done\n`]);
  });
});

scenario("an abort while the box is hidden takes our text out once it is back", async (world) => {
  const pane = await world.agent();
  const pause = world.pauseAt("before-commit");
  const cycle = await world.arm("send", pane, "never");
  await pause.reached();
  await pane.press("C-o");
  await pane.shows(/detailed transcript/);
  await abort(world, cycle);
  pause.release();
  await world.reaches(cycle, "running", /to take our text out/);
  await pane.press("C-o");
  await world.reaches(cycle, "aborted", /not sent$/);
  assert.equal(await pane.box(), "");
});
