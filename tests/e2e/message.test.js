import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";

import { lockJournal } from "../rig/journal.js";
import { fullOnly, isFull, needsLinux, onBoth, scenario } from "../rig/scenario.js";
import { agentRuns, assertResumed, CHECKPOINT, go, handed, pausesWith, setUp, UNTIL_GO } from "../rig/steering.js";
import { kill, until } from "../rig/system.js";
import { API_KEY } from "../rig/world.js";

const chains = async (world) => (await world.json("chain")).chains;
const hasEnded = (world) => world.logs(/has ended its chain/);
const stored = (world) => (fs.existsSync(`${world.state}/messages`) ? fs.readdirSync(`${world.state}/messages`) : []);

/** Each message "step N" makes the model leave "step N+1". */
function chainsOn(world, more = () => "") {
  world.model.rules.push([
    /^Stop hook[^]*\nstep (\d+)$/,
    ([, n]) => `{{bash:selfcycle message 'step ${+n + 1}'}}${more(+n)}`,
  ]);
}

async function agent(world, options) {
  await setUp(world);
  return world.agent(options);
}

onBoth("messages of up to 50 KB come back whole, once, in order, and leave no secret behind", async (world) => {
  const pane = await agent(world);
  const long = `"quoted" é ${API_KEY}\n`.padEnd(51_198, "0123456789") + ".";
  assert.equal(Buffer.byteLength(long), 51_200);
  const files = [world.write("long", long), world.write("longer", `${long}.`)];
  const commands = [...files.map((file) => `selfcycle message --prompt-file ${file}`), "selfcycle message -- -second"];
  const said = await agentRuns(world, pane, commands.join("; "));
  assert.match(said, /as 1 of at most 200.*\nSELFCYCLE_ABORT .*50 KB.*\n.*as 2 of at most 200/);
  await hasEnded(world);
  assert.deepEqual(handed(world), ["-second"]);
  // Claude Code takes 50,000 characters in one field.
  const [{ text, messages }, ...repeats] = world.model.asked('"quoted"');
  assert.deepEqual([text === `Stop hook feedback:\n${long.slice(0, 50_000)}`, repeats], [true, []]);
  assert.ok(JSON.stringify(messages).includes(`and goes on:\\n${long.slice(50_000)}`));
  await pane.converse("again");
  assert.deepEqual([handed(world).length, await chains(world), stored(world)], [1, [], []]);
  assert.ok(!world.stored().join().includes(API_KEY));
});

scenario("of two agents in one folder, each gets only its own, whichever stops first", async (world) => {
  const [first, second] = [await agent(world), await world.agent()];
  const sessions = [(await first.agent()).sessionId, (await second.agent()).sessionId];
  const holding = agentRuns(world, first, `selfcycle message 'for the first'; ${UNTIL_GO}`);
  await world.logs(/left itself message/);
  await second.converse("I stop first");
  await agentRuns(world, second, "selfcycle message 'for the second'");
  await hasEnded(world);
  assert.deepEqual(handed(world), ["for the second"]);

  const orphan = await world.cli("message", "for nobody", { env: { CLAUDE_CODE_SESSION_ID: sessions[0] } });
  assert.deepEqual([orphan.code, /^SELFCYCLE_ABORT .*no agent/.test(orphan.stdout)], [3, true]);
  go(world);
  await holding;
  await world.logs(/ended its chain[^]*ended its chain/);
  assert.deepEqual(
    sessions.map((session) => handed(world, session)),
    [["for the first"], ["for the second"]],
  );
});

/** The default, or else a limit that is still beyond the eight in a row that Claude Code allows by itself. */
const LIMIT = isFull ? 200 : 12;

