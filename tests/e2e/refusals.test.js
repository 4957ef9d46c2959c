// Refused with a reason, and nothing touched.

import assert from "node:assert/strict";
import fs from "node:fs";

import { fullOnly, inTurn, needsLinux, scenario } from "../rig/scenario.js";
import { signal, until } from "../rig/system.js";
import { agentIsBefore } from "../rig/world.js";

async function refused(world, reason, ...args) {
  const before = await world.json("status");
  const { code, stdout } = await world.cli(...args);
  assert.match(stdout, /^SELFCYCLE_ABORT .*\n$/);
  assert.match(stdout, reason);
  assert.equal(code, 3);
  assert.equal((await world.json("status")).cycles.length, before.cycles.length);
}

const refresh = (pane) => ["refresh", "--pane", pane.name, "hi"];

scenario("no agent, and no such pane", async (world) => {
  const pane = await world.pane();
  await refused(world, /no agent is running in pane tmux:%0/, ...refresh(pane));
  await refused(world, /no agent/, "send", "--pane", pane.name, "echo oops");
  await refused(world, /no pane tmux:%9/, "refresh", "--pane", "tmux:%9");
  const [listed] = (await world.json("list")).panes;
  assert.deepEqual([listed.agent, listed.binding, listed.outdated], [null, null, []]);
  assert.match(listed.refusal, /no agent/);
});

/** These leave the agent as it was, so one agent serves them all. */
const OF_A_HEALTHY_AGENT = {
  async "a variable alone does not pick the pane"(world, pane) {
    const env = {
      TMUX_PANE: pane.id,
      TMUX: `${await pane.format("socket_path")},1,0`,
      CLAUDE_PID: `${pane.lastSeen.pid}`,
    };
    await refused(world, /--pane/, "refresh", "hi", { env });
    assert.equal((await world.cli("refresh", "hi")).code, 2);
  },
  async "an unresponsive multiplexer"(world, pane) {
    const before = await pane.agent();
    signal(pane.serverPid, "SIGSTOP");
    await refused(world, /unresponsive.*4 tries/, ...refresh(pane));
    signal(pane.serverPid, "SIGCONT");
    await pane.assertUntouched(before);
  },
  async "a prompt that is too large"(world, pane) {
    await refused(world, /too large.*100 KB/, "refresh", "--pane", pane.name, "x".repeat(102_401));
    await refused(world, /too large/, "send", "--pane", pane.name, "--prompt-file", "/dev/zero");
  },
  async "--wait where the caller would wait for itself"(world, pane) {
    await pane.converse("{{bash:selfcycle refresh --wait hi >answer; echo $? >>answer}}");
    assert.match(world.read("home/project/answer"), /^SELFCYCLE_ABORT --wait would wait for itself.*\n3\n$/);
  },
  async "a second refresh on a pane, from a race or from another home"(world, pane) {
    await pane.draft("x");
    const results = await Promise.all(Array.from({ length: 8 }, () => world.cli(...refresh(pane))));
    assert.deepEqual(results.map(({ code }) => code).sort(), [0, 3, 3, 3, 3, 3, 3, 3]);
    await refused(world, /already armed .* `selfcycle abort \w+`/, ...refresh(pane), "--dry-run");
    await refused(world, /another SELFCYCLE_HOME/, ...refresh(pane), { env: { SELFCYCLE_HOME: world.path("other") } });
  },
};

fullOnly("commands that are refused though the agent is healthy", async (world) => {
  const pane = await world.agent();
  await inTurn(Object.keys(OF_A_HEALTHY_AGENT), (name) => OF_A_HEALTHY_AGENT[name](world, pane));
});

scenario("no binding", async (world) => {
  const pane = await world.pane({ cwd: world.mkdir("untrusted") });
  await pane.shell("claude");
  await pane.shows(/trust this folder/i);
  await refused(world, /no binding/, ...refresh(pane));
  await pane.shows(/❯ No, exit/);
});

scenario("a background agent, whether it is shown in a pane or calls us itself", async (world) => {
  const pane = await world.pane();
  await pane.shell(
    "claude --bg --permission-mode manual --allowedTools=Bash '{{bash:selfcycle refresh hi >~/answer}}'",
  );
  const [attach] = await pane.shows(/claude attach \w+/);
  assert.match(await until("its own attempt", () => world.read("home/answer")), /^SELFCYCLE_ABORT .*background agent/);
  await pane.shell(attach);
  await until("the viewer", async () => (await pane.box()) !== undefined);
  await refused(world, /background agent/, ...refresh(pane));
});

scenario("a program that is missing or does not start, and a folder or file that is gone", async (world) => {
  const settings = world.write("extra.json", {});
  const pane = await world.agent({ cwd: world.mkdir("home/project/sub"), flags: `--settings ${settings}` });
  const before = await pane.agent();
  fs.rmSync(settings);
  await refused(world, /--settings names .*extra.json/, ...refresh(pane));
  world.write(settings, {});
  world.script("claude", "echo 'half installed' >&2; exit 1");
  await refused(world, /does not start.*half installed/, ...refresh(pane));
  fs.rmSync(`${world.bin}/claude`);
  await refused(world, /not on the agent's PATH/, ...refresh(pane));
  fs.rmSync(before.cwd, { recursive: true });
  await refused(world, /folder .* no longer exists/, ...refresh(pane));
  await pane.assertUntouched(before);
});

scenario("a conversation that is not on disk", async (world) => {
  const pane = await world.agent({ prefix: "CLAUDE_CODE_SKIP_PROMPT_HISTORY=1", prompted: false });
  await pane.say("remember this");
  await pane.shows(/Understood/);
  await refused(world, /not on disk/, ...refresh(pane));
});

scenario("a conversation that begins unsaved during the hold is not stopped", async (world) => {
  const pane = await world.agent({ prefix: "CLAUDE_CODE_SKIP_PROMPT_HISTORY=1", prompted: false });
  const before = await pane.agent();
  await pane.draft("remember this");
  const { cycle, refusal } = await world.json("refresh", "--pane", pane.name);
  await pane.press("Enter");
  // An older agent does not say whether it has been prompted, and is refused at once.
  if (agentIsBefore("2.1.358")) assert.match(refusal, /not on disk/);
  else await world.reaches(cycle, "failed", /not on disk.*nothing was stopped/);
  await pane.assertUntouched(before);
});

scenario("a resumed conversation whose transcript was removed", async (world) => {
  const pane = await world.agent();
  await world.reaches(await world.arm("refresh", pane), "done");
  fs.rmSync(await pane.transcript());
  await refused(world, /not on disk/, ...refresh(pane));
});

scenario(
  "an agent in a sandbox of its own",
  async (world) => {
    const pane = await world.agent({ prefix: "setpriv --no-new-privs" });
    await refused(world, /sandbox of its own/, ...refresh(pane));
  },
  { skip: needsLinux("setpriv") },
);
