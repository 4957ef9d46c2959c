// `send --command`, against the real agent's slash commands.

import assert from "node:assert/strict";

import { agents } from "../rig/fleet.js";
import { addServer, serverCode } from "../rig/mcp.js";
import { everywhere, fullOnly, scenario } from "../rig/scenario.js";
import { agentRuns } from "../rig/steering.js";

const command = (world, text, ...args) => world.cli("send", "-p", "project", "--command", text, ...args);

everywhere("a command runs once and prints its output, and a misspelt one runs no other", async (world) => {
  const pane = await world.agent();
  const before = await pane.agent();
  addServer(world, "notes", serverCode("tool"));
  const { code, stdout, stderr } = await command(world, "/reload-plugins");
  assert.equal(code, 0, stderr);
  assert.match(stdout, /^Reloaded/);
  const records = (await pane.records()).map((record) => JSON.stringify(record));
  assert.equal(records.filter((record) => record.includes("<command-name>/reload-plugins")).length, 1);

  for (const unknown of ["/clea", "/nosuch thing"]) {
    const result = await command(world, unknown);
    assert.match(result.stderr, /failed: the command failed: Unknown command/);
    assert.deepEqual([result.code, result.stdout], [1, ""]);
  }
  assert.equal((await pane.ready()).sessionId, before.sessionId);
  assert.equal(world.model.requests.length, 1);
  await pane.assertDelivered(await world.arm("send", pane, "still here"), "still here");
});

scenario("/clear, /compact, long output and a skill are each proven", async (world) => {
  world.write("home/project/.claude/commands/greet.md", "Greet $ARGUMENTS. {{say:Hello there.}}");
  const pane = await world.agent();
  const before = await pane.agent();
  assert.equal((await command(world, "/greet Ada")).stdout, "Hello there.\n");
  const context = await command(world, "/context");
  assert.match(context.stdout, /Context usage[^]*Free space/i);
  assert.ok(!context.stdout.includes("\u001b") && !context.stdout.includes("[1m"), context.stdout);
  assert.equal((await command(world, "/compact")).code, 0);
  const cleared = await command(world, "/clear");
  assert.equal(cleared.code, 0, cleared.stderr);
  assert.notEqual((await pane.ready()).sessionId, before.sessionId);
});

fullOnly("a command that opens a dialog needs a person, and ends once they have closed it", async (world) => {
  const pane = await world.agent();
  const { code, stdout } = await command(world, "/status", "--json");
  const [{ cycle, state }] = JSON.parse(stdout).agents;
  assert.deepEqual([code, state], [4, "needs_person"]);
  await pane.press("Escape");
  await world.reaches(cycle, "done");
});

scenario("one command runs in many agents, and an agent may run only harmless ones", async (world) => {
  const [first] = await agents(world, 2);
  const all = await world.json("send", "--all", "--command", "/reload-plugins");
  assert.deepEqual(
    all.agents.map(({ name, state, output }) => [name, state, output.startsWith("Reloaded")]),
    [
      ["a0", "done", true],
      ["a1", "done", true],
    ],
  );
  assert.match(await agentRuns(world, first, "selfcycle send -p a1 --command /permissions"), /may run only[^]*exit 3/);
  const own = await agentRuns(world, first, "selfcycle send --command /reload-plugins");
  await world.reaches(own.match(/cycle=(\w+)/)[1], "done");
});

scenario("a plain send of a command is refused, and a prompt that starts with a path goes", async (world) => {
  const pane = await world.agent();
  for (const args of [["/clear"], ["/model opus"], ["--queue", "/my-skill"]]) {
    const { code, stdout, stderr } = await world.cli("send", "-p", "project", ...args);
    assert.match(stdout + stderr, /send --command/);
    assert.equal(code, 3);
  }
  for (const args of [["/tmp"], ["/etc/hosts is wrong"], ["/health returns 500"], ["--", "/clear"]])
    await pane.assertDelivered(await world.arm("send", pane, ...args), args.at(-1));
  assert.equal((await command(world, "/exit")).code, 3);
  assert.equal((await command(world, "clear")).code, 2);
});
