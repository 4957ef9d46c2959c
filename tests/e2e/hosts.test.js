// Every kind of command, on agents behind a real sshd.

import assert from "node:assert/strict";

import { agentNamed, armedOn, host, machine } from "../rig/hosts.js";
import { installBrokenRelease } from "../rig/fleet.js";
import { killServer } from "../rig/lost.js";
import { alerts, keepAlerts, watch } from "../rig/night.js";
import { fullOnly, scenario } from "../rig/scenario.js";
import { kill, processes, until } from "../rig/system.js";

const ASKS = { flags: "--permission-mode manual" };

async function succeeds(world, ...args) {
  const { code, stdout, stderr } = await world.cli(...args);
  assert.equal(code, 0, `${args.join(" ")}\n${stdout}${stderr}`);
  return stdout;
}

scenario("a host's agent takes each command, and its namesake here is left alone", async (world) => {
  const box = await host(world, "box");
  const [here, there] = await Promise.all([agentNamed(world, "api"), agentNamed(box, "api")]);
  const [hereBefore, thereBefore] = [await here.agent(), await there.agent()];

  const { panes, hosts } = await world.json("list");
  assert.deepEqual(
    panes.map(({ id, name }) => [id, name]),
    [
      [here.name, "api"],
      [`box/${there.name}`, "box/api"],
    ],
  );
  assert.deepEqual([hosts, box.link.connections], [[{ name: "box", problem: null, seen_at: null }], 1]);

  const prompt = `a 'quoted' $(touch planted) prompt\nof two lines`;
  const refresh = armedOn("box", await world.cli("refresh", "-p", panes[1].id, "--wait", prompt));
  await there.assertDelivered(refresh, prompt);
  await there.assertRestarted(thereBefore);
  assert.match(await succeeds(world, "status", `box/${refresh}`), /box\/api +refresh .* done: /);
  assert.match(await succeeds(world, "--host", "box", "status", refresh), /box\/api +refresh .* done: /);

  assert.equal(await succeeds(world, "send", "-p", "box/api", "--reply", "{{say:from afar}}"), "from afar\n");
  assert.equal(await succeeds(world, "reply", "--host", "box", "-p", "api"), "from afar\n");
  assert.match(await succeeds(world, "screen", "-p", "box/api"), /from afar/);
  assert.match(await succeeds(world, "send", "-p", "box/api", "--command", "/context"), /tokens/i);

  const later = armedOn("box", await world.cli("send", "-p", "box/api", "--in", "1h", "much later"));
  assert.match(await succeeds(world, "queue"), new RegExp(`box/api +1 +box/${later} .*much later`));
  await succeeds(world, "queue", "cancel", `box/${later}`);
  await succeeds(world, "pause", "-p", "box/api", "--wait");
  await succeeds(world, "resume", "--all", "--wait");
  await succeeds(world, "park", "-p", "box/api", "--wait");
  assert.equal(await succeeds(world, "send", "-p", "box/api", "--reply", "{{say:awake}}"), "awake\n");
  await succeeds(world, "wait", "--all");

  const { events } = await world.json("logs");
  assert.ok(events.some((event) => event.host === "box" && event.cycle === `box/${refresh}`));
  assert.deepEqual(
    (await world.json("report")).agents.map(({ name }) => name),
    ["api", "box/api"],
  );
  assert.match(await succeeds(world, "doctor"), /^ok +host box +answers with Selfcycle \d/m);
  await here.assertUntouched(hereBefore);
  assert.deepEqual(await here.prompts("[selfcycle"), []);
});

