import assert from "node:assert/strict";

import { agents, breakInstalledProgram, installBrokenRelease, processesOf } from "../rig/fleet.js";
import { rememberedAgents } from "../rig/journal.js";
import { watch } from "../rig/night.js";
import { fullOnly, scenario } from "../rig/scenario.js";
import { find, kill, until } from "../rig/system.js";
import { olderAgent, realAgent } from "../rig/world.js";

const history = async (world) =>
  (await world.json("status")).cycles.map(({ pane, rule, state }) => [pane, rule, state]);

const watchWithRules = (world, rules) => watch(world, `[rules]\n${rules}`);

/** An agent that turns up proves that `watch` has looked again, and applied its rules to what came before. */
async function anotherLook(world) {
  const isRemembered = async (session) => (await rememberedAgents(world)).some((text) => text.includes(session));
  for (let looks = 0; looks < 2; looks++) {
    const { sessionId } = await (await world.agent({ prompted: false })).agent();
    await until("watch to see it", () => isRemembered(sessionId));
  }
}

fullOnly("with the default config, watch only tells of a crash", async (world) => {
  world.install(olderAgent);
  const [crashing] = await agents(world, 2);
  world.install(realAgent);
  await watchWithRules(world, "idle_secs = 1\nmemory_mb = 1");
  await kill((await crashing.agent()).pid);
  await world.logs(/a0 crashed or was killed/);
  await anotherLook(world);
  assert.deepEqual(await history(world), []);
});

fullOnly("a crash loop is revived up to its limit, and then left down with a notice", async (world) => {
  world.exportAtLogin();
  const pane = await world.agent();
  await watchWithRules(world, "revive = true\nrevive_limit = 2");
  for (const round of [1, 2]) {
    const before = await pane.agent();
    await kill(before.pid);
    await world.reaches(await world.nthCycle(round), "done");
    await pane.assertRestarted(before);
  }
  await kill((await pane.agent()).pid);
  await world.logs(/the rule revive leaves project down: it has been revived 2 times/);
  await anotherLook(world);
  assert.deepEqual(await history(world), Array(2).fill([pane.name, "revive", "done"]));
  assert.match(world.log, /armed a refresh of tmux:%0, by the rule revive/);
  assert.equal(await pane.agent(), undefined);
});

scenario("an agent that crashes at every start also ends at the limit", async (world) => {
  world.exportAtLogin();
  const pane = await world.agent();
  await watchWithRules(world, "revive = true\nrevive_limit = 2");
  breakInstalledProgram(world);
  await kill((await pane.agent()).pid);
  await world.logs(/leaves project down/);
  assert.deepEqual(await history(world), Array(2).fill([pane.name, "revive", "failed"]));
});

fullOnly("outdated agents are refreshed once they are idle, except an exempt one", async (world) => {
  world.install(olderAgent);
  const [idle, busy, exempt] = await agents(world, 3);
  const before = await processesOf([idle, busy, exempt]);
  await busy.say("{{hold:turn}}");
  await busy.status("busy");
  await world.cli("exempt", "--pane", exempt.name);
  await watchWithRules(world, "refresh_outdated = true\nidle_secs = 1");
  world.install(realAgent);
  await world.reaches(await world.nthCycle(), "done");
  await anotherLook(world);
  assert.deepEqual(await history(world), [[idle.name, "refresh_outdated", "done"]]);
  world.model.release("turn");
  await world.reaches(await world.nthCycle(2), "done");
  await busy.assertRestarted(before[1]);
  await exempt.assertUntouched(before[2]);
  await world.cli("exempt", "--remove", "--pane", exempt.name);
  await world.reaches(await world.nthCycle(3), "done");
});

fullOnly("the rule tries a broken release on one agent, and waits for the next", async (world) => {
  world.install(olderAgent);
  const panes = await agents(world, 3);
  const before = await processesOf(panes);
  for (const pane of panes) await pane.rested(1000);
  const mend = installBrokenRelease(world);
  await watchWithRules(world, "refresh_outdated = true\nidle_secs = 1");
  await world.logs(/it stopped because/);
  world.script("claude", `[ "$1" = --version ] && echo '9.9.9 (Claude Code)' || exec -a claude ${realAgent} "$@"`);
  await anotherLook(world);
  const alive = await Promise.all(before.map(({ pid }) => find(pid)));
  assert.equal(alive.filter(Boolean).length, 2);

  mend();
  for (const { pid } of before) await until("its restart", async () => !(await find(pid)));
});

scenario("a large agent is refreshed once, and not again until it has worked", async (world) => {
  const pane = await world.agent();
  await watchWithRules(world, "refresh_large = true\nmemory_mb = 50");
  await world.reaches(await world.nthCycle(), "done");
  await anotherLook(world);
  assert.deepEqual(await history(world), [[pane.name, "refresh_large", "done"]]);
  await pane.converse("more");
  await world.reaches(await world.nthCycle(2), "done");
});

fullOnly("a large agent is left alone after a restart has failed, and the log says so once", async (world) => {
  const [spent, large] = await agents(world, 2);
  const before = await large.agent();
  const mend = installBrokenRelease(world);
  const failed = await world.arm("refresh", spent);
  await world.reaches(failed, "failed");
  mend();
  await watchWithRules(world, "refresh_large = true\nmemory_mb = 50");
  const told = new RegExp(`refresh_large leaves ${large.name} alone .* cycle ${failed} failed`, "g");
  await world.logs(told);
  await anotherLook(world);
  assert.equal(world.log.match(told).length, 1);
  await large.assertUntouched(before);
  await world.reaches(await world.arm("refresh", await world.agent({ prompted: false })), "done");
  await until("its restart", async () => !(await find(before.pid)));
});

fullOnly("a revival that is refused for a passing reason is tried again", async (world) => {
  world.exportAtLogin();
  const outOfMemory = world.write("out-of-memory", "");
  world.write("home/.bash_profile", `[ ! -e ${outOfMemory} ] || exit\n${world.read("home/.bash_profile")}`);
  const pane = await world.agent();
  const before = await pane.agent();
  await watchWithRules(world, "revive = true");
  await kill(before.pid);
  await world.logs(/refused a refresh, by the rule revive: the login shell/);
  world.remove(outOfMemory);
  await until("a verdict", () => /leaves project down|armed a refresh/.test(world.log));
  assert.doesNotMatch(world.log, /leaves project down/);
  await world.reaches(await world.nthCycle(), "done");
  await pane.assertRestarted(before);
});

scenario("a sweep that failed on one edit of a server does not block the next edit", async (world) => {
  const setServer = (argument) =>
    world.write("servers.json", { mcpServers: { db: { command: "/bin/false", args: [argument] } } });
  const flags = `--mcp-config ${setServer("first")}`;
  const panes = await agents(world, 2, { flags });
  const before = await processesOf(panes);
  await world.cli("list");
  for (const pane of panes) await pane.rested(1000);
  const broken = world.path("broken");
  world.script("claude", `[ "$1" = --version ] || [ ! -e ${broken} ] || exit 1\nexec -a claude ${realAgent} "$@"`);
  world.write(broken, "");
  setServer("second");
  await watchWithRules(world, "refresh_outdated = true\nidle_secs = 1");
  await world.logs(/it stopped because/);
  world.remove(broken);
  setServer("third");
  for (const { pid } of before) await until("its restart", async () => !(await find(pid)), { seconds: 20 });
});
