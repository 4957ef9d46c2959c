// The real daemon of cmux 1.0: what its swap, its restarts and its bug ask of us. `contract.test.js` has the rest.

import assert from "node:assert/strict";

import { agents, armSweep, processesOf, sweepSays } from "../rig/fleet.js";
import { crash, lost } from "../rig/lost.js";
import { fullOnlyInDaemon, inDaemon, inTurn } from "../rig/scenario.js";
import { pausesWith } from "../rig/steering.js";
import { find, kill, killWithGuard, processes, quote, until } from "../rig/system.js";

const hiddenTerminals = async (world) =>
  (await world.daemon.snapshot()).terminals.filter(({ running, tab_ids }) => running && tab_ids.length === 0);

/** An agent in the middle one of three tabs. */
async function betweenTwoTabs(world) {
  const pane = await world.agent({ tab: "agent", size: [111, 33] });
  const [{ workspace_id, id: screen }] = (await world.daemon.snapshot()).screens;
  const open = (name) => world.daemon.write("pane.run", { pane: pane.split, name, argv: ["/bin/cat"] });
  const { tab_id: tab } = await open("left");
  const destination = { destination_workspace: workspace_id, destination_screen: screen, destination_pane: pane.split };
  await world.daemon.write("tab.move", { tab, index: 0, ...destination });
  await open("right");
  pane.tabIndex = 1;
  return pane;
}

async function assertInItsPlace(world, pane) {
  await until("the old terminal to end", async () => (await hiddenTerminals(world)).length === 0);
  assert.deepEqual(
    (await pane.tabs()).map(({ name }) => name),
    ["left", "agent", "right"],
  );
  const { cols, rows } = await world.daemon.read("terminal.get", { terminal: (await pane.tab()).content_id });
  assert.deepEqual([cols, rows], [111, 33]);
  const isAgent = ({ name, command }) => name === "claude" && command.includes(pane.lastSeen.sessionId);
  assert.equal((await processes()).filter(isAgent).length, 1);
}

inDaemon("a swap keeps the place, the pane's id, the agent's id and history, and a waiting cycle", async (world) => {
  const pane = await betweenTwoTabs(world);
  const [before, listed] = [await pane.agent(), await world.listed(pane)];
  await pane.say("{{hold:turn}}");
  await pane.status("busy");
  const refresh = await world.arm("refresh", pane, "first");
  const send = await world.arm("send", pane, "second");
  world.model.release("turn");
  await pane.assertDelivered(refresh, "first");
  await pane.assertDelivered(send, "second");
  await pane.assertRestarted(before);
  await assertInItsPlace(world, pane);

  const terminal = (await pane.tab()).content_id;
  assert.notEqual(terminal, pane.id);
  const after = await world.listed(pane);
  assert.ok(listed.agent_id);
  assert.deepEqual([after.key, after.agent_id, after.title], [listed.key, listed.agent_id, "agent"]);
  await pane.converse("{{bash:echo $CMUX_TUI_TERMINAL_ID >seen}}");
  assert.equal(world.read("home/project/seen"), `${terminal}\n`);
  const history = (await world.json("status", "--pane", terminal)).cycles.map(({ id }) => id);
  assert.deepEqual(history.sort(), [refresh, send].sort());

  // Another home, which knows only the new terminal's id, meets the same lock.
  await pane.say("{{hold:forever}}");
  await pane.status("busy");
  const holding = await world.arm("refresh", pane, "never");
  const second = await world.cli("refresh", "--pane", terminal, { env: { SELFCYCLE_HOME: world.mkdir("other") } });
  assert.equal(second.code, 3, second.stdout);
  assert.equal((await world.cli("abort", "--pane", terminal)).code, 0);
  await world.reaches(holding, "aborted");
});

fullOnlyInDaemon("a kill at each step of the swap leaves one agent, in the same place", async (world) => {
  const pane = await betweenTwoTabs(world);
  const kills = ["swap-opened: watchdog", "swap-moved: watchdog", "swap-closed: watchdog"];
  kills.push(
    "swap-moved: launcher",
    "swap-closed: launcher",
    "swap-opened: daemon",
    "swap-moved: daemon",
    "swap-closed: daemon",
  );
  await inTurn(kills, async (name) => {
    const [step, victim] = name.split(": ");
    const before = await pane.ready();
    // Both processes take these steps, so the other process waits.
    const other = world.pauseAt(victim === "launcher" ? "swap-opened" : "launcher-begun");
    const pause = world.pauseAt(step);
    const cycle = await world.arm("refresh", pane, name);
    const pid = await pause.reached();
    await other.reached();
    if (victim === "daemon") await world.daemon.crash();
    else await kill(pid);
    pause.release();
    other.release();
    if (victim === "daemon") {
      await world.logs(new RegExp(`${cycle}.* started the agent as pid`));
      await world.daemon.start();
    }
    await pane.assertDelivered(cycle, name);
    await world.watchdogsExit();
    await pane.assertRestarted(before);
    await assertInItsPlace(world, pane);
  });
});

