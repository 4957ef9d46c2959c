// A restart proves which MCP servers it has loaded, and knows the new agent's questions beforehand.

import assert from "node:assert/strict";

import { agents, armSweep, processesOf, sweepSays } from "../rig/fleet.js";
import { addServer, BROKEN_CODE, serverCode, states } from "../rig/mcp.js";
import { fullOnly, onBoth, scenario } from "../rig/scenario.js";
import { agentRuns } from "../rig/steering.js";
import { until } from "../rig/system.js";
import { API_KEY } from "../rig/world.js";

const NOTICE = "your restart could not load";

onBoth("an agent edits its own server, breaks it, learns the error, and mends it", async (world) => {
  addServer(world, "notes", serverCode("first"));
  const pane = await world.agent();
  const edit = (name, code) => `cp ${world.write(name, code)} notes.cjs && selfcycle refresh after-${name}`;
  world.model.rules = [
    [/after-good$/, `{{bash:${edit("broken", BROKEN_CODE)}}}`],
    [/the schema is missing/, `{{bash:${edit("mended", serverCode("third"))}}}`],
  ];
  await agentRuns(world, pane, edit("good", serverCode("second")));
  await until("the third refresh", () => world.model.asked("after-mended").length);
  assert.equal((await world.cli("wait", "-p", "project")).code, 0);

  const cycles = (await world.json("status")).cycles.filter(({ mode }) => mode === "refresh").reverse();
  assert.deepEqual(
    cycles.map((cycle) => [cycle.state, ...states(cycle)]),
    [
      ["done", "notes connected"],
      ["failed", "notes failed"],
      ["done", "notes connected"],
    ],
  );
  assert.match(cycles[1].reason, /was answered.*but the MCP server notes failed \(.*the schema is missing/);
  assert.equal(cycles[2].loaded.version, (await pane.agent()).version);
  assert.equal(world.model.asked(NOTICE).length, 1);
  await pane.converse("which tools?");
  assert.match(JSON.stringify(world.model.requests.at(-1)), /mcp__notes__third/);
});

fullOnly("changed code is outdated, a failure shows in the list, and an old failure fails nothing", async (world) => {
  addServer(world, "notes", serverCode("first"));
  const pane = await world.agent();
  assert.deepEqual((await world.listed(pane)).outdated, []);
  world.write("home/project/notes.cjs", `console.error(process.env.ANTHROPIC_API_KEY); ${BROKEN_CODE}`);
  await until("its log", async () => (await world.listed(pane)).outdated.length);
  assert.deepEqual((await world.listed(pane)).outdated, ["the code of MCP server notes was changed"]);

  const { code, stdout } = await world.cli("refresh", "-p", "project", "--wait");
  assert.match(stdout, /failed: the agent is back.*notes failed/);
  assert.equal(code, 1);
  assert.match((await world.cli("list")).stdout, /MCP server notes failed/);
  assert.match((await world.cli("list", "--long")).stdout, /the schema is missing/);
  assert.deepEqual((await world.listed(pane)).outdated, []);
  await world.cli("wait", "-p", "project");

  await world.reaches(await world.arm("refresh", pane), "done", /notes failed as before/);
  await world.cli("wait", "-p", "project");
  assert.equal(world.model.asked(NOTICE).length, 1);
  await world.watchdogsExit();
  assert.ok(!world.stored().some((text) => text.includes(API_KEY)));
});

scenario("the prompt does not wait for a slow server, and the proof does", async (world) => {
  const pane = await world.agent();
  addServer(world, "slow", serverCode("tool", world.path("gate")));
  const cycle = await world.arm("refresh", pane, "go on");
  await world.reaches(cycle, "running", /MCP servers to start: slow/);
  assert.equal(world.model.asked("go on").length, 1);
  world.write("gate", "");
  assert.deepEqual(states(await world.reaches(cycle, "done")), ["slow connected"]);
});

fullOnly("a sweep stops at a server that it has broken, and two agents in one folder are told apart", async (world) => {
  addServer(world, "notes", serverCode("first"));
  const panes = await agents(world, 3, { cwd: world.project });
  const before = await processesOf(panes);
  world.write("home/project/notes.cjs", BROKEN_CODE);
  await sweepSays(world, await armSweep(world, "sweep"), /^failed: .*notes failed/);
  const after = await processesOf(panes);
  const restarted = after.map(({ pid }, index) => pid !== before[index].pid);
  assert.equal(restarted.filter(Boolean).length, 1);
  const listed = await Promise.all(panes.map((pane) => world.listed(pane)));
  assert.deepEqual(
    listed.map(({ agent }) => agent.failed_servers.length === 1),
    restarted,
  );
});

scenario("an agent is not stopped for a server that awaits approval until a person is there", async (world) => {
  const pane = await world.agent();
  const before = await pane.agent();
  addServer(world, "notes", serverCode("tool"), { approved: false });
  const question = "whether to use the new MCP server notes";
  assert.deepEqual((await world.json("refresh", "-p", "project", "--dry-run")).dry_run.will_ask, [question]);
  assert.match((await world.cli("sweep", "--dry-run")).stdout, new RegExp(question));

  const armed = await agentRuns(world, pane, "selfcycle refresh --when now carry-on");
  const [, cycle] = armed.match(/cycle=(\w+)[^]*selfcycle proceed -p project/);
  await world.reaches(cycle, "needs_person", new RegExp(question));
  await pane.ready();
  await pane.assertUntouched(before);

  await world.cli("proceed", "-p", "project");
  await pane.answer("Use this MCP server");
  await pane.assertDelivered(cycle, "carry-on");
  assert.deepEqual(states(await world.cycle(cycle)), ["notes connected"]);
  assert.deepEqual((await world.json("refresh", "-p", "project", "--dry-run")).dry_run.will_ask, []);
});

fullOnly("a server is judged in a folder with an emoji or a very long path", async (world) => {
  for (const folder of ["home/project/fun😀", `home/project/${"x".repeat(120)}/${"y".repeat(120)}`]) {
    addServer(world, "notes", serverCode("tool"), { folder });
    const pane = await world.agent({ cwd: world.path(folder) });
    world.write(`${folder}/notes.cjs`, BROKEN_CODE);
    await world.reaches(await world.arm("refresh", pane), "failed", /the schema is missing/);
  }
});

fullOnly("a server fails if it lists no tools, exits once connected, is inline or is misspelt", async (world) => {
  addServer(world, "misspelt", serverCode("tool"));
  const pane = await world.agent();
  await world.cli("list");
  const refuses = `method === "tools/list" ? { id, error: { code: 1, message: "no" } } : { id, result: results[method] }`;
  addServer(world, "toolless", serverCode("tool").replace("{ id, result: results[method] ?? {} }", refuses));
  addServer(
    world,
    "dies",
    `${serverCode("tool")} process.stdin.on("data", (text) => /tools.list/.test(text) && setTimeout(process.exit, 100));`,
  );
  world.write("home/project/.mcp.json", world.read("home/project/.mcp.json").replace("command", "comand"));
  const inline = `--add-arg=--mcp-config=${JSON.stringify({ mcpServers: { inline: { command: "false" } } })}`;
  const cycle = await world.reaches(await world.arm("refresh", pane, inline), "failed");
  assert.deepEqual(states(cycle), ["dies failed", "inline failed", "misspelt failed", "toolless failed"]);
});

fullOnly("a server from --mcp-config is followed from the agent's first start", async (world) => {
  const config = world.write("servers.json", { mcpServers: { given: { command: "false" } } });
  const panes = await agents(world, 3, { flags: `--permission-mode manual --mcp-config ${config}` });
  for (const pane of panes) await until("its failure", async () => (await world.listed(pane)).agent.failed_servers[0]);
  await sweepSays(world, await armSweep(world, "sweep"), /^done/);
});

scenario("a broken file stops no agent whose servers would go with it", async (world) => {
  addServer(world, "notes", serverCode("tool"));
  const pane = await world.agent();
  await world.reaches(await world.arm("refresh", pane), "done", /connected: notes/);
  world.write("home/project/.mcp.json", '{"mcpServers": {},}');
  const { code, stdout } = await world.cli("refresh", "-p", "project");
  assert.match(stdout, /could lose the MCP server notes, because .*mcp.json is not valid JSON/);
  assert.equal(code, 3);
});
