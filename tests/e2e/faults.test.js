// Any process may die at any instant.

import assert from "node:assert/strict";
import fs from "node:fs";

import { beforeResume, dieAtStartUp, swallow } from "../doubles/faults.js";
import { fullOnly, inTurn, onBoth, scenario } from "../rig/scenario.js";
import { find, kill, killWithGuard, processes, signal, until } from "../rig/system.js";
import { pipesPrompts } from "../rig/world.js";

async function doctor(world) {
  const { code, stdout } = await world.cli("doctor");
  assert.equal(code, 0, stdout);
  return stdout;
}

/** Arms a refresh that a draft holds, and kills its watchdog. */
async function orphaned(world, pane) {
  await pane.draft("x");
  const cycle = await world.arm("refresh", pane, "orphan");
  await killWithGuard((await world.reaches(cycle, "holding", /draft/)).watchdog_pid);
  await pane.press("BSpace");
  await until("an empty box", async () => (await pane.box()) === "");
  return cycle;
}

onBoth("an agent that dies at start-up twice, and then works, gets its prompt once", async (world) => {
  const pane = await world.agent();
  dieAtStartUp(world, 2);
  await pane.assertDelivered(await world.arm("refresh", pane, "third time"), "third time");
  assert.equal(world.read("starts").length, 3);
});

onBoth("an agent that keeps dying leaves a shell, and a command that resumes it", async (world) => {
  const pane = await world.agent();
  const before = await pane.agent();
  dieAtStartUp(world, 3);
  const cycle = await world.arm("refresh", pane, "never");
  await world.reaches(cycle, "failed", /exit status: 1/);
  assert.equal(world.read("starts").length, 3);
  assert.match((await world.cli("logs", cycle)).stdout, /\| planted crash 3/);
  await pane.shell((await pane.shows(/cd \S+ && claude .*/))[0]);
  await pane.assertRestarted(before);
});

scenario("an agent that crashes after taking its prompt comes back without it", async (world) => {
  const pane = await world.agent();
  const cycle = await world.arm("refresh", pane, "{{hold:never}}");
  await world.reaches(cycle, "running", /prompt arrived/);
  await until("its request", () => world.model.asked(cycle).length);
  const crashed = await pane.agent();
  await kill(crashed.pid);
  await world.reaches(cycle, "unanswered");
  await pane.assertRestarted(crashed);
  assert.equal((await pane.prompts(cycle)).length, 1);
  assert.equal(world.model.asked(cycle).length, 1);
});

scenario("an old agent that outlasts the respawn is dead before the new one starts", async (world) => {
  const hook = { type: "command", command: `sleep 2; touch ${world.path("farewell")}`, timeout: 10 };
  world.write("home/.claude/settings.json", { hooks: { SessionEnd: [{ hooks: [hook] }] } });
  const pane = await world.agent();
  const before = await pane.agent();
  beforeResume(
    world,
    `ps -o state= -p ${before.pid} | grep -v Z >${world.path("overlap")}; echo "probed" >>${world.path("overlap")}`,
  );
  await pane.assertDelivered(await world.arm("refresh", pane, "alone"), "alone");
  assert.ok(fs.existsSync(world.path("farewell")));
  assert.equal(world.read("overlap"), "probed\n");
});

fullOnly("a respawn that did not happen is made again", async (world) => {
  const pane = await world.agent();
  const respawns = swallow(world, "respawn-pane", 1);
  await pane.assertDelivered(await world.arm("refresh", pane, "second try"), "second try");
  assert.equal(respawns.calls(), 2);
});

onBoth("a program that breaks during the hold stops nothing, and the prompt still arrives", async (world) => {
  const pane = await world.agent();
  const before = await pane.agent();
  const cycle = await orphaned(world, pane);
  const { armed_at } = await world.cycle(cycle);
  world.script("claude", "exit 9");
  await until("the first probe to lapse", () => Date.now() > armed_at + 2000);
  await doctor(world);
  await world.reaches(cycle, "failed", /does not start.*the agent was told/);
  assert.match((await pane.prompts(cycle))[0].text, /orphan\n\nNote from Selfcycle: You were not restarted/);
  await pane.assertUntouched(before);
});

