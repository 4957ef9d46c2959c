// Which agent and conversation a surface has, and how it comes back.

import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import fs from "node:fs";

import { NEW, OLD } from "../rig/cmux.js";
import { fullOnlyInCmux, inCmux } from "../rig/scenario.js";
import { find, kill, until } from "../rig/system.js";
import { realAgent } from "../rig/world.js";

const BOTH = [OLD, NEW];

async function refused(world, pane, pattern, ...args) {
  const { code, stdout } = await world.cli("refresh", "--pane", pane.name, ...args);
  assert.equal(code, 3, stdout);
  assert.match(stdout, pattern);
  assert.deepEqual(await world.cmux.requests("surface.respawn"), []);
}

/** A surface at its shell, whose agent was killed before it could clear its binding. */
async function crashed(world, options) {
  const pane = await world.agent(options);
  const before = await pane.agent();
  await pane.bound(before.sessionId);
  await until("the reply to be saved", async () => (await pane.prompts()).at(-1).answered);
  await kill(before.pid);
  await pane.shows(/shell\$/);
  return { pane, before };
}

inCmux(
  "every surface of every window is listed beside tmux's panes, and only terminals can be armed",
  async (world) => {
    const agent = await world.agent({ name: "api" });
    const browser = await world.pane({ type: "browser", title: "Docs", beside: agent.id });
    const distant = await world.pane({ name: "far", window: 1, cold: true });
    await world.pane({ inTmux: true });
    const { sessionId } = await agent.agent();
    await agent.bound(sessionId);
    const { panes, problems } = await world.json("list");
    assert.deepEqual(problems, []);
    assert.deepEqual(
      panes.map(({ id, type, place, tracked }) => [id, type, place, tracked?.session_id]),
      [
        [agent.name, "terminal", "api (window 1)", sessionId],
        [browser.name, "browser", "api (window 1)", undefined],
        [distant.name, "terminal", "far (window 2)", undefined],
        ["tmux:%0", "terminal", "s3:0.0", undefined],
      ],
    );
    await refused(world, browser, /is a browser, not a terminal/);
    await refused(world, distant, new RegExp(`^SELFCYCLE_ABORT no cmux resume binding for surface ${distant.id}`));
  },
  BOTH,
);

/** As macOS does after some days. */
function removeTemporaryFiles(world, { except } = {}) {
  for (const name of fs.readdirSync(world.env.TMPDIR)) {
    if (name.startsWith("cmux-") && !except?.test(name)) world.remove(`${world.env.TMPDIR}/${name}`);
  }
}

fullOnlyInCmux(
  "an agent with no settings of its own is still refreshed once cmux's temporary files have gone",
  async (world) => {
    const pane = await world.agent();
    await world.cli("list");
    for (const text of ["one", "two"]) {
      removeTemporaryFiles(world);
      await pane.assertDelivered(await world.arm("refresh", pane, text), text);
    }
  },
);

fullOnlyInCmux(
  "the relaunch goes through the shim once, with the user's settings, and the binding returns",
  async (world) => {
    const settings = world.write("mine.json", { env: { FROM_SETTINGS: "kept" } });
    const prefix = "NODE_OPTIONS=--no-warnings CMUX_WORKSPACE_ID=old";
    const pane = await world.agent({
      prefix,
      flags: `--settings ${settings} --allowedTools Bash --permission-mode manual`,
    });
    const before = await pane.agent();
    for (const text of ["one", "two"]) {
      removeTemporaryFiles(world, { except: /claude-settings/ });
      await pane.assertDelivered(await world.arm("refresh", pane, text), text);
      await pane.assertRestarted(before);
      const { launch_command } = await pane.bound(before.sessionId);
      const recorded = world.cmux.settings.version === OLD.version ? [settings, "--settings"] : [];
      assert.deepEqual(
        launch_command.arguments.slice(1).sort(),
        [...recorded, "--allowedTools", "--permission-mode", "Bash", "manual"].sort(),
      );
    }
    assert.equal((await pane.commandLine()).match(/--settings|--session-id/g).length, 1);
    await pane.converse("{{bash:echo $FROM_SETTINGS $CMUX_WORKSPACE_ID $CMUX_SURFACE_ID $NODE_OPTIONS >seen}}");
    const once = String.raw`--require=\S+ --max-old-space-size=4096 --no-warnings`;
    assert.match(world.read("home/project/seen"), new RegExp(`^kept [0-9A-F-]{36} ${pane.id} ${once}\n$`));
  },
  BOTH,
);

