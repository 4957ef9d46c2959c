// Parking an agent, and each way to wake it.

import assert from "node:assert/strict";

import { agents, breakInstalledProgram, processesOf } from "../rig/fleet.js";
import { busy, enqueue, sent } from "../rig/queue.js";
import { everywhere, fullOnly, scenario } from "../rig/scenario.js";
import { agentRuns, assertResumed, pause } from "../rig/steering.js";
import { find, kill, processes, until } from "../rig/system.js";
import { API_KEY } from "../rig/world.js";

const parked = async (world) => (await world.json("list")).parked.map(({ name }) => name).sort();
const keepers = async (world) =>
  (await processes()).filter(({ command }) => command.includes(` parked ${world.state}`));

async function succeeds(world, ...args) {
  const { code, stdout, stderr } = await world.cli(...args);
  assert.equal(code, 0, stdout + stderr);
  return stdout;
}

const park = (world, name = "project") => succeeds(world, "park", "-p", name, "--wait");

everywhere("Enter in its pane wakes a parked agent, with a secret that only it had", async (world) => {
  const secret = "ghp_madeUp0123456789abcdefghijklmnopqrstuv";
  const pane = await world.agent({ prefix: `SERVICE_TOKEN=${secret}` });
  const before = await pane.agent();
  await park(world);
  assert.equal(await find(before.pid), undefined);
  await pane.shows(/Press Enter to wake it/);
  assert.match(await succeeds(world, "list"), /project\s+parked/);
  assert.match(await succeeds(world, "restore"), /nothing to restore/);
  assert.match(await succeeds(world, "wait", "-p", "project"), /it is parked/);
  await world.watchdogsExit();
  assert.ok(!world.stored().some((text) => text.includes(secret) || text.includes(API_KEY)));

  await pane.press("Enter");
  await pane.assertRestarted(before);
  await succeeds(world, "wait", "-p", "project");
  assert.match(await agentRuns(world, pane, `[ "$SERVICE_TOKEN" = ${secret} ]`), /^exit 0/);
  assert.deepEqual(await parked(world), []);
});

fullOnly("ten agents stay parked through a reboot, and each wakes for a send that arrives once", async (world) => {
  world.exportAtLogin();
  const panes = await agents(world, 10);
  const before = await processesOf(panes);
  const names = panes.map((_, index) => `a${index}`);
  await succeeds(world, "park", "--all", "--wait");
  assert.equal((await keepers(world)).length, 10);
  await world.tmux([], "kill-server");
  await until("the panes to go", async () => !(await keepers(world)).length && !(await find(panes[0].serverPid)));
  await until("the list", async () => (await parked(world)).length === 10);
  assert.deepEqual([await parked(world), (await world.json("list")).lost], [names, []]);

  await succeeds(world, "send", "-p", "a0", "--wait", "for one");
  assert.deepEqual(await parked(world), names.slice(1));
  await succeeds(world, "send", "--all", "--except", "a0", "--wait", "for the rest");
  assert.deepEqual(
    world.model
      .asked("] for ")
      .map(({ session }) => session)
      .sort(),
    before.map(({ sessionId }) => sessionId).sort(),
  );
});

fullOnly("a timed prompt, two sends at once, a resume and wake each bring it back", async (world) => {
  const pane = await world.agent({ flags: "--permission-mode acceptEdits --model opus" });
  await park(world);
  const timed = await enqueue(world, "project", "--in", "1s", "{{say:on time}}");
  assert.equal(await succeeds(world, "reply", timed, "--wait"), "on time\n");

  await park(world);
  assert.equal(await succeeds(world, "reply", "-p", "project"), "on time\n");
  await Promise.all([
    succeeds(world, "send", "-p", "project", "--queue", "--wait", "first"),
    succeeds(world, "send", "-p", "project", "--wait", "second"),
  ]);
  assert.deepEqual(sent(world).slice(1).sort(), ["first", "second"]);

  await pause(world, pane);
  await park(world);
  await succeeds(world, "wake", "-p", "project", "--wait");
  assert.equal((await world.listed(pane)).status.kind, "paused");
  await park(world);
  await assertResumed(world, pane, await world.arm("resume", pane));
  await pane.shows(/accept edits on/);
  assert.match(world.model.requests.at(-1).model, /opus/);
});