const WATCHDOG_STEPS = {
  refresh: ["before-prepare", "before-respawn", "after-respawn"],
  send: ["before-type", "after-type", "before-commit", "before-submit", "after-submit"],
};
for (const [mode, steps] of Object.entries(WATCHDOG_STEPS)) {
  scenario(`a ${mode} whose watchdog is killed at any step is finished by doctor, with one delivery`, async (world) => {
    const pane = await world.agent();
    const text = "many words ".repeat(70).trim();
    await inTurn(steps, async (step) => {
      await pane.ready();
      const pause = world.pauseAt(step);
      // With nothing to check, an agent that is already at rest is prepared for at once.
      const cycle = await world.arm(mode, pane, text, ...(step === "before-prepare" ? ["--check", "true"] : []));
      await killWithGuard(await pause.reached());
      pause.release();
      assert.equal((await world.cycle(cycle)).watchdog_pid, null);
      assert.match(await doctor(world), new RegExp(`${cycle} .*done`));
      await pane.assertDelivered(cycle, text);
    });
  });
}

const LAUNCHER_STEPS = ["launcher-begun", "launcher-before-commit", "launcher-after-commit", "launcher-started"];

onBoth.fullOnly("a launcher killed at any step costs neither the agent nor the prompt", async (world) => {
  const pane = await world.agent();
  await inTurn(LAUNCHER_STEPS, async (step) => {
    const before = await pane.ready();
    const pause = world.pauseAt(step);
    const cycle = await world.arm("refresh", pane, "survivor");
    signal(await pause.reached(), "SIGKILL");
    pause.release();
    await pane.assertDelivered(cycle, "survivor");
    await pane.converse(`it still takes keys after ${step}`);
    assert.equal(await find(before.pid), undefined);
  });
  await pane.say("/exit");
  await pane.shows(/shell\$/);
});

onBoth("an agent whose launcher was killed is still its pane's, and can refresh itself", async (world) => {
  const pane = await world.agent();
  await world.reaches(await world.arm("refresh", pane), "done");
  const before = await pane.ready();
  await kill((await find(before.pid)).parent);
  assert.deepEqual([(await world.json("list")).panes[0].agent.pid, await pane.box()], [before.pid, ""]);
  await pane.say("{{bash:selfcycle refresh orphaned}}");
  await pane.assertDelivered(await world.nthCycle(2), "orphaned");
  const { pid } = await pane.assertRestarted(before);

  await kill((await find(pid)).parent);
  await world.logs(new RegExp(`waits beside agent ${pid}`));
  await kill(pid);
  await pane.shows(new RegExp(`cd \\S+ && claude .*--resume ${before.sessionId}`));
});

onBoth("a restart needs no watchdog to bring the agent back, nor to pipe it its prompt", async (world) => {
  const pane = await world.agent();
  const before = await pane.agent();
  const pause = world.pauseAt("after-respawn");
  const cycle = await world.arm("refresh", pane, "unattended");
  await killWithGuard(await pause.reached());
  pause.release();
  await until("the old agent's end", async () => !(await find(before.pid)));
  await pane.assertRestarted(before);
  if (world.cmux || !pipesPrompts) await doctor(world);
  await until("the reply", async () => (await pane.prompts(cycle))[0]?.answered);
  // Arming recovers too, so the orphan does not count as a second refresh.
  await pane.assertDelivered(await world.arm("refresh", pane, "the next"), "the next");
  await pane.assertDelivered(cycle, "unattended");
});

scenario("doctor prompts an agent that came back but was never prompted", async (world) => {
  const pane = await world.agent();
  dieAtStartUp(world, 3);
  const pause = world.pauseAt("after-respawn");
  const cycle = await world.arm("refresh", pane, "at last");
  await killWithGuard(await pause.reached());
  pause.release();
  await pane.shell((await pane.shows(/cd \S+ && claude .*/))[0]);
  await pane.ready();
  await Promise.all([doctor(world), doctor(world)]);
  await pane.assertDelivered(cycle, "at last");
});

