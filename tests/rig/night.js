// The service, its alerts, and agents that can meet a usage limit.

/** Only a subscription has a usage limit. The mock takes any token. */
export const SUBSCRIBER = "env -u ANTHROPIC_API_KEY CLAUDE_CODE_OAUTH_TOKEN=sk-ant-oat01-made-up-for-the-sandbox";

/** The agent stops on its first API error, and does not retry for minutes first. */
export const NO_RETRIES = "CLAUDE_CODE_MAX_RETRIES=0";

/** Starts `watch` on this config. */
export async function watch(world, config) {
  world.configure(config);
  await world.cli("list");
  const service = world.background("watch");
  await service.says(/has started/);
  return service;
}

/** The config of an alert's command that keeps each event for `alerts`. */
export function keepAlerts(world, afterSeconds = 1) {
  const command = JSON.stringify(["sh", "-c", 'cat >>"$0"', world.path("alerts")]);
  return `[alerts]\ncommand = ${command}\nafter_secs = ${afterSeconds}\n`;
}

export function alerts(world) {
  const lines = world.read("alerts").split("\n").slice(0, -1);
  return lines.map((line) => JSON.parse(line));
}