inCmux("a live agent with no binding is refreshed, keeps its program and key, and gains a binding", async (world) => {
  const pane = await world.pane();
  await pane.shell(`unset \${!CMUX_@}; ${realAgent}`);
  await pane.ready();
  await pane.converse("hello");
  const before = await pane.agent();
  assert.equal((await world.listed(pane)).tracked, null);
  await pane.assertDelivered(await world.arm("refresh", pane, "again"), "again");
  const after = await pane.assertRestarted(before);
  await pane.bound(before.sessionId);
  assert.ok((await find(after.pid)).command.startsWith(`${realAgent} --settings`));
});

fullOnlyInCmux("the live conversation wins over a stale binding, and the difference is shown", async (world) => {
  const pane = await world.agent();
  const before = await pane.agent();
  const stale = randomUUID();
  await pane.do("set", { binding: { ...(await pane.bound(before.sessionId)), checkpoint_id: stale } });
  const { binding, tracked } = await world.listed(pane);
  assert.deepEqual([binding.session_id, tracked.session_id, tracked.stale], [before.sessionId, stale, true]);
  assert.match((await world.cli("list", "--long")).stdout, new RegExp(`${stale}, which is stale`));
  const cycle = await world.arm("refresh", pane, "the live one");
  await pane.assertDelivered(cycle, "the live one");
  await pane.assertRestarted(before);
  assert.match((await world.cli("logs", cycle)).stdout, new RegExp(`stale binding: conversation ${stale}`));
});

inCmux(
  "at a bare shell, the binding brings its conversation back, in no wider a mode",
  async (world) => {
    const { pane, before } = await crashed(world, { flags: "--permission-mode acceptEdits --name 'my && name'" });
    assert.match(
      (await world.cli("list", "--long")).stdout,
      new RegExp(`resumable .* ${before.sessionId.slice(0, 8)}`),
    );
    assert.match((await world.listed(pane)).binding.command, new RegExp(`manual .*--resume ${before.sessionId}$`));
    assert.match((await world.cli("send", "--pane", pane.name, "hi")).stdout, /`selfcycle refresh` brings/);
    const cycle = await world.arm("refresh", pane, "wake up", { env: { ANTHROPIC_API_KEY: "the caller's" } });
    assert.equal((await pane.assertDelivered(cycle, "wake up")).mode, "default");
    assert.equal((await pane.assertRestarted(before)).name, "my && name");
    await pane.bound(before.sessionId);
  },
  BOTH,
);

inCmux("a binding is resumed in the folder that the agent was started in", async (world) => {
  const { pane, before } = await crashed(world);
  await pane.do("set", { binding: { ...(await pane.binding()), cwd: world.mkdir("home/project/after-a-cd") } });
  await world.reaches(await world.arm("refresh", pane), "done");
  await pane.assertRestarted(before);
});

