// A refresh or a sweep that changes an agent's variables, model or flags.

import assert from "node:assert/strict";

import { agents, armSweep, processesOf, sweepSays } from "../rig/fleet.js";
import { killServer, restored } from "../rig/lost.js";
import { fullOnly, onBoth, scenario } from "../rig/scenario.js";
import { agentRuns } from "../rig/steering.js";
import { processes, until } from "../rig/system.js";
import { API_KEY, realAgent } from "../rig/world.js";

const NEW_KEY = "sk-ant-another-made-up-key-7f3a9c1e5b2d8046";

async function refresh(world, ...args) {
  const { code, stdout, stderr } = await world.cli("refresh", "-p", "project", "--wait", ...args);
  assert.equal(code, 0, stdout + stderr);
}

const variables = (world, pane, ...names) =>
  agentRuns(world, pane, `echo ${names.map((name) => `\${${name}-none}`).join(" ")}`);

scenario("one sweep rotates the key of five agents, and leaves neither key on our disk or in ps", async (world) => {
  const panes = await agents(world, 5);
  const env = { ANTHROPIC_API_KEY: NEW_KEY };
  const preview = await world.cli("sweep", "--env", "ANTHROPIC_API_KEY", "--dry-run", { env });
  assert.equal(preview.stdout.match(/replaces ANTHROPIC_API_KEY/g).length, 5);

  const earlier = world.model.requests.length;
  const seen = [preview.stdout];
  let result;
  world.cli("sweep", "--env", "ANTHROPIC_API_KEY", "--wait", "go on", { env }).then((ended) => (result = ended));
  await until("the sweep", async () => seen.push(...(await processes()).map(({ command }) => command)) && result);
  assert.equal(result.code, 0, result.stdout);
  await world.reaches(await world.arm("refresh", panes[0], "again"), "done");
  assert.deepEqual(
    world.model.requests.slice(earlier).map(({ key }) => key),
    Array(6).fill(NEW_KEY),
  );
  await world.watchdogsExit();
  for (const text of [...seen, ...world.stored(), result.stdout, result.stderr])
    for (const key of [API_KEY, NEW_KEY]) assert.ok(!text.includes(key.slice(-20)), text.slice(0, 300));
});

fullOnly("a sweep switches the model and the effort, and the person's defaults stay", async (world) => {
  world.write("home/.claude/settings.json", { model: "sonnet" });
  const panes = await agents(world, 2);
  await sweepSays(world, await armSweep(world, "sweep", "--model", "opus", "--effort", "low", "swept"), /^done/);
  await world.reaches(await world.arm("refresh", panes[0], "swept again"), "done");
  assert.deepEqual(
    world.model.asked("swept").map(({ model, effort }) => [/opus/.test(model), effort]),
    Array(3).fill([true, "low"]),
  );
  assert.deepEqual(JSON.parse(world.read("home/.claude/settings.json")), { model: "sonnet" });
});

onBoth("a misspelt flag leaves every agent up, as it was", async (world) => {
  const panes = await agents(world, 3);
  const before = await processesOf(panes);
  const sweep = await armSweep(world, "sweep", "--add-arg=--modle=opus", "go on");
  await sweepSays(world, sweep, /^failed: .*unknown option '--modle=opus'/);
  const after = await Promise.all(panes.map((pane) => pane.ready()));
  assert.deepEqual(
    after.map(({ sessionId }) => sessionId),
    before.map(({ sessionId }) => sessionId),
  );
  assert.equal(after.filter(({ pid }, index) => pid !== before[index].pid).length, 1);
  for (const pane of panes) assert.doesNotMatch(await pane.commandLine(), /modle/);
  const [prompt, ...repeats] = world.model.asked("go on");
  assert.deepEqual(repeats, []);
  assert.match(prompt.text, /so you are back as you were/);
});

