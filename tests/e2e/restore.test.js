import assert from "node:assert/strict";
import fs from "node:fs";

import { beforeResume } from "../doubles/faults.js";
import { agents, processesOf } from "../rig/fleet.js";
import { rememberedAgents } from "../rig/journal.js";
import { crash, killServer, lost, restored } from "../rig/lost.js";
import { fullOnly, fullOnlyInCmux, inCmux, onBoth, scenario } from "../rig/scenario.js";
import { find, kill, until } from "../rig/system.js";
import { API_KEY } from "../rig/world.js";

const modeOf = async (pane) => (await pane.commandLine()).match(/--permission-mode (\w+)/)[1];

onBoth("a crashed agent is offered, and comes back in its pane, in the mode that its screen showed", async (world) => {
  if (!world.cmux) world.exportAtLogin();
  const pane = await world.agent({ flags: "--permission-mode acceptEdits --allowedTools Bash" });
  const before = await crash(world, pane);
  assert.match((await world.cli("list")).stdout, / lost .*crashed or was killed\n`selfcycle restore` brings/);
  await pane.assertDelivered(await world.arm("refresh", pane, "welcome back"), "welcome back");
  const second = await pane.assertRestarted(before);
  assert.match(await pane.commandLine(), /--allowedTools Bash --permission-mode acceptEdits/);

  await crash(world, pane);
  await world.reaches(await world.arm("refresh", pane), "done");
  await pane.assertRestarted(second);
  assert.equal(await modeOf(pane), "acceptEdits");
  assert.deepEqual([await lost(world), world.log.match(/can be brought back/g).length], [[], 2]);
});

scenario("an exit and a closed pane are no loss", async (world) => {
  const [exited, interrupted, closed] = await agents(world, 3);
  const before = await processesOf([exited, interrupted, closed]);
  await world.cli("list");
  await exited.say("/exit");
  await kill(before[1].pid, "SIGINT");
  await closed.tmux("kill-pane");
  for (const { pid } of before) await until("its end", async () => !(await find(pid)));
  assert.deepEqual(await lost(world), []);
  assert.match((await world.cli("restore")).stdout, /nothing to restore/);
});

scenario("an agent that a shutdown ends just before its multiplexer is not forgotten", async (world) => {
  world.exportAtLogin();
  const pane = await world.agent();
  const before = await pane.agent();
  await world.cli("list");
  await kill(before.pid, "SIGTERM");
  assert.deepEqual(await lost(world), []);
  await kill(pane.serverPid, "SIGTERM");
  await (await restored(world))[0].assertRestarted(before);
});

scenario("no credential is kept or gained, and no permission rule is dropped with one", async (world) => {
  world.exportAtLogin();
  world.env.ANTHROPIC_AUTH_TOKEN = "only-the-tmux-server-has-this";
  const prefix = "unset ANTHROPIC_AUTH_TOKEN; ANTHROPIC_CUSTOM_HEADERS='X-Team: plum-tree-77'";
  const plain = await world.agent({ prefix });
  const denying = await world.agent({
    prefix,
    flags: `--settings '{"permissions":{"deny":["Bash(x token=quince77)"]}}'`,
  });
  for (const pane of [plain, denying]) await crash(world, pane);
  const kept = await rememberedAgents(world);
  assert.doesNotMatch(kept.join(), /plum-tree-77|quince77/);
  assert.match((await world.cli("refresh", "--pane", denying.name)).stdout, /^SELFCYCLE_ABORT .*permission rule/);
  beforeResume(world, `env >${world.path("given")}`);
  await world.reaches(await world.arm("refresh", plain, "--accept-loss=variable:ANTHROPIC_CUSTOM_HEADERS"), "done");
  assert.match(world.read("given"), /^ANTHROPIC_API_KEY=/m);
  assert.doesNotMatch(world.read("given"), /ANTHROPIC_AUTH_TOKEN/);
});

inCmux("an agent that cmux has hibernated is no loss", async (world) => {
  const pane = await world.agent();
  const before = await pane.agent();
  await world.cli("list");
  await pane.do("hibernate");
  await until("its end", async () => !(await find(before.pid)));
  assert.deepEqual(await lost(world), []);

  // An empty pane can be exempt too, for the agent that comes next.
  await world.cli("exempt", "--pane", pane.name);
  assert.equal((await world.listed(pane)).exempt, true);
  await world.cli("exempt", "--remove", "--pane", pane.name);
  assert.equal((await world.listed(pane)).exempt, false);
});

for (const [use, keys] of Object.entries({
  "ran a command": "true\n",
  "began a command": "git sta",
  "runs a job": "sleep 600\n",
})) {
  scenario(`a pane where the person ${use} is never taken over, and the agent gets a new one`, async (world) => {
    world.exportAtLogin();
    const pane = await world.agent();
    const [before, shell] = [await crash(world, pane), await pane.rootPid()];
    await pane.type(keys);
    await until("the use to show", async () => (await lost(world))[0].pane === null);
    assert.match((await world.cli("refresh", "--pane", pane.name)).stdout, /^SELFCYCLE_ABORT .*used since/);
    const [fresh] = await restored(world);
    await fresh.assertRestarted(before);
    assert.deepEqual([await pane.rootPid(), await fresh.format("session_name")], [shell, "s0"]);
  });
}

