// Prints the settings that cmux's wrapper hands the agent: its hooks, with the user's own --settings merged in.

import fs from "node:fs";

const hookFor = (event) => ({
  hooks: [{ type: "command", command: `"\${CMUX_CLAUDE_HOOK_CMUX_BIN:-cmux}" hook ${event}` }],
});
const theirs = process.argv.slice(2).map((given) => JSON.parse(given.startsWith("{") ? given : fs.readFileSync(given)));
const settings = Object.assign({}, ...theirs);
const events = [process.env.CMUX_BINDS_AT, "SessionEnd"];
// Given settings that it has merged before, the wrapper takes its old hooks out.
const oldHooks = settings.__cmux?.hookFingerprints ?? [];
for (const event of events) {
  const kept = (settings.hooks?.[event] ?? []).filter((group) => !oldHooks.includes(JSON.stringify(group)));
  settings.hooks = { ...settings.hooks, [event]: [hookFor(event), ...kept] };
}
settings.__cmux = { managed: "claude-hooks" };
if (theirs.length > 0) settings.__cmux.hookFingerprints = events.map((event) => JSON.stringify(hookFor(event)));
console.log(JSON.stringify(settings));
