// The agent comes back as it was.

import assert from "node:assert/strict";
import fs from "node:fs";

import { fullOnly, onBoth, scenario } from "../rig/scenario.js";
import { run, signal, until } from "../rig/system.js";
import { agentIsBefore, realAgent } from "../rig/world.js";

async function refreshed(world, pane, text = "again", ...flags) {
  const before = await pane.agent();
  const prompt = await pane.assertDelivered(await world.arm("refresh", pane, text, ...flags), text);
  await pane.assertRestarted(before);
  await pane.status("idle");
  return { ...prompt, ...world.model.asked(text)[0] };
}

async function environment(world, pane) {
  await pane.converse("{{bash:env >env.txt}}");
  return world.read(`${pane.lastSeen.cwd}/env.txt`);
}

scenario("after /clear, the conversation that is live now comes back", async (world) => {
  const pane = await world.agent({ flags: "--session-id 11111111-2222-4333-8444-555555555555" });
  await pane.say("/clear");
  await until("a new conversation", async () => !(await pane.agent())?.sessionId.startsWith("11111111"));
  await pane.converse("work in the second");
  assert.equal((await refreshed(world, pane)).session, world.model.asked("the second")[0].session);
});

scenario("of two agents in one folder, the one that spoke less recently gets its own conversation", async (world) => {
  const [earlier, later] = [await world.agent(), await world.agent()];
  const neighbour = await later.agent();
  assert.equal((await refreshed(world, earlier)).session, world.model.requests[0].session);
  await later.assertUntouched(neighbour);
  assert.equal((await later.prompts()).length, 1);
});

onBoth("flags survive, and a mode chosen since beats the one it was launched with", async (world) => {
  const tools = "--disallowedTools WebFetch Edit --tools Bash,Read --setting-sources ''";
  const pane = await world.agent({ flags: `--permission-mode acceptEdits --effort low --name quince ${tools}` });
  await pane.press("BTab");
  await pane.shows(/plan mode on/);
  const prompt = await refreshed(world, pane);
  assert.deepEqual([prompt.mode, prompt.effort, pane.lastSeen.name], ["plan", "low", "quince"]);
  assert.match(
    await pane.commandLine(),
    /--disallowedTools WebFetch Edit --tools Bash,Read --setting-sources {2}--permission-mode plan/,
  );
});

onBoth("an agent that left bypass mode does not return to it", async (world) => {
  world.write("home/.claude/settings.json", { skipDangerousModePermissionPrompt: true });
  const pane = await world.agent({ prefix: "IS_SANDBOX=1", flags: "--dangerously-skip-permissions" });
  assert.equal((await refreshed(world, pane, "one")).mode, "bypassPermissions");
  await pane.press("BTab");
  await pane.shows(/(auto|manual) mode on/);
  assert.match((await refreshed(world, pane, "two")).mode, /^(auto|default)$/);
});

scenario("after a forced kill the mode is the one on screen, not the wider one on record", async (world) => {
  const pane = await world.agent({ flags: "" });
  await pane.press("BTab");
  await pane.shows(/manual mode on/);
  const before = await pane.agent();
  const pause = world.pauseAt("before-respawn");
  // Without --when=now, a slow machine lets the refresh check the pane again and find the agent gone.
  const cycle = await world.arm("refresh", pane, "--when=now", "careful");
  await pause.reached();
  signal(before.pid, "SIGKILL");
  pause.release();
  assert.equal((await pane.assertDelivered(cycle, "careful")).mode, "default");
});

fullOnly("a model chosen with /model comes back, whether or not it has replied yet", async (world) => {
  const pane = await world.agent({ flags: "--model sonnet" });
  const choose = async (name) => {
    await pane.say(`/model ${name}`);
    await pane.answer("Yes, switch");
    await pane.ready();
  };
  assert.match((await refreshed(world, pane, "one")).model, /sonnet/);
  await choose("haiku");
  // Another agent may change the saved default at any time.
  world.write("home/.claude/settings.json", { model: "fable" });
  assert.match((await refreshed(world, pane, "two")).model, /haiku/);
  await choose("opus");
  await pane.converse("a reply from the new one");
  assert.match((await refreshed(world, pane, "three")).model, /opus/);
});

scenario("the agent keeps its own environment and config folder, and not the caller's", async (world) => {
  const elsewhere = world.mkdir("other config");
  fs.copyFileSync(world.path("home/.claude.json"), `${elsewhere}/.claude.json`);
  const pane = await world.pane();
  pane.agentHome = elsewhere;
  await pane.shell(
    `FLAVOUR='quince; $x' CLAUDE_CONFIG_DIR='${elsewhere}' claude --permission-mode manual --allowedTools Bash`,
  );
  await pane.ready();
  await pane.converse("hello");
  await refreshed(world, pane, "again", { env: { CALLER_ONLY: "1", FLAVOUR: "wrong" } });
  const env = await environment(world, pane);
  assert.match(env, /^FLAVOUR=quince; \$x$/m);
  assert.doesNotMatch(env, /CALLER_ONLY/);
});