scenario(
  `a chain runs to ${LIMIT}, tells the agent and the person of the limit, and keeps the next message`,
  async (world) => {
    if (!isFull) world.configure(`[messages]\nmax_depth = ${LIMIT}`);
    const pane = await agent(world);
    chainsOn(world);
    await agentRuns(world, pane, "selfcycle message 'step 1'");
    await until("the limit", () => /which is the limit/.test(world.log), { seconds: 600, everyMs: 500 });
    await pane.shows(`${LIMIT} messages from itself in a row`);
    await pane.ready();
    assert.deepEqual(
      handed(world),
      Array.from({ length: LIMIT }, (_, index) => `step ${index + 1}`),
    );
    assert.match(
      JSON.stringify(world.model.requests.at(-1).messages.slice(-3)),
      new RegExp(`reached the limit of ${LIMIT}`),
    );

    world.model.rules = [];
    await pane.converse("I am back");
    await hasEnded(world);
    assert.deepEqual(handed(world).slice(LIMIT - 1), [`step ${LIMIT}`, `step ${LIMIT + 1}`]);
  },
);

fullOnly("SELF_MSG_MAX_DEPTH sets the limit, and a normal stop resets the count", async (world) => {
  const pane = await agent(world, { prefix: "SELF_MSG_MAX_DEPTH=2" });
  for (const round of [1, 2]) {
    const said = await agentRuns(world, pane, "selfcycle message a; selfcycle message b");
    assert.match(said, /as 1 of at most 2[^]*as 2 of at most 2/);
    await world.logs(new RegExp(`([^]*?ended its chain){${round}}`));
  }
  const said = await agentRuns(world, pane, "for n in 1 2 3 4 5 6; do selfcycle message $n; done");
  assert.match(said, /reached the limit of 2[^]*SELFCYCLE_ABORT .*5 are waiting already.*\nexit 3/);
  await world.logs(/which is the limit/);
  assert.deepEqual([handed(world).join(""), (await chains(world))[0].waiting], ["abab12", 3]);
});

scenario("with no hook that would run, message says so and stores nothing", async (world) => {
  const pane = await world.agent();
  assert.match(await agentRuns(world, pane, "selfcycle message lost"), /^SELFCYCLE_ABORT .*selfcycle setup.*\nexit 3/);
  await setUp(world);
  const narrow = await world.agent({ flags: "--permission-mode manual --allowedTools Bash --setting-sources project" });
  assert.match(await agentRuns(world, narrow, "selfcycle message lost"), /not installed for this agent/);
  world.write("home/project/.claude/settings.local.json", { disableAllHooks: true });
  assert.match(await agentRuns(world, pane, "selfcycle message lost"), /disableAllHooks/);
  assert.deepEqual([await chains(world), stored(world)], [[], []]);
});

scenario("a person can stop a chain, and a later one starts afresh", async (world) => {
  const pane = await agent(world);
  chainsOn(world, (step) => (step === 3 ? "{{hold:third}}" : ""));
  await agentRuns(world, pane, "selfcycle message 'step 1'");
  await until("the third", () => handed(world).length === 3);
  assert.match((await world.cli("chain")).stdout, /project +tmux:%0 +3 of at most 200 in a row[^]*handed +step 3/);
  await world.cli("chain", "--stop", "--pane", pane.name);
  world.model.release("third");
  await hasEnded(world);
  assert.match(JSON.stringify(world.model.requests.at(-1).messages), /a person has stopped this chain/);
  assert.match(await agentRuns(world, pane, "selfcycle message anew"), /as 1 of/);
  await until("that message", () => handed(world).length === 4);
});

scenario("a message goes before a refresh that waits for the same turn's end, and both arrive once", async (world) => {
  const pane = await agent(world);
  const before = await pane.agent();
  const said = await agentRuns(world, pane, "selfcycle refresh second; selfcycle message first");
  await pane.assertDelivered(said.match(/cycle=(\w+)/)[1], "second");
  await pane.assertRestarted(before);
  assert.deepEqual(handed(world), ["first"]);
  assert.ok(world.model.asked(":\nfirst")[0].at < world.model.asked("] second")[0].at);
});