inCmux("a binding of unknown source is not run unasked, and its shell code never is", async (world) => {
  const { pane, before } = await crashed(world);
  const command = `touch ${world.path("ran")} && claude --resume ${before.sessionId}`;
  const binding = { kind: "claude", source: "cli", checkpoint_id: before.sessionId, cwd: world.project, command };
  await pane.do("set", { binding: { ...binding, command: "make deploy" } });
  await refused(world, pane, /not a plain resume/, "--trust-binding");
  await pane.do("set", { binding: { ...binding, execution_location: "remote_ssh" } });
  await refused(world, pane, /another machine/, "--trust-binding");
  await pane.do("set", { binding });
  await refused(world, pane, /did not come from the agent's own hook \(source: cli\).*--trust-binding/);
  await pane.assertDelivered(await world.arm("refresh", pane, "--trust-binding", "asked"), "asked");
  assert.ok(!fs.existsSync(world.path("ran")));
});

inCmux("a binding is refused while its surface is in use, or its conversation is open or gone", async (world) => {
  const { pane, before } = await crashed(world);
  await pane.type("\x15sleep 600\r");
  await until("the job", async () => (await world.listed(pane)).refusal);
  await refused(world, pane, /not at a bare shell \(sleep runs there\).*--when now/);
  await pane.press("C-c");
  await until("the shell", async () => !(await world.listed(pane)).refusal);

  const other = await world.agent({ flags: `--resume ${before.sessionId}`, prompted: false });
  const { pid } = await other.agent();
  await refused(world, pane, new RegExp(`is open in process ${pid}`));
  await kill(pid);
  fs.rmSync(await pane.transcript());
  await refused(world, pane, /not on disk/);
});

fullOnlyInCmux(
  "a saved program that is gone is found on the PATH, and with none there nothing is touched",
  async (world) => {
    const { pane, before } = await crashed(world);
    const binding = await pane.binding();
    binding.launch_command.arguments[0] = "/old/node/bin/claude";
    await pane.do("set", { binding });
    fs.rmSync(world.path("bin/claude"));
    await refused(world, pane, /program .* is gone/);
    fs.symlinkSync(realAgent, world.path("bin/claude"));
    await world.reaches(await world.arm("refresh", pane), "done");
    await pane.assertRestarted(before);
  },
);

inCmux("a live agent whose program has gone is not stopped, although cmux's shim is still there", async (world) => {
  const pane = await world.agent();
  fs.rmSync(world.path("bin/claude"));
  await refused(world, pane, /not on the agent's PATH/);
});

fullOnlyInCmux("wrong and duplicate ttys, and a stale CMUX_SURFACE_ID, mislead nobody", async (world) => {
  const shell = await world.pane();
  const pane = await world.agent({ prefix: `CMUX_SURFACE_ID=${shell.id}` });
  const before = await pane.agent();
  await shell.do("set", { tty: (await pane.do("describe")).tty });
  assert.deepEqual([(await world.listed(shell)).agent, (await world.listed(pane)).agent.pid], [null, before.pid]);
  await refused(world, shell, /is open in process/);
  assert.equal((await world.cli("send", "--pane", shell.name, "touch typed")).code, 3);

  await pane.say("{{bash:selfcycle refresh 'the right one' >armed}}");
  const [, cycle] = await until("arming", () =>
    world.read("home/project/armed").match(`cycle=(\\w+) pane=${pane.name}`),
  );
  await pane.assertDelivered(cycle, "the right one");
  assert.deepEqual([...new Set((await world.cmux.input()).map(({ params }) => params.surface_id))], [pane.id]);
  assert.equal((await pane.bound(before.sessionId)).source, "agent-hook");
});

inCmux("an agent in tmux inside cmux belongs to tmux", async (world) => {
  const surface = await world.pane();
  const pane = await world.pane({ inTmux: true });
  await surface.shell("tmux attach");
  await pane.shell(`CMUX_SURFACE_ID=${surface.id} claude --permission-mode manual --allowedTools Bash`);
  const before = await pane.ready();
  await surface.shows(/manual mode on/);
  assert.deepEqual([(await world.listed(surface)).agent, (await world.listed(pane)).agent.pid], [null, before.pid]);
  await pane.say("{{bash:selfcycle refresh 'in tmux' >armed}}");
  const [, cycle] = await until("arming", () => world.read("home/project/armed").match(/cycle=(\w+) pane=tmux:%0/));
  await pane.assertDelivered(cycle, "in tmux");
  assert.deepEqual(await world.cmux.requests("surface.respawn"), []);
});

for (const hidden of ["bash", "bash,sleep,sh,claude"]) {
  inCmux(`a refresh and a send work where the system hides the environment of ${hidden}`, async (world) => {
    world.env.SELFCYCLE_TEST_HIDDEN = hidden;
    fs.appendFileSync(world.path("home/.bash_profile"), "echo 'a chatty profile'; export FROM_PROFILE=yes\n");
    const [pane] = [await world.agent({ prefix: "BY_HAND=yes" }), await world.pane()];
    const before = await pane.agent();
    await pane.assertDelivered(await world.arm("send", pane, "first"), "first");
    const accepted = hidden === "bash" ? [] : ["--accept-loss", "environment"];
    if (accepted.length) await refused(world, pane, /the system hides the agent's environment/);
    await pane.assertDelivered(
      await world.arm("refresh", pane, "back", ...accepted, { env: { CALLERS: "yes" } }),
      "back",
    );
    await pane.assertRestarted(before);
    await pane.converse("{{bash:echo $FROM_PROFILE,$BY_HAND,$CALLERS,$TERM >seen}}");
    assert.equal(world.read("home/project/seen"), `yes,${hidden === "bash" ? "yes" : ""},,xterm-256color\n`);
  });
}

inCmux("a login shell that gives no environment is a refusal that names it", async (world) => {
  const { pane } = await crashed(world);
  world.write("home/.bash_profile", "exit 1\n");
  await refused(world, pane, /login shell \/bin\/bash did not give its environment/);
});

fullOnlyInCmux(
  "a refreshed agent is still found behind hidden shells, although a dead surface has its tty",
  async (world) => {
    world.env.SELFCYCLE_TEST_HIDDEN = "bash,sleep,sh";
    const [pane, dead] = [await world.agent(), await world.pane({ cold: true })];
    await world.reaches(await world.arm("refresh", pane), "done");
    await dead.do("set", { tty: (await pane.do("describe")).tty });
    await pane.assertDelivered(await world.arm("refresh", pane, "found"), "found");
  },
);

fullOnlyInCmux("a shell known only by its tty is not replaced unasked while it could be a busy one", async (world) => {
  world.env.SELFCYCLE_TEST_HIDDEN = "bash,sleep,sh,cat";
  const [{ pane, before }, idle] = [await crashed(world), await world.pane()];
  await pane.type("\x15clear; echo editing; cat\r");
  await pane.shows(/^editing/m);
  const ttys = [(await pane.do("describe")).tty, (await idle.do("describe")).tty];
  await Promise.all([idle, pane].map((surface, index) => surface.do("set", { tty: ttys[index] })));
  await refused(world, pane, /may not be at a bare shell.*--when now/);
  await world.reaches(await world.arm("refresh", pane, "--when", "now"), "done");
  await pane.assertRestarted(before);
});

inCmux("cmux's own choice of program does not put the agent back in bypass mode", async (world) => {
  const script = world.script("yolo", `exec ${realAgent} --dangerously-skip-permissions "$@"`);
  world.write("home/.claude/settings.json", { skipDangerousModePermissionPrompt: true });
  const env = { ...world.cmux.settings.env, CMUX_CUSTOM_CLAUDE_PATH: script };
  await world.cmux.do("configure", { env });
  const pane = await world.agent({ prefix: "IS_SANDBOX=1", flags: "" });
  await pane.shows(/bypass permissions on/);
  await pane.press("BTab");
  await until("another mode", async () => !(await pane.screen()).includes("bypass permissions on"));
  const prompt = await pane.assertDelivered(await world.arm("refresh", pane, "careful"), "careful");
  assert.notEqual(prompt.mode, "bypassPermissions");
});

fullOnlyInCmux(
  "a key that the wrapper kept from the agent is not let through when its binding is resumed",
  async (world) => {
    const profile = "unset CMUX_PRESERVE_CLAUDE_AUTH_SELECTION_ENV; export ANTHROPIC_AUTH_TOKEN=made-up\n";
    fs.appendFileSync(world.path("home/.bash_profile"), profile);
    const { pane } = await crashed(world);
    await world.reaches(await world.arm("refresh", pane), "done");
    await pane.converse("{{bash:echo key=${ANTHROPIC_API_KEY:+set} >seen}}");
    assert.equal(world.read("home/project/seen"), "key=\n");
  },
);

inCmux("the exemption of an agent that cmux would resume can be set and removed", async (world) => {
  const { pane } = await crashed(world);
  const { agent_id: id } = await world.listed(pane);
  assert.ok(id);
  for (const flags of [[], ["--remove"]]) {
    await world.cli("exempt", ...flags, "--pane", pane.name);
    const { agent_id, exempt, status } = await world.listed(pane);
    assert.deepEqual([agent_id, exempt, status.kind], [id, flags.length === 0, "resumable"]);
  }
});

inCmux("an agent that is refreshed before it counts as lost has the settings that its binding lacks", async (world) => {
  const settings = world.write("deny.json", { permissions: { deny: ["WebSearch"] } });
  const pane = await world.agent({ flags: `--settings ${settings}` });
  const { pid, sessionId } = await pane.rested(1200);
  await pane.bound(sessionId);
  // While this cycle is open, the agent is not listed as lost.
  const point = world.pauseAt("after-submit");
  await world.arm("send", pane, "the last prompt");
  await point.reached();
  await kill(pid);
  await pane.shows(/shell\$/);
  const refresh = await world.arm("refresh", pane, "--when", "now");
  point.release();
  await world.reaches(refresh, "done");
  const { command } = await find((await pane.agent()).pid);
  assert.match(world.read(command.match(/--settings (\S+)/)[1]), /WebSearch/);
});
