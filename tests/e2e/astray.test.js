// A prompt reaches the conversation that it was meant for, exactly, however the agent is set up.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import path from "node:path";

import { needsLinux, onBoth, scenario } from "../rig/scenario.js";
import { pausesWith } from "../rig/steering.js";
import { until } from "../rig/system.js";

scenario("a pane that was left showing a subagent holds a send", async (world) => {
  const pane = await world.agent();
  await pane.say("{{agent:helper}}");
  await until("the subagent", () => world.model.asked("{{hold:helper}}").length);
  await until(
    "the subagent's view",
    async () => {
      const screen = await pane.screen();
      if (!/Message @/.test(screen))
        await pane.press(/❯.*helper/.test(screen.split(/^─+$/m).at(-1)) ? "Enter" : "Down");
      return /Message @/.test(screen);
    },
    { everyMs: 600 },
  );
  const cycle = await world.arm("send", pane, "for the main agent");
  await world.reaches(cycle, "holding", /own conversation/);
  await pane.assertNotDelivered(cycle);
});

scenario("what a pause has overtaken waits for the resume", async (world) => {
  pausesWith(world);
  const pane = await world.agent();
  await pane.say("{{hold:turn}}");
  await pane.status("busy");
  const [send, pause] = [await world.arm("send", pane, "more work"), await world.arm("pause", pane)];
  await world.cli("proceed", pause);
  await until("the pause to be typed", async () => (await world.cycle(pause)).state === "running");
  world.model.release("turn");
  await world.reaches(pause, "done");
  await world.reaches(send, "holding", /resumed/);
  await world.reaches(await world.arm("resume", pane), "done");
  await pane.assertDelivered(send, "more work");
});

onBoth(
  "a prompt is not sent into the conversation that /clear has emptied, and a bare refresh follows",
  async (world) => {
    const pane = await world.agent();
    const first = await pane.agent();
    await pane.draft("/clear");
    const [send, refresh] = [
      await world.arm("send", pane, "apply the plan we agreed"),
      await world.arm("refresh", pane),
    ];
    await world.reaches(send, "holding", /draft/);
    await pane.press("Enter");
    await world.reaches(send, "failed", /as after \/clear/);
    await world.reaches(refresh, "done");
    const { sessionId } = await pane.ready();
    assert.notEqual(sessionId, first.sessionId);
    assert.equal((await world.cycle(refresh)).binding.session_id, sessionId);
    await pane.assertNotDelivered(send);
  },
);

scenario("a session name of about the pane's width hides no box", async (world) => {
  const pane = await world.pane({ size: [60, 24] });
  await pane.shell(`claude --name ${"n".repeat(58)}`);
  await pane.status("idle");
  for (const columns of [59, 60, 61, 62]) {
    await pane.resize(columns, 24);
    await pane.assertDelivered(await world.arm("send", pane, `at ${columns}`), `at ${columns}`);
  }
});

scenario("a prompt is submitted by the key that the person has bound to that", async (world) => {
  const bindings = { enter: "chat:newline", "meta+enter": "chat:submit" };
  world.write("home/.claude/keybindings.json", { bindings: [{ context: "Chat", bindings }] });
  const pane = await world.agent({ prompted: false });
  await pane.assertDelivered(await world.arm("send", pane, "two\nlines"), "two\nlines");
});

scenario("awkward text arrives in a small pane, and any change to the text is reported", async (world) => {
  const pane = await world.agent({ size: [80, 24] });
  const gaps = `above${"\n".repeat(11)}below`;
  await pane.assertDelivered(await world.arm("send", pane, gaps), gaps);
  for (const [text, change] of [
    [`e${"\u0301".repeat(400)} ends`, /accents that the agent cannot take were removed/],
    ["a\tb", /tabs/],
    ["a\u0007b", /control characters were removed/],
  ]) {
    assert.match((await world.reaches(await world.arm("send", pane, text), "done")).reason, change);
  }
});

scenario("a pane whose input is off says so, and takes the prompt once it is on", async (world) => {
  const pane = await world.agent();
  await pane.tmux("select-pane", "-d");
  const cycle = await world.arm("send", pane, "at last");
  await world.reaches(cycle, "needs_person", /input off/);
  await pane.tmux("select-pane", "-e");
  await pane.assertDelivered(cycle, "at last");
});

scenario(
  "keys that a person is pressing in the pane hold the act",
  async (world) => {
    const pane = await world.agent();
    const attach = `${path.join(process.env.SELFCYCLE_SANDBOX, "tools/tmux")} attach`;
    const terminal = spawn("script", ["-qc", attach, "/dev/null"], {
      env: world.env,
      stdio: ["pipe", "ignore", "ignore"],
    });
    world.cleanups.push(() => terminal.kill("SIGKILL"));
    await until("the person's terminal", () => world.tmux([], "list-clients"));
    // The key End leaves the box empty.
    const pressing = setInterval(() => terminal.stdin.write("\x1b[F"), 200);
    world.cleanups.push(() => clearInterval(pressing));
    const cycle = await world.arm("refresh", pane, "after you");
    await world.reaches(cycle, "holding", /stop pressing keys/);
    clearInterval(pressing);
    await pane.assertDelivered(cycle, "after you");
  },
  { skip: needsLinux("this form of script(1)") },
);