scenario("an inherited session marker is not passed on", async (world) => {
  const prefix = "CLAUDE_CODE_CHILD_SESSION=1 CLAUDECODE=1";
  if (agentIsBefore("2.1.358")) {
    const pane = await world.pane();
    await pane.shell(`${prefix} claude`);
    await until("the input box", async () => (await pane.box()) !== undefined);
    const { code, stdout } = await world.cli("refresh", "--pane", pane.name);
    assert.equal(code, 3);
    return assert.match(stdout, /has not said which conversation it is on/);
  }
  // Only a prompt in an unmarked session is recorded as a human's, which is what this looks for.
  await refreshed(world, await world.agent({ prefix, prompted: false }));
});

fullOnly("the program is found afresh on the agent's own PATH", async (world) => {
  const [first, second] = [world.mkdir("first"), world.mkdir("second")];
  fs.renameSync(`${world.bin}/claude`, `${second}/claude`);
  const pane = await world.agent({ prefix: `PATH=${first}:${second}:$PATH` });
  const upgrade = `#!/bin/sh\necho "$1" >>${world.path("upgraded")}\nexec ${realAgent} --verbose "$@"\n`;
  world.write("first/claude", upgrade, 0o755);
  await refreshed(world, pane, "one");
  await refreshed(world, pane, "two");
  const line = await pane.commandLine();
  await refreshed(world, pane, "three");
  assert.equal(
    world
      .read("upgraded")
      .split("\n")
      .filter((flag) => flag && flag !== "--version").length,
    3,
  );
  assert.equal(await pane.commandLine(), line);
});

onBoth("an agent in a worktree returns to it, with paths that still lead where they did", async (world) => {
  const git = (...args) =>
    run("git", ["-c", "user.name=t", "-c", "user.email=t@localhost", ...args], { cwd: world.project });
  await git("init");
  await git("commit", "--allow-empty", "-m", "start");
  world.write("home/project/untracked.json", { env: { FROM_SETTINGS: "yes" } });
  const pane = await world.agent({
    flags: "-w feature --settings untracked.json --permission-mode manual --allowedTools Bash",
  });
  assert.match((await pane.agent()).cwd, /worktrees\/feature$/);
  await refreshed(world, pane, "one");
  assert.equal((await refreshed(world, pane, "two")).cwd, pane.lastSeen.cwd);
  assert.match(await environment(world, pane), /^FROM_SETTINGS=yes$/m);
});

scenario("folders with spaces, quotes and tmux's own syntax stay paths", async (world) => {
  const odd = `it's "é" $(touch pwned) #{pane_id};`;
  const cwd = world.mkdir(`home/project/${odd}`);
  world.env.SELFCYCLE_HOME = world.mkdir(`selfcycle/state/${odd}`);
  const pane = await world.agent({ prefix: "cd it* &&" });
  assert.equal((await refreshed(world, pane)).cwd, cwd);
  await pane.say("/exit");
  await pane.shell("pwd >~/left-in");
  assert.equal(await until("the shell's folder", () => world.read("home/left-in")), `${cwd}\n`);
  assert.equal((await run("find", [world.folder, "-name", "pwned"])).stdout, "");
});

scenario("after /resume, the conversation that was picked comes back", async (world) => {
  const other = await world.agent();
  const { sessionId } = await other.agent();
  await other.say("/exit");
  await other.shows(/shell\$\n$/);
  const pane = await world.agent();
  await pane.say(`/resume ${sessionId}`);
  await until("the other conversation", async () => (await pane.agent())?.sessionId === sessionId);
  assert.equal((await refreshed(world, pane)).session, sessionId);
});

scenario("a name given with /rename beats the flag", async (world) => {
  const pane = await world.agent({ flags: "-n first" });
  await pane.say("/rename second");
  await pane.shows(/renamed to: second/);
  await refreshed(world, pane);
  assert.equal(pane.lastSeen.name, "second");
});

for (const command of ["/nosuch", "/effort low", "/rename fresh"]) {
  scenario(`an agent that has seen nothing but ${command} comes back`, async (world) => {
    const pane = await world.agent({ prompted: false, flags: "-n named" });
    await pane.say(command);
    await until("a transcript", () => pane.transcript());
    await world.reaches(await world.arm("refresh", pane), "done");
    await refreshed(world, pane);
  });
}

scenario("an agent typed into zsh comes back, and leaves zsh behind", async (world) => {
  world.write("home/.zshrc", "PS1='shell$ '\n");
  const pane = await world.agent({ command: "SHELL=$(command -v zsh) exec zsh" });
  await refreshed(world, pane);
  await pane.say("/exit");
  await until("zsh", async () => (await pane.format("pane_current_command")) === "zsh");
});

scenario("a wrapper script does not put the agent back in bypass mode", async (world) => {
  world.write("home/.claude/settings.json", { skipDangerousModePermissionPrompt: true });
  world.script("claude", `IS_SANDBOX=1 exec ${realAgent} --dangerously-skip-permissions "$@"`);
  const pane = await world.agent({ flags: "" });
  assert.equal((await refreshed(world, pane, "one")).mode, "bypassPermissions");
  await pane.press("BTab");
  await pane.shows(/(auto|manual) mode on/);
  assert.match((await refreshed(world, pane, "two")).mode, /^(auto|default)$/);
});
