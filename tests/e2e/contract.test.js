// What every multiplexer must do for us. Each test runs on tmux, on doubles of cmux's app, and on its real daemon.

import assert from "node:assert/strict";
import fs from "node:fs";

import { NEW } from "../rig/cmux.js";
import { everywhere, withCodex } from "../rig/scenario.js";
import { signal, until } from "../rig/system.js";

/** Under `--full`, the test is repeated with Codex in each of its modes. */
const alsoOnCodex = (register) => (name, body) => {
  register(name, body);
  // Codex would otherwise run each command with a login shell's PATH.
  const settings = "allow_login_shell = false\nfeatures.shell_snapshot = false";
  for (const where of [{}, { cmux: NEW }, { daemon: true }])
    withCodex(name, (world, codex) => body(Object.assign(world, { agent: (options) => codex.agent(options) })), {
      ...where,
      settings,
    });
};
const contract = alsoOnCodex(everywhere.always);
contract.slow = alsoOnCodex(everywhere);

// codex.test.js has what is listed of a Codex.
everywhere.always("a pane is listed with its place, title, agent and binding", async (world) => {
  const pane = await world.agent({ name: "billing" });
  // The daemon forgets each title when a terminal opens.
  assert.match((await world.listed(pane)).title, /Claude Code/);
  const empty = await world.pane();
  const agent = await pane.agent();
  const { mux, type, workspace, refusal, binding, ...rest } = await world.listed(pane);
  assert.deepEqual([mux, type, workspace, refusal], [pane.name.split(":")[0], "terminal", "billing", null]);
  // The double of cmux adds an MCP server that does not answer, and may have failed by now.
  const failed_servers = rest.agent.failed_servers.filter(({ name }) => name !== "cmux-cua");
  const listed = { ...rest.agent, failed_servers };
  assert.deepEqual(listed, {
    kind: "claude",
    pid: agent.pid,
    version: agent.version,
    state: "idle",
    context_tokens: 105,
    context_window: 400_000,
    limit_resets_at: null,
    last_said: "Understood.",
    paused: false,
    stopped_on: null,
    failed_servers: [],
    teammate: false,
  });
  assert.deepEqual(binding, {
    session_id: agent.sessionId,
    cwd: world.project,
    command: `claude --allowedTools Bash --permission-mode manual --resume ${agent.sessionId}`,
  });
  assert.match((await world.listed(empty)).refusal, /no agent is running/);
});

contract("a cycle touches its own pane, and not the one in focus", async (world) => {
  const [bystander, pane] = [await world.agent(), await world.agent()];
  await bystander.draft("not yours");
  const [watching, before] = [await bystander.agent(), await pane.agent()];
  await pane.assertDelivered(await world.arm("send", pane, "typed\nhere"), "typed\nhere");
  await pane.assertDelivered(await world.arm("refresh", pane, "restarted here"), "restarted here");
  await pane.assertRestarted(before);
  await bystander.assertUntouched(watching);
  assert.equal(await bystander.box(), "not yours");
});

contract("a pane keeps its id through a refresh, and outlives its agent", async (world) => {
  const pane = await world.agent();
  const { key } = await world.listed(pane);
  await world.reaches(await world.arm("refresh", pane), "done");
  await pane.say("/exit");
  await pane.shell("echo alive-$((6 * 7))");
  await pane.shows(/alive-42/);
  assert.equal((await world.listed(pane)).key, key);
});

contract("no path is read as code on its way through a respawn, and no profile can block one", async (world) => {
  const awkward = `a b'"$(touch pwned)\`touch pwned\` é;\\n`;
  // Older agents do not start in a folder with a backslash.
  const folder = process.env.SELFCYCLE_AGENT ? awkward.replace("\\", "") : awkward;
  const pane = await world.agent({ cwd: world.mkdir(`home/project/${folder}`) });
  world.write("home/.profile", "sleep 600\n");
  const before = await pane.agent();
  world.env.SELFCYCLE_HOME = world.mkdir(awkward);
  await pane.assertDelivered(await world.arm("refresh", pane, "safe"), "safe");
  await pane.assertRestarted(before);
  assert.ok(![world.home, before.cwd].some((folder) => fs.existsSync(`${folder}/pwned`)));
});

contract("the agent comes back with its own PATH and variables", async (world) => {
  const pane = await world.agent({ prefix: "FLAVOUR=quince PATH=$PATH:/my/tools" });
  await world.reaches(await world.arm("refresh", pane), "done");
  await pane.converse("{{bash:echo $FLAVOUR $PATH >seen}}");
  assert.match(world.read("home/project/seen"), new RegExp(`^quince .*${world.bin}.*:/my/tools`));
});

contract("a pane answers to its multiplexer's own id, and an unknown id is refused", async (world) => {
  const pane = await world.agent();
  assert.equal(
    (await world.json("refresh", "--dry-run", "--pane", pane.id.toLowerCase().match(/^(term_)?.{1,8}/)[0])).dry_run
      .pane,
    pane.name,
  );
  const unknown = await world.cli("refresh", "--pane", pane.name.replace(/.$/, "x"));
  assert.equal(unknown.code, 3);
  assert.match(unknown.stdout, /^SELFCYCLE_ABORT (there is no pane|no agent or pane fits)/);
});

contract("focus brings a pane into view", async (world) => {
  const [first, second] = [await world.pane(), await world.pane()];
  if (first.tmux) await world.tmux([], "move-window", "-d", "-s", second.id, "-t", "s0:");
  const inView = async () => {
    if (world.cmux) return (await world.cmux.state()).focused;
    if (!world.daemon) return (await world.tmux([], "display", "-pt", "s0:", "#D")).trim();
    const { workspaces } = await world.daemon.snapshot();
    return (await [first, second][workspaces.findIndex(({ focused }) => focused)].tab()).content_id;
  };
  for (const pane of [second, first]) {
    assert.deepEqual(await world.json("focus", "--pane", pane.name), { focused: pane.name, name: null });
    assert.equal(await inView(), pane.id);
  }
});

contract("a pane that is closed ends its cycle", async (world) => {
  const [pane] = [await world.agent(), await world.pane()];
  await pane.say("{{hold:forever}}");
  await pane.status("busy");
  const cycle = await world.arm("refresh", pane, "never");
  await world.reaches(cycle, "holding", /turn/);
  await pane.close();
  await world.reaches(cycle, "failed", /no longer hosts/);
  if (world.cmux) await until("the sidebar to clear", async () => !(await world.cmux.state()).sidebar.length);
});

contract.slow("a multiplexer that stalls refuses a new cycle, and an open one waits for it", async (world) => {
  const pane = await world.agent();
  await pane.say("{{hold:turn}}");
  await pane.status("busy");
  const cycle = await world.arm("refresh", pane, "patient");
  await world.reaches(cycle, "holding", /turn/);
  const server = world.cmux?.pid ?? pane.serverPid;
  signal(server, "SIGSTOP");
  const refused = await world.cli("send", "--pane", pane.name, "now");
  assert.equal(refused.code, 3);
  assert.match(refused.stdout, /did not answer.*4 tries exhausted/);
  await world.reaches(cycle, "holding", /waiting for the multiplexer/);
  signal(server, "SIGCONT");
  world.model.release("turn");
  await pane.assertDelivered(cycle, "patient");
});