scenario("a pause goes before a message, which is kept for after the resume", async (world) => {
  const pane = await agent(world);
  pausesWith(world);
  world.model.rules.push([/^$/, "{{hold:turn}}"]);
  await agentRuns(world, pane, "selfcycle message kept");
  await until("the turn's last request", () => world.model.requests.at(-1).text === "");
  const cycle = await world.arm("pause", pane);
  await world.reaches(cycle, "running", /queued behind/);
  world.model.release("turn");
  await world.reaches(cycle, "done", /with a checkpoint/);
  await pane.ready();
  world.model.rules = [[/pause again/, `{{say:${CHECKPOINT}}}`]];
  await pane.converse("pause again");
  await pane.converse("how far did you get?");
  assert.deepEqual(handed(world), []);
  await assertResumed(world, pane, await world.arm("resume", pane));
  await hasEnded(world);
  assert.deepEqual(handed(world), ["kept"]);
});

scenario("a hook that is killed after its write loses no message", async (world) => {
  const pane = await agent(world);
  const point = world.pauseAt("hook-decided");
  await agentRuns(world, pane, "selfcycle message precious");
  await kill(await point.reached());
  point.release();
  await pane.ready();
  assert.deepEqual(handed(world), []);
  // A turn that outlasts the lag of the transcript, from which the hook learns that a person spoke.
  await pane.converse("{{slow:2}}");
  await hasEnded(world);
  assert.match(world.model.asked("precious")[0].text, /The person has spoken since/);
  assert.deepEqual(handed(world), ["precious"]);
});

scenario("the hook finds a message that was left under another SELFCYCLE_HOME", async (world) => {
  const pane = await agent(world);
  await agentRuns(world, pane, `SELFCYCLE_HOME=${world.mkdir("other")} selfcycle message elsewhere`);
  await until("the message", () => handed(world)[0] === "elsewhere");
});

scenario("with no message waiting, the hook takes its event and does not start our program", async (world) => {
  const pane = await agent(world);
  await agentRuns(world, pane, "selfcycle message once");
  await hasEnded(world);
  await pane.ready();
  // An earlier release left this folder behind, empty.
  world.mkdir("home/.local/state/selfcycle/chains");
  await pane.converse("a turn after the upgrade");
  await pane.ready();
  world.script("selfcycle", `touch ${world.path("started")}`);
  world.model.reply = "More than a pipe holds. ".repeat(12_000);
  await pane.converse("a long answer");
  const summaries = async () => (await pane.records()).filter(({ subtype }) => subtype === "stop_hook_summary");
  await pane.ready();
  assert.deepEqual((await summaries()).at(-1).hookErrors, []);
  assert.equal(world.exists("started"), false);
});

scenario("on any fault of ours the hook logs, exits 0 and lets the agent stop", async (world) => {
  for (const input of ["", "{", '{"session_id":"../../x"}', Buffer.from([255, 0])]) {
    assert.deepEqual(await world.cli("stop-hook", { input }), { code: 0, stdout: "", stderr: "" });
  }
  assert.equal(world.log.match(/the Stop hook failed/g).length, 4);

  const pane = await agent(world);
  const config = "echo '[broken' >$SELFCYCLE_HOME/config.toml";
  await agentRuns(world, pane, `selfcycle message 'in spite of the config'; ${config}`);
  await hasEnded(world);
  world.configure("");
  await agentRuns(world, pane, `selfcycle message never; cd ${world.state}; rm -f journal.db-*; echo junk >journal.db`);
  await world.logs(/the Stop hook failed.*journal/);
  world.script("selfcycle", "kill -9 $$");
  world.mkdir("home/.local/state/selfcycle/chains");
  await pane.ready();
  await pane.converse("still here");
  await world.logs(/the Stop hook could not run/);
  assert.deepEqual(handed(world), ["in spite of the config"]);
  assert.doesNotMatch((await pane.screen()).split("still here")[1], /Stop hook reported/);
});

