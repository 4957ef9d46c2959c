// A small MCP server for a real agent to load.

/** Its code, with one tool. It answers once the file `gate` exists, if that is given. */
export const serverCode = (tool, gate) => `
const send = (message) => console.log(JSON.stringify({ jsonrpc: "2.0", ...message }));
const results = {
  initialize: { protocolVersion: "2024-11-05", capabilities: { tools: {} }, serverInfo: { name: "s", version: "1" } },
  "tools/list": { tools: [{ name: "${tool}", inputSchema: { type: "object" } }] },
};
require("node:readline").createInterface({ input: process.stdin }).on("line", async (line) => {
  const { id, method } = JSON.parse(line);
  while (!require("node:fs").existsSync("${gate ?? "."}")) await new Promise((wake) => setTimeout(wake, 50));
  if (id !== undefined) send({ id, result: results[method] ?? {} });
});
`;

export const BROKEN_CODE = `throw new Error("the " + "schema is missing");`;

/** Gives the agents in `folder` a server with this code. */
export function addServer(world, name, code, { folder = "home/project", approved = true } = {}) {
  if (approved) world.write("home/.claude/settings.json", { enableAllProjectMcpServers: true });
  world.write(`${folder}/${name}.cjs`, code);
  const { mcpServers } = JSON.parse(world.read(`${folder}/.mcp.json`) || "{}");
  const server = { command: "node", args: [`${name}.cjs`] };
  world.write(`${folder}/.mcp.json`, { mcpServers: { ...mcpServers, [name]: server } });
}

export const states = ({ loaded }) => loaded.servers.map(({ name, state }) => `${name} ${state}`);
