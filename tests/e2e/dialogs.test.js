// We answer the dialogs that grant nothing new, and leave the rest to a person.

import assert from "node:assert/strict";

import { askAboutSummary } from "../doubles/faults.js";
import { addServer, serverCode } from "../rig/mcp.js";
import { fullOnly, onBoth, scenario } from "../rig/scenario.js";
import { until } from "../rig/system.js";
import { agentIsBefore } from "../rig/world.js";

onBoth("folder trust is answered by label, for the folder that was in use", async (world) => {
  const pane = await world.pane({ cwd: world.home });
  await pane.shell("claude");
  await pane.answer("Yes, I trust this folder");
  await pane.ready();
  await pane.converse("hello");
  const { dry_run } = await world.json("refresh", "-p", pane.name, "--dry-run");
  assert.deepEqual(dry_run.will_answer, [`whether to trust ${world.home}`]);
  const cycle = await world.arm("refresh", pane, "at home");
  await pane.assertDelivered(cycle, "at home");
  assert.match(
    (await world.cli("logs", cycle)).stdout,
    /answering "(Trust this folder\?|Accessing workspace:) \S+home" with "Yes, I trust this folder": confirming/,
  );
});

fullOnly("added folders are accepted again, and one that the person declined stays out", async (world) => {
  const [first, declined, second] = ["first", "declined", "second"].map((name) => world.mkdir(name));
  const pane = await world.pane();
  const mayDecline = !agentIsBefore("2.1.358");
  await pane.shell(`claude --add-dir ${first} ${mayDecline ? declined : ""} ${second}`);
  const accepted = agentIsBefore("2.1.331") ? [] : [first, second].map((folder) => [folder, "Yes, add it"]);
  // Declining makes the agent restart itself, and ask again about the rest.
  const beforeItsRestart = mayDecline ? accepted.toSpliced(1, 0, [declined, "No, start without it"]) : [];
  for (const [folder, choice] of [...beforeItsRestart, ...accepted]) {
    await pane.shows(`\n ${folder}\n`);
    await pane.answer(choice);
  }
  await pane.ready();
  await pane.converse("hello");
  await pane.assertDelivered(await world.arm("refresh", pane, "with two folders"), "with two folders");
  const folders = mayDecline ? `--add-dir=${first} --add-dir=${second}` : `--add-dir ${first} ${second}`;
  assert.equal((await pane.commandLine()).split(" --permission-mode")[0], `claude ${folders}`);
});

scenario('"Make auto mode your default" is left to the person', async (world) => {
  const pane = await world.agent({ flags: "" });
  const settings = { permissions: { defaultMode: "default" } };
  world.write("home/.claude/settings.json", settings);
  await pane.press("BTab");
  await pane.shows(/manual mode on/);
  const refresh = await world.arm("refresh", pane, "behind the dialog");
  await pane.assertDelivered(refresh, "behind the dialog");
  await pane.shows(/Make auto mode your default/);

  // The agent shows its box first, so on a busy machine the refresh may end before the dialog opens.
  await world.reaches(await world.arm("refresh", pane, "--when", "now"), "done");
  await pane.shows(/Make auto mode your default/);

  const send = await world.arm("send", pane, "after the dialog");
  await world.reaches(send, "needs_person", /Make auto mode your default/);
  assert.deepEqual(JSON.parse(world.read("home/.claude/settings.json")), settings);
  await pane.answer("No, keep manual mode");
  assert.equal((await pane.assertDelivered(send, "after the dialog")).mode, "default");
});

fullOnly(
  "a committed prompt waits behind an unknown dialog with the clock stopped, and cannot be aborted",
  async (world) => {
    world.configure("[limits]\nbox_wait_secs = 5\ndeadline_secs = 6");
    const pane = await world.agent();
    addServer(world, "demo", serverCode("tool"), { approved: false });
    const cycle = await world.arm("refresh", pane, "--when", "now", "patient");
    const { armed_at } = await world.reaches(cycle, "needs_person", /New MCP server/);
    const abort = await world.cli("abort", cycle);
    assert.deepEqual(
      [abort.code, abort.stdout],
      [1, `project: ${cycle}: too late to abort: it has committed to deliver\n`],
    );
    await until("both limits to pass", () => Date.now() > armed_at + 8000);
    await pane.assertNotDelivered(cycle);
    await pane.answer("Continue without");
    await pane.assertDelivered(cycle, "patient");
  },
);

scenario("an agent that a person ends at a dialog is not started again", async (world) => {
  const pane = await world.agent();
  world.write("home/project/.claude/settings.json", { permissions: { defaultMode: "nonsense" } });
  const cycle = await world.arm("refresh", pane, "never");
  await world.reaches(cycle, "needs_person", /Settings Error/);
  await pane.answer("Exit and fix manually");
  await world.reaches(cycle, "failed", /not started again/);
  await pane.shows(new RegExp(`--resume ${pane.lastSeen.sessionId}[^]*shell\\$`));
});

for (const [config, chosen] of [
  ["", "1"],
  ['[refresh]\nresume_from = "summary"', "0"],
]) {
  scenario(
    `"Resume from summary" gets the configured answer (${config.slice(10) || "default"}), then the prompt`,
    async (world) => {
      world.configure(config);
      const pane = await world.agent();
      askAboutSummary(world);
      const cycle = await world.arm("refresh", pane, "resumed");
      await pane.assertDelivered(cycle, "resumed");
      assert.equal(world.read("chosen").trim(), chosen);
      assert.match(
        (await world.cli("logs", cycle)).stdout,
        /answering "Resume from summary" with "Resume f.*confirming/,
      );
    },
  );
}
