// Rare accidents of our own processes and files. None may cost an agent or a prompt.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";

import { realTmux } from "../doubles/faults.js";
import { sql } from "../rig/journal.js";
import { fullOnly, needsLinux, scenario } from "../rig/scenario.js";
import { find, killWithGuard, until } from "../rig/system.js";
import { realAgent } from "../rig/world.js";

async function heldByDraft(world, pane, text) {
  await pane.draft("x");
  return world.reaches(await world.arm("refresh", pane, text), "holding", /draft/);
}

scenario("a cycle in a kind of pane that only a newer version knows breaks no other command", async (world) => {
  const pane = await world.agent();
  await world.reaches(await world.arm("send", pane, "first"), "done");
  await sql(
    world,
    `INSERT INTO cycles (id, mode, pane, address, spec, binding, state, reason, progress)
     SELECT 'newer', mode, 'zellij:3', '{"mux":"zellij"}', spec, binding, 'holding', reason, progress FROM cycles;
     INSERT INTO events (cycle, at, level, message) VALUES ('newer', 1, 'info', 'armed in Zellij')`,
  );
  const plan = world.write(`${world.state}/cycles/newer/plan.json`, "{}");
  await pane.assertDelivered(await world.arm("refresh", pane, "second"), "second");
  assert.match((await world.cli("logs")).stdout, /armed in Zellij/);
  assert.match((await world.cli("doctor")).stdout, /FAIL journal +a newer Selfcycle has written cycle newer/);
  assert.ok(world.exists(plan));
});

fullOnly("a respawn that was called off at the last moment uses up no try", async (world) => {
  const pane = await world.agent();
  const before = await pane.agent();
  let pause = world.pauseAt("before-respawn");
  const cycle = await world.arm("refresh", pane, "at last");
  for (let round = 1; round <= 3; round++) {
    await pause.reached();
    await pane.draft("x");
    // An observation is trusted for 50 ms, and nothing shows when that has passed.
    const drafted = Date.now();
    await until("the observation to grow old", () => Date.now() - drafted > 60);
    pause.release();
    await until("the skip", () => world.log.match(/before we could respawn/g)?.length === round);
    await world.reaches(cycle, "holding", /draft/);
    if (round < 3) pause = world.pauseAt("before-respawn");
    await pane.press("BSpace");
  }
  await pane.assertDelivered(cycle, "at last");
  await pane.assertRestarted(before);
});

scenario("a refreshed agent exits quietly after an upgrade has migrated the journal", async (world) => {
  const pane = await world.agent();
  await world.reaches(await world.arm("refresh", pane), "done");
  await sql(world, "INSERT INTO _sqlx_migrations VALUES (9999, 'from the future', 0, 1, x'00', 0)");
  await pane.say("/exit");
  await pane.shows(/shell\$\n$/);
  assert.doesNotMatch(await pane.screen(), /selfcycle:/);
});

scenario("a cycle whose watchdog keeps dying is failed, and does not go on for ever", async (world) => {
  const pane = await world.agent();
  const before = await pane.agent();
  const { id } = await heldByDraft(world, pane, "never");
  for (let deaths = 0; deaths < 10; deaths++) {
    await killWithGuard((await world.cycle(id)).watchdog_pid);
    // Any command that changes a cycle runs recovery, even if it finds no cycle to change.
    await world.cli("proceed", "--pane", "tmux:%99");
  }
  const { state, reason } = await world.cycle(id);
  assert.match(`${state}: ${reason}`, /^failed: its watchdog has died 10 times; \S+selfcycle\.log/);
  await pane.assertUntouched(before);
});

scenario("a command that is stopped while it opens the journal keeps no agent down", async (world) => {
  const pane = await world.agent();
  const before = await pane.agent();
  const { id } = await heldByDraft(world, pane, "all the same");
  const holdLock = 'open my $lock, ">", shift or die; flock $lock, 2; $| = 1; print "locked"; sleep';
  const stopped = spawn("perl", ["-e", holdLock, `${world.state}/journal.setup-lock`]);
  world.cleanups.push(() => stopped.kill("SIGKILL"));
  await once(stopped.stdout, "data");
  await pane.press("BSpace");
  await until("the prompt to reach the model", () => world.model.asked("all the same").length, { seconds: 20 });
  await pane.assertDelivered(id, "all the same");
  await pane.assertRestarted(before);
});

