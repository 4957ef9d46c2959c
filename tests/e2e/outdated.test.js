import assert from "node:assert/strict";
import fs from "node:fs";

import { rememberedAgents } from "../rig/journal.js";
import { serverCode } from "../rig/mcp.js";
import { scenario } from "../rig/scenario.js";
import { until } from "../rig/system.js";
import { API_KEY } from "../rig/world.js";

const outdated = async (world) => (await world.json("list")).panes[0].outdated;
const server = (word) => ({
  command: "node",
  args: ["-e", `${serverCode("tool")} // ${word}`],
  env: { TOKEN: API_KEY },
});

function editState(world, edit) {
  const state = JSON.parse(world.read("home/.claude.json"));
  fs.writeFileSync(world.path("home/.claude.json"), JSON.stringify({ ...state, ...edit }));
}

scenario("changed values that need a restart are named, and nothing else is", async (world) => {
  const settings = (more) => world.write("home/.claude/settings.json", { enableAllProjectMcpServers: true, ...more });
  settings({ env: { OLD: "1", KEPT: "1" } });
  world.write("home/project/.mcp.json", {
    mcpServers: { stays: server("a"), changes: server("b"), goes: server("c") },
  });
  const pane = await world.agent();
  assert.deepEqual(await outdated(world), []);

  const reordered = Object.fromEntries(Object.entries(server("a")).reverse());
  const servers = { goes: server("c"), changes: server("b"), stays: reordered };
  world.write("home/project/.mcp.json", `\ufeff${JSON.stringify({ mcpServers: servers }, null, 4)}\r\n`);
  settings({ env: { OLD: "1", KEPT: "2", NEW: "1" }, hooks: { Stop: [] } });
  world.write("home/project/CLAUDE.md", "Be brief.");
  editState(world, { numStartups: 99 });
  await pane.converse("more");
  assert.deepEqual(await outdated(world), []);
  world.write("home/project/.mcp.json", '{"mcpServers": {');
  assert.deepEqual(await outdated(world), []);

  world.write("home/project/.mcp.json", { mcpServers: { stays: server("a"), changes: server("B") } });
  editState(world, { mcpServers: { mine: server("d") } });
  settings({ env: { KEPT: "2", NEW: "1" } });
  const reasons = ["changes was changed", "mine was added", "goes was removed"].map((why) => `MCP server ${why}`);
  assert.deepEqual(await outdated(world), [...reasons, "the settings' variable OLD was removed"]);
  assert.match(
    (await world.cli("list", "--long")).stdout,
    /project \(tmux:%0\) is outdated: MCP server changes was changed; /,
  );
  const [remembered] = await rememberedAgents(world);
  assert.ok(!remembered.includes(API_KEY));

  await world.reaches(await world.arm("refresh", pane), "done");
  assert.deepEqual(await outdated(world), []);
});

scenario("a server added before we first saw the agent counts, until /reload-plugins has loaded it", async (world) => {
  world.write("home/.claude/settings.json", { enableAllProjectMcpServers: true });
  const early = { early: server("early"), remote: { type: "http", url: `${world.model.url}/mcp` } };
  world.write("home/project/.mcp.json", { mcpServers: early });
  const pane = await world.agent();
  world.write("home/project/.mcp.json", { mcpServers: { ...early, late: server("late") } });
  await until("only the late one", async () => (await outdated(world)).join() === "MCP server late was added");

  world.write("home/project/.mcp.json", { mcpServers: { ...early, early: server("changed"), late: server("late") } });
  assert.equal((await outdated(world)).length, 2);
  await pane.type("/reload-plugins ");
  await pane.shows(/reload-plugins/);
  await pane.press("Enter");
  await until("the reload", async () => (await outdated(world)).length === 0);
});

scenario("the installed program is asked once for all agents, and a broken one is a reason", async (world) => {
  await world.agent();
  await world.agent();
  world.script("claude", "echo >>$HOME/asked; exit 1");
  assert.deepEqual(await outdated(world), ["the installed program does not start"]);
  assert.equal(world.read("home/asked"), "\n");
  assert.match((await world.cli("sweep", "--outdated", "--wait")).stdout, /does not start[^]*0 of 2 done, 2 failed/);
});
