// Prints the settings that cmux's wrapper hands the agent: its hooks, with the user's own --settings merged in.

import fs from "node:fs";

const hookFor = (event) => ({
  hooks: [{ type: "command", command: `"\${CMUX_CLAUDE_HOOK_CMUX_BIN:-cmux}" hook ${event}` }],
});
const theirs = process.argv.slice(2).map((given) => JSON.parse(given.startsWith("{") ? given : fs.readFileSync(given)));
const settings = Object.assign({}, ...theirs);
const waitsForMessages = {
  hooks: [
    { type: "command", command: `"\${CMUX_CLAUDE_HOOK_CMUX_BIN:-cmux}" hooks claude inbox-wait`, asyncRewake: true },
  ],
};
const ownHooks = Object.fromEntries([process.env.CMUX_BINDS_AT, "SessionEnd"].map((event) => [event, hookFor(event)]));
if (process.env.CMUX_VERSION === "0.65.2") ownHooks.Stop = waitsForMessages;
// Given settings that it has merged before, the wrapper takes its old hooks out.
const oldHooks = settings.__cmux?.hookFingerprints ?? [];
for (const [event, own] of Object.entries(ownHooks)) {
  const kept = (settings.hooks?.[event] ?? []).filter((group) => !oldHooks.includes(JSON.stringify(group)));
  settings.hooks = { ...settings.hooks, [event]: [own, ...kept] };
}
settings.__cmux = { managed: "claude-hooks" };
if (theirs.length > 0) settings.__cmux.hookFingerprints = Object.values(ownHooks).map((own) => JSON.stringify(own));
console.log(JSON.stringify(settings));
