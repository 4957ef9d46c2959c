// What a restore offers, what it cannot bring back, and where it puts an agent.

import assert from "node:assert/strict";

import { agents } from "../rig/fleet.js";
import { killServer, lost, restored } from "../rig/lost.js";
import { fullOnly, scenario } from "../rig/scenario.js";
import { STARTS } from "../rig/starts.js";
import { kill, signal, until } from "../rig/system.js";
import { realAgent } from "../rig/world.js";

async function variableOf(world, pane, name) {
  await pane.ready();
  await pane.converse(`{{bash:echo "<$${name}>" >~/value}}`);
  return world.read("home/value");
}

scenario("each variable and inline secret that a restore lacks is named before the start", async (world) => {
  world.exportAtLogin();
  const server = { type: "http", url: `${world.model.url}/mcp`, headers: { "X-Team": "made-up-header" } };
  const flags = `--mcp-config '${JSON.stringify({ mcpServers: { server } })}'`;
  await killServer(world, [await world.agent({ prefix: "DEPLOY_TOKEN=made-up-token-123456", flags })]);

  const [{ verdict, why, losses }] = (await world.json("restore", "--dry-run")).dry_run.panes;
  assert.deepEqual(
    [verdict, ...losses.map(({ name }) => name)],
    ["refused", "variable:DEPLOY_TOKEN", "inline-secrets"],
  );
  assert.match(why, /DEPLOY_TOKEN.*headers or secrets/);
  assert.notEqual((await world.cli("restore", "--wait", "--accept-loss", "inline-secrets")).code, 0);
  const accepted = losses.flatMap(({ name }) => ["--accept-loss", name]);
  assert.equal((await world.json("restore", "--wait", ...accepted)).state, "done");
  const { compared } = (await world.json("status")).cycles[0];
  assert.equal(compared.find(({ aspect }) => aspect === "environment").likeness, "loss_accepted");
});

scenario("a restore does not give the profile's key to an agent that had another key", async (world) => {
  world.exportAtLogin({ ANTHROPIC_AUTH_TOKEN: "made-up-personal-token" });
  await killServer(world, [await world.agent({ prefix: "ANTHROPIC_AUTH_TOKEN=made-up-work-token" })]);
  const [{ verdict, why }] = (await world.json("restore", "--dry-run")).dry_run.panes;
  assert.match(`${verdict}: ${why}`, /^refused: .*ANTHROPIC_AUTH_TOKEN.*sets to another value/);
});

scenario("a secret that the wrapper fetches is no loss, and stays out of the pane's shell", async (world) => {
  world.exportAtLogin();
  world.script("claude", `export DEPLOY_TOKEN=made-up-token-123456; exec ${realAgent} "$@"`);
  await killServer(world, [await world.agent()]);
  const [pane] = await restored(world);
  assert.equal(await variableOf(world, pane, "DEPLOY_TOKEN"), "<made-up-token-123456>\n");
  await world.reaches(await world.arm("refresh", pane), "done");
  await pane.ready();
  await pane.say("/exit");
  await pane.shell('echo "<$DEPLOY_TOKEN>"');
  await pane.shows(/^<>$/m);
});

scenario("an agent that npx started is restored with npm's settings", async (world) => {
  world.exportAtLogin();
  const pane = await world.pane();
  await pane.shell(`npm_config_registry=https://registry.example ${STARTS["through npx"](world)} --allowedTools Bash`);
  await pane.ready();
  await killServer(world, [pane]);
  const [back] = await restored(world);
  assert.match(await variableOf(world, back, "npm_config_registry"), /registry\.example/);
});

scenario("a token that the folder sets comes back, also where the profile enters tmux", async (world) => {
  world.exportAtLogin();
  world.write("home/project/.envrc", "export DEPLOY_TOKEN=made-up-token-123456\n");
  const likeDirenv = `PROMPT_COMMAND='[ -f .envrc ] && . ./.envrc'\n`;
  world.write(
    "home/.bash_profile",
    `${world.read("home/.bash_profile")}${likeDirenv}[ -z "$TMUX" ] && exec tmux new -A -s main\n`,
  );
  await killServer(world, [await world.agent({ prefix: ". ./.envrc;" })]);
  const [pane] = await restored(world);
  assert.equal(await variableOf(world, pane, "DEPLOY_TOKEN"), "<made-up-token-123456>\n");
  assert.ok(!world.stored().join().includes("made-up-token-123456"));
});

fullOnly("a restore offers exactly the agents that the person did not end", async (world) => {
  await world.cli("setup");
  const panes = await agents(world, 5);
  const [terminated, orphaned, quit, interrupted] = panes;
  await world.cli("list");
  await kill((await terminated.agent()).pid, "SIGTERM");
  // As when memory runs out. Neither may see the other die.
  const victims = [await orphaned.rootPid(), (await orphaned.agent()).pid];
  victims.forEach((pid) => signal(pid, "SIGSTOP"));
  for (const pid of victims.toReversed()) await kill(pid);
  await quit.say("/exit");
  await interrupted.press("C-c");
  await interrupted.shows(/again to exit/);
  await interrupted.press("C-c");
  for (const pane of [quit, interrupted]) await pane.shows(/shell\$\n$/);
  await until("the two losses", async () => (await lost(world)).length >= 2);
  await killServer(world, [panes[4]], { unseen: true });
  assert.deepEqual((await lost(world)).map(({ name }) => name).toSorted(), ["a0", "a1", "a4"]);
});

fullOnly("a restore goes into the place that another tool rebuilds as the server starts", async (world) => {
  world.exportAtLogin();
  const pane = await world.agent({ name: "work" });
  const [before] = await killServer(world, [pane]);
  // As tmux-continuum does, from the config file, a moment after the start.
  const rebuild = `sleep 1; tmux has -t =work || tmux new-session -d -s work -c ${world.project}`;
  world.write("home/.tmux.conf", `set -g @continuum-restore on\nrun-shell -b '${rebuild}'\n`);
  const [back] = await restored(world);
  await back.assertRestarted(before);
  assert.equal(await world.tmux([], "list-panes", "-a", "-F", "#{session_name}"), "work\n");
});

scenario("a restore opens no pane for an agent that another tool restarts as the server starts", async (world) => {
  world.exportAtLogin();
  const [{ sessionId }] = await killServer(world, [await world.agent({ name: "work" })]);
  const rebuild = `tmux new-session -d -s work -c ${world.project} claude --resume ${sessionId}`;
  world.write("home/.tmux.conf", `set -g @continuum-restore on\nrun-shell -b 'sleep 1; ${rebuild}'\n`);
  const { state, panes } = await world.json("restore", "--wait");
  const ids = (await world.tmux([], "list-panes", "-a", "-F", "#{pane_id}")).trim().split("\n");
  assert.equal((await (await world.opened(ids[0])).ready()).sessionId, sessionId);
  assert.deepEqual([state, panes[0].reason, ids.length], ["done", "another tool has brought it back", 1]);
});