scenario("no word falls back to another machine, and no credential leaves its own", async (world) => {
  const box = await host(world, "box");
  const [here, there] = await Promise.all([agentNamed(world, "api"), agentNamed(box, "billing")]);
  await world.cli("list");
  const env = { DEPLOY_TOKEN: 'quince"and\\plum-pudding' };

  for (const [args, why] of [
    [["refresh", "-p", "billing"], /say -p box\/billing/],
    [["refresh", "-p", "box/api"], /on box: no agent or pane fits "api"/],
    [["sweep", "box/billing"], /did you mean `selfcycle sweep -p box\/billing`/],
    [["sweep", "billing"], /did you mean `selfcycle sweep -p box\/billing`/],
    [["sweep", "box"], /did you mean `selfcycle sweep --host box`/],
    [["sweep", `box/${there.name}`], /would be the prompt/],
    [["refresh", "-p", "box/billing", "--env", "DEPLOY_TOKEN"], /credentials stay on their machine/],
  ]) {
    const { code, stdout } = await world.cli(...args, { env });
    assert.deepEqual([code, why.test(stdout)], [3, true], stdout);
  }
  assert.equal((await world.cli("list", "--host", "bxo")).code, 2);
  assert.equal((await world.cli("refresh", "--host", "local", "-p", "box/billing")).code, 2);

  // The secret is one by the caller's environment alone.
  const prompt = `use ${env.DEPLOY_TOKEN}`;
  const paused = box.pauseAt("request-received");
  const sending = world.cli("send", "-p", "box/billing", "--prompt-file", "-", { env, input: prompt });
  await paused.reached();
  assert.ok(!(await processes()).some(({ command }) => command.includes("plum-pudding")));
  paused.release();
  await there.assertDelivered(armedOn("box", await sending), prompt);
  await box.watchdogsExit();
  assert.ok(![...world.stored(), ...box.stored()].some((text) => text.includes("plum-pudding")));

  world.configure('[hosts.box]\nssh = "box" oops');
  assert.equal((await world.cli("send", "-p", "box/billing", "lost")).code, 2);
  assert.equal((await world.cli("list")).code, 1);
  assert.deepEqual(await here.prompts("[selfcycle"), []);
});

scenario("one sweep tries an agent first on each machine, and ends in one report", async (world) => {
  const [box, gpu, old] = [await host(world, "box"), await host(world, "gpu"), await host(world, "old")];
  const start = async (machine, ...names) => {
    const panes = [];
    for (const name of names) panes.push(await agentNamed(machine, name));
    return panes;
  };
  const panes = (await Promise.all([start(world, "api"), start(box, "web"), start(gpu, "one", "two")])).flat();
  const before = await Promise.all(panes.map((pane) => pane.agent()));
  installBrokenRelease(gpu);
  old.link.goDown();

  const { code, stdout } = await world.cli("--json", "sweep", "--wait");
  const report = JSON.parse(stdout);
  assert.deepEqual(
    [code, report.state, report.panes.map(({ name, state }) => `${name} ${state}`)],
    [1, "failed", ["api done", "box/web done", "gpu/one failed", "gpu/two aborted", "old failed"]],
  );
  assert.equal(report.reason, "2 of 4 done, 1 failed, 1 not touched; it missed old");
  await Promise.all([0, 1, 2].map((index) => panes[index].assertRestarted(before[index])));
  await panes[3].assertUntouched(before[3]);
  assert.deepEqual((await world.json("status", report.sweep)).sweeps[0].panes, report.panes);
  assert.deepEqual(
    (await world.json("status")).sweeps.map(({ id }) => id),
    [report.sweep],
  );

  assert.equal((await world.cli("sweep", "--dry-run", "--except", "old/api")).code, 1);
  const waited = await world.cli("wait", "--all");
  assert.deepEqual([waited.code, waited.stdout.trim().split("\n").length], [1, 4]);

  await world.cli("hosts", "remove", "old");
  await succeeds(world, "send", "--all", "--except", "gpu/two", "--wait", "to nearly all");
  const counts = await Promise.all(panes.map(async (pane) => (await pane.prompts("to nearly all")).length));
  assert.deepEqual(counts, [1, 1, 1, 0]);
});