fullOnly("a change outlasts a later refresh and a reboot, and its values stay out of the journal", async (world) => {
  const pane = await world.agent({ prefix: "OLD=1", flags: "--permission-mode manual --allowedTools Bash --verbose" });
  const change = ["--env", "TEAM", "--unset", "OLD", "--drop-arg=--verbose", "--add-arg=--name=renamed"];
  const env = { TEAM: "payments and refunds" };
  const { dry_run } = await world.json("refresh", "-p", "project", ...change, "--dry-run", { env });
  assert.deepEqual(dry_run.changes, ["drops --verbose", "adds '--name=renamed'", "unsets OLD", "sets TEAM"]);
  await refresh(world, ...change, { env });
  await refresh(world);
  world.exportAtLogin();
  await killServer(world, [pane]);
  const [back] = await restored(world);
  assert.match(await variables(world, back, "TEAM", "OLD"), /^payments and refunds none\n/);
  assert.match(await back.commandLine(), /--name[ =]renamed/);
  assert.doesNotMatch(await back.commandLine(), /--verbose/);
  for (const file of ["journal.db", "journal.db-wal", "selfcycle.log"])
    assert.ok(!world.read(`${world.state}/${file}`).includes('TEAM":"payments'));
});

scenario("--fresh-env takes a new login shell's variables in place of the old", async (world) => {
  const pane = await world.agent({ prefix: "OLD=1" });
  const exports = ["ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL", "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC"]
    .map((name) => `${name}=${world.env[name]}`)
    .join(" ");
  world.write("home/.bash_profile", `${world.read("home/.bash_profile")}export NEW=2 ${exports}\n`);
  await refresh(world, "--fresh-env");
  assert.match(await variables(world, pane, "OLD", "NEW", "TMUX_PANE"), /^none 2 %0\n/);
});

scenario("a wrapper that sets the old key again is a failure", async (world) => {
  world.script("claude", `export SERVICE_TOKEN=old; exec ${realAgent} "$@"`);
  await world.agent();
  const env = { SERVICE_TOKEN: "new" };
  const { code, stdout } = await world.cli("refresh", "-p", "project", "--wait", "--env", "SERVICE_TOKEN", { env });
  assert.match(stdout, /came back without the new value of SERVICE_TOKEN/);
  assert.equal(code, 1);
});

scenario("a person may widen an agent's permissions, and an agent may not", async (world) => {
  const pane = await world.agent();
  for (const command of ["refresh --add-arg=--permission-mode=auto", "sweep --env PATH", "refresh --fresh-env"])
    assert.match(await agentRuns(world, pane, `selfcycle ${command}`), /only a person can ask for it[^]*exit 3/);
  await refresh(world, "--add-arg=--permission-mode=acceptEdits", "go on");
  await pane.shows(/accept edits on/);
  const armed = await agentRuns(world, pane, "selfcycle refresh --model opus switched");
  await pane.assertDelivered(armed.match(/cycle=(\w+)/)[1], "switched");
});

scenario("a change that cannot be made is refused, with its cause", async (world) => {
  world.write("home/.claude/settings.json", { env: { REGION: "north" } });
  const pane = await world.agent({ prefix: "CLAUDE_CODE_EFFORT_LEVEL=high" });
  const before = await pane.agent();
  for (const [args, code, cause] of [
    [["--env", "A=secret"], 2, /^(?![^]*secret).*only a variable's name/],
    [["--env", "NO_SUCH"], 2, /export it first/],
    [["--effort", "huge"], 3, /use one of: low/],
    [["--add-arg", "hello"], 3, /taken for a prompt/],
    [["--unset", "REGION"], 3, /REGION is set in .*settings.json/],
    [["--effort", "low"], 3, /add --unset CLAUDE_CODE_EFFORT_LEVEL/],
    [["--drop-arg=--allowedTols"], 3, /no --allowedTols to drop/],
    [["--unset", "HOME"], 3, /would not find its conversation/],
  ])
    for (const command of ["refresh", "sweep"]) {
      const result = await world.cli(command, "-p", "project", ...args);
      assert.match(result.stderr + result.stdout, cause);
      assert.equal(result.code, code);
    }
  await pane.assertUntouched(before);
});

scenario("a restore does not go back to the token that a change has replaced", async (world) => {
  world.exportAtLogin({ SERVICE_TOKEN: "the-old-token" });
  const pane = await world.agent({ prefix: "SERVICE_TOKEN=the-old-token" });
  await refresh(world, "--env", "SERVICE_TOKEN", "--env", "DB_PW", {
    env: { SERVICE_TOKEN: "the-new-token", DB_PW: "swordfish" },
  });
  await killServer(world, [pane]);
  const { stdout } = await world.cli("restore", "--dry-run");
  assert.match(stdout, /SERVICE_TOKEN, which a login shell in its folder sets to another value/);
  assert.ok(!world.stored().some((text) => /swordfish|the-new-token/.test(text)));
});