scenario(
  "after the tmux server's death every agent is back as it was, once, with the login shell's key",
  async (world) => {
    const secret = "plum-tree-77";
    const flags = `--permission-mode plan --effort low --settings '{"env":{"SERVICE_KEY":"${secret}","PLAIN":"kept"}}'`;
    const odd = await world.agent({
      name: "it's #1",
      cwd: world.mkdir("home/project/a #b é"),
      flags,
      prefix: `DEPLOY_TOKEN=${secret}`,
    });
    const [plain, byHand, exited] = await agents(world, 3);
    const unprompted = await world.agent({ prompted: false });
    await world.cli("list");
    await exited.say("/exit");
    await exited.shows(/shell\$\n$/);
    const before = await killServer(world, [odd, plain, unprompted, byHand], { unseen: true });
    const kept = await rememberedAgents(world);
    assert.deepEqual([kept.length, [secret, API_KEY].filter((it) => kept.join().includes(it))], [5, []]);

    const elsewhere = await world.pane({ server: ["-L", "other"], cwd: before[3].cwd });
    await elsewhere.shell(`claude --resume ${before[3].sessionId}`);
    await elsewhere.ready();
    fs.rmSync(world.path(`tmux-${process.getuid()}/default`), { force: true });
    world.exportAtLogin();
    delete world.env.ANTHROPIC_API_KEY;
    const accepted = ["--accept-loss=variable:DEPLOY_TOKEN", "--accept-loss=inline-secrets"];
    assert.match(
      (await world.cli("restore", "--dry-run", ...accepted)).stdout,
      /^AGENT.*\n(.* new .*ended with its multiplexer.*\n){3}Dry run/,
    );
    const report = await world.json("restore", "--wait", ...accepted, { env: { CLAUDE_CODE_CHILD_SESSION: "1" } });
    const panes = await Promise.all(report.panes.map(({ pane }) => world.opened(pane)));
    for (const [at, pane] of panes.entries()) await pane.assertRestarted(before[at]);
    assert.match(await panes[0].commandLine(), /--settings {"env":{"PLAIN":"kept"}}.* --permission-mode plan/);
    assert.deepEqual([await panes[0].format("session_name"), await modeOf(panes[1])], ["it's #1", "manual"]);
    await panes[1].converse("are you back?");
    assert.equal((await world.json("restore")).armed, false);
  },
);

scenario(
  "after a power cut no wider mode comes back, a missing folder is named, and the rest can be forgotten",
  async (world) => {
    world.exportAtLogin();
    const panes = await agents(world, 2, { flags: "--permission-mode acceptEdits" });
    const before = await processesOf(panes);
    await world.cli("list");
    for (const pid of [...before.map(({ pid }) => pid), panes[0].serverPid]) await kill(pid);
    fs.rmSync(world.path(`tmux-${process.getuid()}`), { recursive: true });
    fs.rmSync(before[1].cwd, { recursive: true });
    const report = await world.json("restore", "--wait");
    assert.match(report.panes[1].reason, /folder .* no longer exists/);
    const back = await world.opened(report.panes[0].pane);
    await back.assertRestarted(before[0]);
    assert.deepEqual([report.state, await modeOf(back)], ["failed", "manual"]);
    assert.deepEqual(await world.json("restore", "--forget", "--session", before[0].sessionId), { forgotten: 0 });
    const picked = await world.json("restore", "--dry-run", "--session", before[1].sessionId.slice(0, 8));
    assert.deepEqual(
      picked.dry_run.panes.map(({ id }) => id),
      [before[1].sessionId],
    );
    assert.deepEqual([await world.json("restore", "--forget"), await lost(world)], [{ forgotten: 1 }, []]);
  },
);

fullOnly("an agent is remembered from its cycle alone, and on the conversation that /clear began", async (world) => {
  world.exportAtLogin();
  const pane = await world.agent();
  await world.reaches(await world.arm("refresh", pane), "done");
  const first = await pane.ready();
  await pane.say("/clear");
  await until("the new conversation", async () => (await pane.agent()).sessionId !== first.sessionId);
  await pane.converse("after");
  const before = await pane.agent();
  await kill(before.pid);
  await until("the crash to show", async () => (await lost(world))[0]?.pane);
  await world.reaches(await world.arm("refresh", pane), "done");
  await pane.assertRestarted(before);
  const [again] = await killServer(world, [pane]);
  await (await restored(world))[0].assertRestarted(again);
});

fullOnlyInCmux(
  "after cmux's death an agent comes back in its surface or a new one, unless cmux has restored it",
  async (world) => {
    const panes = await agents(world, 3);
    const before = await processesOf(panes);
    await world.cli("list");
    await world.cmux.crash();
    for (const { pid } of before) await until("its end", async () => !(await find(pid)));
    assert.match((await world.json("restore", "--wait")).panes[0].reason, /no pane could be opened/);

    await world.cmux.start();
    await world.cmux.open({ id: panes[0].id, cold: true });
    await world.cmux.open({ id: panes[1].id, cwd: before[1].cwd, command: `claude --resume ${before[1].sessionId}` });
    const byCmux = await panes[1].ready();
    const [inPlace, fresh, ...more] = await restored(world);
    assert.deepEqual([inPlace.id, more], [panes[0].id, []]);
    await inPlace.assertRestarted(before[0]);
    await fresh.bound((await fresh.assertRestarted(before[2])).sessionId);
    await panes[1].assertUntouched(byCmux);
  },
);