scenario("parking waits for the turn, and for every prompt that comes meanwhile", async (world) => {
  const pane = await world.agent();
  await busy(pane, "turn");
  const parking = await world.arm("park", pane);
  await world.reaches(parking, "holding", /turn to end/);
  const send = await world.arm("send", pane, "sent later");
  await enqueue(world, "project", "--queue", "queued later");
  world.model.release("turn");
  await world.reaches(parking, "done");
  await world.reaches(send, "done");
  assert.deepEqual([sent(world), await parked(world)], [["sent later", "queued later"], ["project"]]);
});

fullOnly("a key rotation reaches a parked agent, and one whose keeper was killed is still parked", async (world) => {
  const [first] = await agents(world, 2);
  await park(world, "a0");
  await succeeds(world, "sweep", "--env", "SERVICE_TOKEN", "--wait", { env: { SERVICE_TOKEN: "new" } });
  assert.match(await agentRuns(world, first, "echo $SERVICE_TOKEN"), /^new\n/);

  await park(world, "a1");
  await kill((await keepers(world))[0].pid);
  assert.deepEqual(await parked(world), ["a1"]);
  const refused = await world.cli("send", "-p", "a1", "hello");
  assert.match(refused.stdout + refused.stderr, /could not be woken.*SERVICE_TOKEN/);
  assert.equal((await world.cli("send", "--all", "hello")).code, 1);
  await succeeds(world, "restore", "--forget", "-p", "a1");
  assert.deepEqual(await parked(world), []);
});

scenario("the rule parks idle agents, but not an exempt one", async (world) => {
  const [, exempt] = await agents(world, 2);
  const before = await exempt.rested(1000);
  await succeeds(world, "exempt", "-p", "a1");
  world.configure("[rules]\npark_idle = true\npark_after_secs = 1");
  await world.background("watch").says(/has started/);
  const cycle = await world.reaches(await world.nthCycle(), "done");
  assert.deepEqual([cycle.mode, cycle.rule, await parked(world)], ["park", "park_idle", ["a0"]]);
  await exempt.assertUntouched(before);
});

scenario("a parked agent keeps its name, and the file that its wrapper has removed", async (world) => {
  const settings = world.path("settings.json");
  const pane = await world.pane();
  await pane.shell(
    `sh ${world.write("start.sh", `trap 'rm ${settings}' EXIT HUP\necho '{}' >${settings}\nclaude --permission-mode manual --settings ${settings}`)}`,
  );
  await pane.ready();
  await pane.converse("hello");
  const before = await pane.agent();
  await park(world);
  assert.ok(!world.exists(settings));
  await world.agent();
  await succeeds(world, "send", "-p", "project", "--wait", "for the first");
  assert.equal(world.model.asked("for the first")[0].session, before.sessionId);
  assert.match(await pane.commandLine(), /--settings/);
});

scenario("a refused change wakes nobody, and a forgotten agent's pane gets its shell back", async (world) => {
  const pane = await world.agent();
  await park(world);
  assert.equal((await world.cli("sweep", "--effort", "huge")).code, 3);
  assert.deepEqual(await parked(world), ["project"]);
  await succeeds(world, "restore", "--forget", "-p", "project");
  await pane.shows(/to resume the conversation[^]*shell\$/);
});

scenario("a wake that meets a broken program leaves the agent parked, with its secrets", async (world) => {
  const pane = await world.agent({ prefix: "SERVICE_TOKEN=only-here" });
  await park(world);
  const mend = breakInstalledProgram(world);
  assert.equal((await world.cli("wake", "-p", "project", "--wait")).code, 1);
  await until("its keeper", async () => (await keepers(world)).length);
  assert.deepEqual(await parked(world), ["project"]);
  mend();
  await succeeds(world, "wake", "-p", "project", "--wait");
  assert.match(await agentRuns(world, pane, "echo $SERVICE_TOKEN"), /^only-here\n/);
});

scenario("after a reboot, a parked agent can be given the secret that no login shell has", async (world) => {
  world.exportAtLogin();
  await world.agent({ prefix: "SERVICE_TOKEN=the-old-one" });
  await park(world);
  await world.tmux([], "kill-server");
  await until("the list", async () => (await world.json("list")).parked[0]?.pane === null);
  const env = { SERVICE_TOKEN: "the-new-one" };
  const { pane } = await world.json("refresh", "-p", "project", "--env", "SERVICE_TOKEN", "--wait", { env });
  assert.match(await agentRuns(world, await world.opened(pane), "echo $SERVICE_TOKEN"), /^the-new-one\n/);
});