scenario("doctor retires a cycle whose pane hosts another conversation", async (world) => {
  const pane = await world.agent();
  const cycle = await orphaned(world, pane);
  assert.match((await world.cli("status")).stdout, /watchdog has died/);
  await pane.say("/exit");
  await pane.shell("claude");
  const stranger = await pane.ready();
  assert.match(await doctor(world), /failed: the pane no longer hosts the conversation/);
  await pane.assertUntouched(stranger);
  await pane.assertNotDelivered(cycle);
  assert.deepEqual(fs.readdirSync(`${world.state}/cycles`), []);
});

scenario("doctor retires an expired cycle, and never fires it late", async (world) => {
  world.configure("[limits]\nhold_secs = 4");
  const pane = await world.agent();
  const before = await pane.agent();
  const cycle = await orphaned(world, pane);
  const { armed_at } = await world.cycle(cycle);
  await until("the hold's limit", () => Date.now() > armed_at + 4000);
  assert.match(await doctor(world), /failed: the hold expired/);
  await pane.assertUntouched(before);
});

scenario("a command that is killed while arming leaves a cycle that is retired, and nothing touched", async (world) => {
  const pane = await world.agent();
  const before = await pane.agent();
  const pause = world.pauseAt("armed");
  const arming = world.cli("refresh", "--pane", pane.name, "never");
  await killWithGuard(await pause.reached());
  assert.equal((await arming).stdout, "");
  assert.match(await doctor(world), /failed: the cycle lost its plan/);
  assert.match((await world.cli("logs")).stdout, /lost its plan[^]*\| ● Understood/);
  await pane.assertUntouched(before);
});

scenario("an agent that exits cleanly during start-up leaves the resume command too", async (world) => {
  const pane = await world.agent();
  beforeResume(world, "exit 0");
  await world.reaches(await world.arm("refresh", pane, "never"), "failed", /not started again/);
  await pane.shows(new RegExp(`--resume ${pane.lastSeen.sessionId}[^]*shell\\$`));
});

fullOnly("a wrapper that hangs at start-up is a failure that shows the pane", async (world) => {
  const pane = await world.agent();
  beforeResume(world, "echo 'waiting for a vault'; sleep 900");
  const cycle = await world.arm("refresh", pane, "held", { env: { SELFCYCLE_BOX_WAIT_SECS: "3" } });
  await world.reaches(cycle, "failed", /box_wait_secs\)$/);
  assert.match((await world.cli("logs", cycle)).stdout, /\| waiting for a vault/);
});

fullOnly(
  "an agent that hangs at start-up with its prompt is a failure that warns against resending",
  async (world) => {
    const pane = await world.agent();
    const pause = world.pauseAt("launcher-started");
    const cycle = await world.arm("refresh", pane, "held", { env: { SELFCYCLE_BOX_WAIT_SECS: "3" } });
    const launcher = await pause.reached();
    signal((await processes()).find(({ parent }) => parent === launcher).pid, "SIGSTOP");
    await world.reaches(cycle, "failed", /box_wait_secs.*do not resend/);
  },
  { skip: !pipesPrompts && "here a prompt is typed" },
);

fullOnly("a parking, a command and a change each end well if their watchdog is killed", async (world) => {
  const pane = await world.agent();
  const killedAt = async (step, ...args) => {
    const pause = world.pauseAt(step);
    const waiting = world.background(...args, "-p", "project", "--wait");
    await killWithGuard(await pause.reached());
    pause.release();
    return [await waiting.code, waiting.output];
  };
  await inTurn(["after-type", "before-submit", "after-submit"], async (step) => {
    const { sessionId } = await pane.ready();
    const [code, output] = await killedAt(step, "send", "--command", "/clear");
    assert.equal(code, 0, output);
    assert.notEqual((await pane.ready()).sessionId, sessionId);
    await pane.converse(`after ${step}`);
  });
  await inTurn(["before-respawn", "after-respawn", "before-end"], async (step) => {
    const [code, output] = await killedAt(step, "park");
    assert.equal(code, 0, output);
    await pane.assertDelivered(await world.arm("send", pane, `woken ${step}`), `woken ${step}`);
  });
  const [code, output] = await killedAt("after-respawn", "refresh", "--add-arg=--modle=x", "just once");
  assert.match(output, /so that was undone/);
  assert.deepEqual([code, world.model.asked("just once").length], [1, 1]);
});