inDaemon("the launcher finishes a swap whose watchdog never comes back", async (world) => {
  const pane = await betweenTwoTabs(world);
  const before = await pane.agent();
  const [opened, launcher] = [world.pauseAt("swap-opened"), world.pauseAt("launcher-begun")];
  await world.arm("refresh", pane);
  await killWithGuard(await opened.reached());
  launcher.release();
  await world.logs(/started the agent as pid/);
  await pane.assertRestarted(before);
  await assertInItsPlace(world, pane);
});

inDaemon("the daemon is killed during a hold and comes back, and the cycle delivers once", async (world) => {
  const pane = await world.agent();
  await pane.say("{{hold:turn}}");
  const before = await pane.status("busy");
  const cycle = await world.arm("refresh", pane, "patient");
  await world.reaches(cycle, "holding", /turn/);
  await world.daemon.crash();
  await world.reaches(cycle, "holding", /waiting for the multiplexer/);
  const { problems, lost } = await world.json("list");
  assert.match(problems[0], /daemon is not running.*cmux server ensure/);
  assert.deepEqual(lost, []);
  world.model.release("turn");
  await world.daemon.start();
  await pane.assertDelivered(cycle, "patient");
  await pane.assertRestarted(before);
});

inDaemon("after a refresh of a terminal that had a notification, the daemon still starts", async (world) => {
  const pane = await world.agent();
  await world.daemon.write("notification.create", { title: "Done", body: "", level: "info", terminal_id: pane.id });
  await pane.assertDelivered(await world.arm("refresh", pane, "go on"), "go on");
  await world.daemon.crash();
  await world.daemon.start();
  await pane.assertDelivered(await world.arm("send", pane, "still here"), "still here");
});

inDaemon("our notifications do not set off the bug when a person closes the terminal", async (world) => {
  const pane = await world.agent({ flags: "--permission-mode manual" });
  await pane.say("{{bash:touch allowed}}");
  await pane.shows(/Do you want to proceed/);
  const cycle = await world.arm("refresh", pane, "never");
  await until("the notification", async () =>
    (await world.daemon.read("notification.list"))[0]?.title.match(/^Selfcycle/),
  );
  await world.daemon.write("terminal.close", { terminal: pane.id });
  await world.reaches(cycle, "failed", /no longer hosts/);
  await world.watchdogsExit();
  await world.daemon.crash();
  await world.daemon.start();
});

fullOnlyInDaemon(
  "cmux's bug is still there: a closed terminal's notification keeps the daemon from starting",
  async (world) => {
    const pane = await world.pane();
    await world.daemon.write("notification.create", { title: "Done", body: "", level: "info", terminal_id: pane.id });
    await world.daemon.write("terminal.close", { terminal: pane.id });
    await world.daemon.crash();
    await assert.rejects(world.daemon.start(), /did not start/);
  },
);

inDaemon(
  "a swap ends what the old shell would have run next, and lets an agent that is the root exit",
  async (world) => {
    const looping = await world.pane();
    await looping.shell("claude --permission-mode manual; touch next");
    await looping.ready();
    await looping.converse("hello");
    const slowExit = { hooks: { SessionEnd: [{ hooks: [{ type: "command", command: "sleep 1; touch ended" }] }] } };
    const root = await world.pane({ command: `exec claude --settings ${quote(JSON.stringify(slowExit))}` });
    await root.ready();
    await root.converse("hello");
    for (const pane of [looping, root]) await pane.assertDelivered(await world.arm("refresh", pane, "on"), "on");
    assert.deepEqual([world.exists("home/project/next"), world.exists("home/project/ended")], [false, true]);
  },
);

inDaemon("a script that ignores the hang-up is ended, with the agent that it starts next", async (world) => {
  const script = world.script("for-ever", "trap : HUP; while :; do claude --permission-mode manual; sleep 1; done");
  const pane = await world.pane({ command: `exec ${script}` });
  await pane.ready();
  await pane.converse("hello");
  const root = await pane.rootPid();
  await pane.assertDelivered(await world.arm("refresh", pane, "on"), "on");
  assert.equal(await find(root), undefined);
});

fullOnlyInDaemon(
  "if a person closes the new tab, its launcher leaves the agent alone, and the swap is made again",
  async (world) => {
    const pane = await betweenTwoTabs(world);
    const before = await pane.agent();
    const [opened, begun] = [world.pauseAt("swap-opened"), world.pauseAt("launcher-begun")];
    const cycle = await world.arm("refresh", pane, "at last");
    const launcher = await begun.reached();
    await opened.reached();
    await world.daemon.write("tab.close", { tab: (await pane.tabs()).at(-1).id });
    begun.release();
    await until("the launcher to end", async () => !(await find(launcher)));
    await pane.assertUntouched(before);
    opened.release();
    await pane.assertDelivered(cycle, "at last");
    await assertInItsPlace(world, pane);
  },
);

