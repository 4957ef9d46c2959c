// Awkward transcripts, shells, clocks and versions of the agent.

import assert from "node:assert/strict";
import fs from "node:fs";

import { kill, quote, until } from "../rig/system.js";
import { scenario } from "../rig/world.js";
import { falseClock } from "../trials/soak.js";

scenario("a 50 MB line and a half-written one in the transcript hide no proof", async (world) => {
  const pane = await world.agent();
  const file = await pane.transcript();
  const enormous = `${JSON.stringify({ type: "progress", data: "x".repeat(50e6) })}\n`;
  fs.appendFileSync(file, enormous);
  await pane.draft("x");
  const cycle = await world.arm("send", pane, "past them");
  const line = `${JSON.stringify({ type: "progress", data: `[selfcycle ${cycle}] past them` })}\n`;
  fs.appendFileSync(file, enormous + line.slice(0, -5));
  assert.equal((await world.json("list")).panes[0].refusal, null);
  assert.equal((await world.cycle(cycle)).state, "holding");
  fs.appendFileSync(file, line.slice(-5));
  await pane.press("BSpace");
  await pane.assertDelivered(cycle, "past them");
  await pane.assertDelivered(await world.arm("refresh", pane, "and again"), "and again");
});

const STARTUP = {
  bash: () => {},
  zsh: (world, variables) =>
    world.write(
      "home/.zshrc",
      `${variables.map(([name, value]) => `export ${name}=${quote(value)}\n`).join("")}PS1='shell$ '\n`,
    ),
  fish: (world, variables) =>
    world.write(
      "home/.config/fish/config.fish",
      `${variables.map(([name, value]) => `set -gx ${name} ${quote(value)}\n`).join("")}set fish_greeting; set fish_autosuggestion_enabled 0\nfunction fish_prompt; echo 'shell$ '; end\n`,
    ),
};

for (const [shell, furnish] of Object.entries(STARTUP)) {
  scenario(
    `with ${shell}, in an awkward folder: a refresh, a revival, and the command that resumes by hand`,
    async (world) => {
      world.env.SHELL = ["/bin", "/usr/bin", "/opt/homebrew/bin"]
        .map((folder) => `${folder}/${shell}`)
        .find(fs.existsSync);
      assert.ok(world.env.SHELL, `${shell} is missing; tests/run.sh installs it`);
      // Or fish would spend its first minute reading every manual page.
      world.mkdir("home/.local/share/fish/generated_completions");
      world.exportAtLogin();
      furnish(
        world,
        Object.entries(world.env).filter(([name]) => name !== "TERM"),
      );
      const cwd = world.mkdir(`home/project/it's "日本" $é`);
      const pane = await world.agent({
        command: `exec ${world.env.SHELL}`,
        cwd,
        size: [200, 36],
        flags: `--permission-mode manual --name "Bob's \\$x"`,
      });

      let before = await pane.agent();
      await world.cli("list");
      await kill(before.pid);
      await until("the crash to show", async () => (await world.json("list")).lost[0]?.pane);
      await pane.assertDelivered(await world.arm("refresh", pane, "revived"), "revived");
      before = await pane.assertRestarted(before);
      await pane.assertDelivered(await world.arm("refresh", pane, "refreshed"), "refreshed");
      await kill((before = await pane.assertRestarted(before)).pid);
      await pane.shell((await pane.shows(/^ +(cd .* && claude .*)/m))[1]);
      await pane.assertRestarted(before);
      assert.match(await pane.commandLine(), /--name Bob's \$x /);
    },
  );
}

if (process.platform === "linux") {
  scenario("a clock that is set back holds nothing up, and one set far forward expires the hold", async (world) => {
    const pane = await world.agent();
    const afterJump = async (seconds, text) => {
      const { env, jump } = falseClock(world);
      await pane.draft("x");
      const cycle = await world.arm("refresh", pane, text, { env });
      await world.reaches(cycle, "holding", /draft/);
      jump(seconds);
      await pane.press("BSpace");
      return cycle;
    };
    await pane.assertDelivered(await afterJump(-3600, "in time"), "in time");
    const before = await pane.ready();
    await world.reaches(await afterJump(36_000, "too late"), "failed", /hold expired/);
    await pane.assertUntouched(before);
  });

  scenario("a suspend in the middle of a restart does not fail it", async (world) => {
    const pane = await world.agent();
    const [{ env, jump }, pause] = [falseClock(world), world.pauseAt("launcher-begun")];
    const cycle = await world.arm("refresh", pane, "good morning", { env });
    await pause.reached();
    jump(36_000);
    await world.reaches(cycle, "running", /restarting|to start/);
    pause.release();
    await pane.assertDelivered(cycle, "good morning");
  });
} else {
  console.error("NOT RUN: the clock's jumps, which need libfaketime");
}

scenario("a version whose files we cannot read is refused, and one whose files we can is not", async (world) => {
  const pane = await world.agent();
  const before = await until(
    "a rest",
    async () => Date.now() - (await pane.ready()).statusUpdatedAt > 2000 && pane.lastSeen,
  );
  const pretend = (fields) =>
    world.write(`home/.claude/sessions/${before.pid}.json`, { ...before, version: "3.0.0", ...fields });
  const refusal = async (mode = "refresh") => (await world.cli(mode, "--pane", pane.name, "hi")).stdout;

  pretend({});
  assert.equal((await world.json("list")).panes[0].refusal, null);
  pretend({ status: undefined, phase: "idle", startedAt: before.startedAt - 10_000 });
  assert.match(await refusal(), /^SELFCYCLE_ABORT we cannot read Claude Code 3.0.0's status/);
  pretend({ sessionId: undefined });
  assert.match(await refusal(), /^SELFCYCLE_ABORT no binding/);
  pretend({ promptedAt: before.statusUpdatedAt });
  const transcript = await pane.transcript();
  world.write(transcript, world.read(transcript).replaceAll('"type":', '"kind":'));
  for (const mode of ["refresh", "send"])
    assert.match(await refusal(mode), /^SELFCYCLE_ABORT we cannot read .*transcript/);
  pretend({ status: "busy" });
  assert.match(await refusal(), /^SELFCYCLE_ABORT we cannot read .*transcript/);
  fs.rmSync(transcript);
  pretend({ version: "2.1.300", promptedAt: undefined, startedAt: before.startedAt - 60_000 });
  assert.match(await refusal(), /^SELFCYCLE_ABORT the conversation is not on disk/);
  await pane.assertUntouched(before);
  assert.deepEqual([(await world.json("status")).cycles, await pane.box()], [[], ""]);
});
