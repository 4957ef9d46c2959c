// Prints the settings that cmux's wrapper hands the agent: its hooks, with the user's own --settings merged in.

import fs from "node:fs";

const hook = (event) => [
  { hooks: [{ type: "command", command: `"\${CMUX_CLAUDE_HOOK_CMUX_BIN:-cmux}" hook ${event}` }] },
];
const theirs = process.argv.slice(2).map((given) => JSON.parse(given.startsWith("{") ? given : fs.readFileSync(given)));
const settings = Object.assign({}, ...theirs);
for (const event of [process.env.CMUX_BINDS_AT, "SessionEnd"]) {
  settings.hooks = { ...settings.hooks, [event]: [...hook(event), ...(settings.hooks?.[event] ?? [])] };
}
console.log(JSON.stringify(settings));