inDaemon("compact, pause, resume and a sweep work in its terminals", async (world) => {
  pausesWith(world);
  const panes = await agents(world, 2);
  await world.reaches(await world.arm("compact", panes[0], "compacted"), "done");
  await world.reaches(await world.arm("pause", panes[1], "--checkpoint"), "done");
  await world.reaches(await world.arm("resume", panes[1]), "done");
  const before = await processesOf(panes);
  await sweepSays(world, await armSweep(world, "sweep"), /^done/);
  for (const [at, pane] of panes.entries()) await pane.assertRestarted(before[at]);
});

inDaemon("a crashed agent is revived in place, a closed one is let go, and a reboot is restored", async (world) => {
  world.exportAtLogin();
  const [crashed, closed] = await agents(world, 2);
  await world.cli("list");
  await world.daemon.crash();
  await world.daemon.start();
  const first = await crash(world, crashed);
  await crashed.assertDelivered(await world.arm("refresh", crashed, "revived"), "revived");
  const before = await crashed.assertRestarted(first);

  const { pid } = await closed.agent();
  await closed.close();
  await until("its end", async () => !(await find(pid)));
  assert.deepEqual(await lost(world), []);
  await world.cli("restore", "--forget");

  await world.daemon.killEverything();
  const report = await world.json("restore", "--wait", "--session", before.sessionId);
  assert.equal(report.state, "done", JSON.stringify(report));
  await world.daemon.start();
  const restored = await world.opened(report.panes[0].pane);
  await restored.assertRestarted(before);
  assert.equal((await world.listed(restored)).workspace, "a0");
  assert.equal((await world.daemon.snapshot()).workspaces.filter(({ name }) => name === "a0").length, 1);
});

inDaemon("its terminals are found with no variable set, and one with no tab can only be sent to", async (world) => {
  const pane = await world.agent();
  await world.daemon.write("tab.close", { tab: (await pane.tab()).id });
  const bare = { env: { XDG_RUNTIME_DIR: undefined, TMPDIR: undefined } };
  assert.match((await world.json("list", bare)).panes[0].refusal, /has no tab/);
  assert.equal((await world.cli("send", "--wait", "--pane", pane.id, "hello there", bare)).code, 0);
  await kill(pane.lastSeen.pid);
  await until("it to be lost, with no pane to go back to", async () => (await lost(world))[0]?.pane === null);
});

inDaemon("a person at cmux's viewer stays on the agent through a refresh", async (world) => {
  const pane = await betweenTwoTabs(world);
  await world.daemon.write("tab.focus", { tab: (await pane.tab()).id });
  const viewer = await world.pane({ inTmux: true, command: "exec cmux attach", size: [150, 45] });
  await viewer.shows(/hello/);
  await pane.assertDelivered(await world.arm("refresh", pane, "watched"), "watched");
  await viewer.shows(/watched/);
  await viewer.type("my own words");
  await until("the draft", async () => (await pane.box()) === "my own words");
  assert.match((await world.cli("focus", "--pane", pane.name)).stdout, /viewer cannot be moved/);
});

inDaemon("doctor --probe tries the system and the daemon, and leaves nothing behind", async (world) => {
  const pane = await world.agent({ name: "secret-project" });
  const { stdout } = await world.cli("doctor", "--probe");
  for (const name of ["own process", "agents' environment", "file events", "cmux daemon", "swap", "paste"])
    assert.match(stdout, new RegExp(`^ok +${name} +(?!not tried)`, "m"));
  for (const secret of [world.home, pane.id, "secret-project"]) assert.ok(!stdout.includes(secret));
  const running = async () => (await world.daemon.snapshot()).terminals.filter((terminal) => terminal.running);
  await until("the scratch terminal to end", async () => (await running()).length === 1);

  const hidden = await world.cli("doctor", "--probe", { env: { SELFCYCLE_TEST_HIDDEN: "claude" } });
  assert.equal(hidden.code, 1);
  assert.match(hidden.stdout, /^FAIL agents' environment +for 1 of 1, the system hides it/m);
});

inDaemon("an agent does not count as gone while the daemon names no process for its terminal", async (world) => {
  const pane = await world.agent();
  await pane.draft("x");
  const send = await world.arm("send", pane, "after the stall");
  await world.reaches(send, "holding", /draft/);
  const showProcesses = await world.daemon.hideProcesses();
  await pane.press("BSpace");
  await world.logs(/it does not say what runs in the pane/);
  showProcesses();
  await pane.assertDelivered(send, "after the stall");
});