fullOnly("a wait for several agents goes on once a host's question has been answered", async (world) => {
  const box = await host(world, "box");
  const [here, there] = await Promise.all([agentNamed(world, "api"), agentNamed(box, "web", ASKS)]);
  await here.say("{{hold:turn}}");
  await there.say("{{bash:touch one}}");
  await Promise.all([here.status("busy"), there.status("waiting")]);
  const waiting = world.background("wait", "-p", "box/web", "-p", "api");
  assert.equal((await world.cli("wait", "-p", "box/web")).code, 4);
  await there.answer("Yes");
  await succeeds(world, "wait", "-p", "box/web", "--through-questions");
  world.model.release("turn");
  assert.equal(await waiting.code, 0, waiting.output);
});

fullOnly("an abort of a sweep reaches each machine", async (world) => {
  const box = await host(world, "box");
  const panes = await Promise.all([agentNamed(world, "api"), agentNamed(box, "web")]);
  const before = await Promise.all(panes.map((pane) => pane.agent()));
  for (const pane of panes) await pane.draft("unsent");
  const { sweep } = await world.json("sweep");
  await succeeds(world, "abort", sweep);
  await until("the end", async () => (await world.json("status", sweep)).sweeps[0].state === "aborted");
  await Promise.all(panes.map((pane, index) => pane.assertUntouched(before[index])));
});

fullOnly("a host's agents are compacted and restored from here", async (world) => {
  const box = await host(world, "box");
  box.exportAtLogin();
  const pane = await agentNamed(box, "web");
  await succeeds(world, "compact", "-p", "box/web", "--wait", "go on");
  await killServer(box, [pane]);
  assert.match(await succeeds(world, "list"), /box\/web +lost/);
  await succeeds(world, "restore", "--wait");
  await box.opened((await box.json("list")).panes.find(({ agent }) => agent).id);
  assert.equal(await succeeds(world, "send", "-p", "box/web", "--reply", "{{say:back}}"), "back\n");
});

scenario("an agent gains no person's rights on a host, and stays within its chain's limit", async (world) => {
  world.configure("[messages]\nmax_depth = 1");
  const box = await host(world, "box");
  const [here, there] = await Promise.all([agentNamed(world, "api"), agentNamed(box, "web", ASKS)]);
  const output = world.path("output");
  const commands = [
    "selfcycle refresh -p box/web --dry-run --add-arg=--dangerously-skip-permissions",
    "selfcycle sweep --host box --dry-run --add-arg=--dangerously-skip-permissions",
    "selfcycle send -p box/web --wait first",
    "selfcycle send -p box/web --wait second",
  ];
  await here.say(`{{bash:sh ${world.write("commands", commands.map((line) => `${line} >>${output}`).join("\n"))}}}`);
  await until("the limit", () => /limit of 1 messages and cycles/.test(world.read(output)));
  assert.match(world.read(output), /^(SELFCYCLE_ABORT on box: .*(person|permissions).*\n){2}/);
  assert.deepEqual([(await there.prompts("first")).length, (await there.prompts("second")).length], [1, 0]);
  assert.match((await box.json("status")).cycles[0].armed_by.name, /.\/api$/);
});

scenario("a question on a host alerts once, across a cut and a restart of watch", async (world) => {
  const box = await machine(world, "box");
  const pane = await agentNamed(box, "web", ASKS);
  const config = `${keepAlerts(world)}[hosts.box]\nssh = "box"`;
  const service = await watch(world, config);

  box.link.goDown();
  await service.says(/box is unreachable/);
  await pane.say("{{bash:touch one}}");
  await pane.status("waiting");
  box.link.comeBack();
  const { text, name, pane: id } = await until("the alert", () => alerts(world)[0]);
  assert.deepEqual([name, id], ["box/web", `box/${pane.name}`]);
  assert.match(text, /^box\/web needs you: .*touch one/);

  await kill(service.pid, "SIGTERM");
  const { connections } = box.link;
  await watch(world, config);
  await until("the link", async () => box.link.connections > connections);
  assert.equal((await world.cli("wait", "-p", "box/web")).code, 4);
  await pane.answer("Yes");
  await pane.ready();
  await kill((await pane.agent()).pid);
  await until("the second alert", () => alerts(world)[1]);
  assert.deepEqual(
    alerts(world).map(({ kind }) => kind),
    ["question", "lost"],
  );
});