scenario("a cycle that fails while its respawn is queued still brings the agent back", async (world) => {
  const pane = await world.agent();
  const before = await pane.agent();
  // The respawn waits in tmux's stead, as it would in a stalled server.
  const delayed = `(until [ -e ${world.path("go")} ]; do sleep 0.05; done; ${realTmux} "$@") &>/dev/null & exit`;
  world.script("tmux", `if [[ "$*" == *respawn-pane* ]]; then ${delayed}; fi\nexec ${realTmux} "$@"`);
  const pause = world.pauseAt("after-respawn");
  const cycle = await world.arm("refresh", pane, "lost to a bad disk");
  await pause.reached();
  const transcript = await pane.transcript();
  fs.renameSync(transcript, `${transcript}.aside`);
  fs.mkdirSync(transcript);
  pause.release();
  await world.reaches(cycle, "failed", /cannot read the transcript/);
  fs.rmdirSync(transcript);
  fs.renameSync(`${transcript}.aside`, transcript);
  await world.cli("doctor");

  world.write("go", "");
  await until("the old agent's end", async () => !(await find(before.pid)));
  await until("the launcher's verdict", async () => /is over|❯/.test(await pane.screen()));
  assert.doesNotMatch(await pane.screen(), /is over/);
  await pane.assertRestarted(before);
  await pane.assertNotDelivered(cycle);
  await until("the plan to go", () => !world.exists(`${world.state}/cycles/${cycle}`));
});

scenario("a hold outlasts a status file that cannot be read for a while", async (world) => {
  // As the agent's own installer names it. With no status file, nothing says that this process is an agent.
  fs.symlinkSync(realAgent, `${world.mkdir("versions")}/2.1.358`);
  const pane = await world.pane();
  await pane.shell(world.path("versions/2.1.358"));
  await pane.ready();
  await pane.converse("hello");
  const before = await pane.agent();
  const { id } = await heldByDraft(world, pane, "after the gap");
  const file = `${pane.agentHome}/sessions/${before.pid}.json`;
  const status = fs.readFileSync(file);
  fs.writeFileSync(file, "");
  await world.reaches(id, "holding", /input box to appear/);
  fs.writeFileSync(file, status);
  await pane.press("BSpace");
  await pane.assertDelivered(id, "after the gap");
});

scenario(
  "an argument and a variable that are not UTF-8 come back byte for byte",
  async (world) => {
    const pane = await world.agent({
      prefix: String.raw`NOTE=$'caf\xe9'`,
      flags: String.raw`--append-system-prompt $'na\xefve'`,
    });
    await world.reaches(await world.arm("refresh", pane), "done");
    const { pid } = await pane.agent();
    const entries = (name) => fs.readFileSync(`/proc/${pid}/${name}`, "latin1").split("\0");
    assert.ok(entries("environ").includes("NOTE=caf\xe9"));
    assert.ok(entries("cmdline").includes("na\xefve"));
  },
  { skip: needsLinux("/proc") },
);

scenario("a mistake in the config stops only the commands that use the config", async (world) => {
  world.configure("[limits]\nhold_secs = soon");
  for (const command of [["list"], ["status"], ["logs"], ["checkpoints"]]) {
    assert.equal((await world.cli(...command)).code, 0, command[0]);
  }
  assert.match((await world.cli("proceed", "--pane", "%0")).stdout, /No cycle is open/);
  assert.equal((await world.cli("refresh", "--pane", "%0")).code, 2);
  assert.equal((await world.cli("restore", "--dry-run")).code, 2);
});

scenario("a dry run and a relaunch stop at a mistake in the config, as a real sweep does", async (world) => {
  world.configure("[limits\n");
  for (const args of [["sweep"], ["sweep", "--dry-run"], ["relaunch"]]) {
    assert.equal((await world.cli(...args)).code, 2, args.join(" "));
  }
});