scenario(
  "a message is refused where managed settings keep our hook from running",
  async (world) => {
    // Only this pane sees the policy.
    const policy = path.dirname(
      path.dirname(world.write("etc/claude-code/managed-settings.json", { allowManagedHooksOnly: true })),
    );
    // An overlay cannot be laid on an /etc that has a mount of its own, as the sandbox's has.
    const real = world.mkdir("real-etc");
    const withPolicy = `mount --rbind /etc ${real}; ln -s ${real}/* ${policy}; mount --bind ${policy} /etc && exec bash`;
    const pane = await agent(world, { command: `exec unshare --map-root-user --mount sh -c '${withPolicy}'` });
    assert.match(await agentRuns(world, pane, "selfcycle message never"), /^SELFCYCLE_ABORT .*allowManagedHooksOnly/);
    assert.deepEqual(stored(world), []);

    // The refusal is right only if the agent does skip hooks.
    const hooks = { Stop: [{ hooks: [{ type: "command", command: "touch ~/hook-ran" }] }] };
    await pane.ready();
    await pane.say("/exit");
    await pane.shell(`claude --settings ${world.write("hooks.json", { hooks })}`);
    await pane.ready();
    await pane.converse("one more turn");
    assert.ok(!world.exists("home/hook-ran"));
  },
  { skip: needsLinux("a private /etc") },
);

scenario("a message is named as dropped when its conversation is cleared, or the journal is damaged", async (world) => {
  const pane = await agent(world);
  const leaveAndInterrupt = async (text) => {
    const earlier = stored(world).length;
    await pane.ready();
    await pane.say(`{{bash:selfcycle message ${text}; sleep 600}}`);
    await until("the message", () => stored(world).length > earlier);
    await pane.press("Escape");
    await pane.ready();
    return stored(world)[0];
  };
  const first = await leaveAndInterrupt("first");
  await pane.say("/clear");
  await world.logs(new RegExp(`does not get message ${first}, which is dropped.*\\n +\\| first`));
  await until("its file to go", () => stored(world).length === 0);

  const second = await leaveAndInterrupt("second");
  for (const file of ["journal.db-wal", "journal.db-shm"]) fs.rmSync(`${world.state}/${file}`, { force: true });
  world.write(`${world.state}/journal.db`, "junk");
  assert.match((await world.cli("doctor")).stdout, new RegExp(`were waiting, and are dropped: ${second}`));
  assert.deepEqual([stored(world), handed(world)], [[], []]);

  const huge = await world.cli("message", "--prompt-file", world.write("huge", "x".repeat(500_000)));
  assert.match(huge.stdout, /^SELFCYCLE_ABORT .*50 KB/);
});

fullOnly("a locked journal holds no agent up, and its message comes once the journal is free", async (world) => {
  const pane = await agent(world);
  const running = agentRuns(world, pane, `selfcycle message late; ${UNTIL_GO}`);
  await world.logs(/left itself message/);
  const unlock = await lockJournal(world);
  go(world);
  await running;
  await world.logs(/could not use the journal within 3 s/);
  await pane.ready();
  assert.deepEqual(handed(world), []);
  unlock();
  await hasEnded(world);
  assert.deepEqual(handed(world), ["late"]);
});

fullOnly("refresh --when turn-end restarts an agent between two messages, and the chain goes on", async (world) => {
  const pane = await agent(world);
  const before = await pane.agent();
  chainsOn(world, (step) => ([2, 4].includes(step) ? `{{hold:step ${step}}}` : ""));
  await agentRuns(world, pane, "selfcycle message 'step 1'");
  await until("the second", () => handed(world).length === 2);
  const cycle = await world.arm("refresh", pane, "--when", "turn-end");
  world.model.release("step 2");
  await world.reaches(cycle, "done");
  await pane.assertRestarted(before);
  await until("the fourth", () => handed(world).length === 4);
  assert.deepEqual(handed(world), ["step 1", "step 2", "step 3", "step 4"]);
  assert.ok((await chains(world))[0].depth >= 4);
});
