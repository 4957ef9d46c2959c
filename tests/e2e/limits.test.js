// Selfcycle under strain: endless checks, enormous input, a broken program, and nobody watching.

import assert from "node:assert/strict";
import fs from "node:fs";

import { booting } from "../rig/fleet.js";
import { fullOnly, needsLinux, scenario } from "../rig/scenario.js";
import { find, kill, run, until } from "../rig/system.js";

fullOnly("a check that prints without end is killed at the limit, and fills no disk", async (world) => {
  const pane = await world.agent();
  const before = await pane.agent();
  await world.reaches(await world.arm("refresh", pane, "--check", "yes"), "failed", /printed over 100 MB/);
  await pane.assertUntouched(before);
  assert.ok(world.stored().join().length < 2e6);
});

scenario("a killed watchdog takes its check with it, and is replaced with nothing else running", async (world) => {
  const pane = await world.agent();
  const check = "test -e ~/check || { sleep 500 & echo $! >~/check; wait; }";
  const cycle = await world.arm("refresh", pane, "by the next one", "--check", check);
  const sleeper = await until("the check", () => Number(world.read("home/check")));
  await kill((await world.cycle(cycle)).watchdog_pid);
  await until("the check to end", async () => !(await find(sleeper)));
  await until("the prompt", () => world.model.asked("by the next one").length);
  await pane.assertDelivered(cycle, "by the next one");
});

scenario("our own program, half copied during a hold, stops no agent", async (world) => {
  const own = world.path("bin/selfcycle");
  const program = fs.readFileSync(own);
  world.write("bin/selfcycle", program, 0o755);
  const pane = await world.agent();
  const before = await pane.agent();
  await pane.draft("x");
  const { stdout } = await run(own, ["--json", "refresh", "--pane", pane.name], { env: world.env });
  await world.reaches(JSON.parse(stdout).cycle, "holding", /draft/);
  world.write("bin/selfcycle", program.subarray(0, 100_000), 0o755);
  await pane.press("BSpace");
  await world.reaches(JSON.parse(stdout).cycle, "failed", /our own program .* does not start/);
  await pane.assertUntouched(before);
});

fullOnly(
  "an environment near the system's limit and a prompt of 100 KB come back together",
  async (world) => {
    const prefix = "for n in {1..19}; do export BIG$n=$(printf %0104000d 0); done;";
    const pane = await world.agent({ prefix });
    const [before, text] = [await pane.agent(), "word ".repeat(20_000).trim()];
    await pane.assertDelivered(await world.arm("refresh", pane, text), text);
    await pane.assertRestarted(before);
  },
  { skip: needsLinux("an environment of 2 MB") },
);

scenario("refreshes in an agent's first seconds change none of its settings", async (world) => {
  const pane = await world.agent({ prompted: false });
  for (let count = 0; count < 4; count++) {
    assert.notDeepEqual(booting(world), []);
    await world.reaches(await world.arm("refresh", pane), "done");
  }
  const marks = Object.keys(JSON.parse(world.read("home/.claude.json"))).filter((key) => key.startsWith("fullscreen"));
  assert.deepEqual(marks, ["fullscreenBootPending"]);
  assert.equal(await pane.format("alternate_on"), "1");
});

scenario(
  "errors stay short and harmless, and a full standard error is no crash",
  async (world) => {
    const pane = await world.agent();
    const unknown = await world.cli("send", "--pane", "\x1b]0;title\x07\x1b[2J", "hello");
    assert.notEqual(unknown.code, 0);
    assert.ok(!(unknown.stdout + unknown.stderr).includes("\x1b"));

    const command = `selfcycle send --wait --pane ${pane.name} hello 2>/dev/full`;
    assert.equal((await run("sh", ["-c", command], { env: world.env })).code, 0);

    world.configure(`hold_secs = ${"x".repeat(200_000)}`);
    const { code, stderr } = await world.cli("send", "--pane", pane.name, "hello");
    assert.equal(code, 2);
    assert.ok(stderr.length < 5000, `${stderr.length} characters`);
  },
  { skip: needsLinux("/dev/full") },
);
