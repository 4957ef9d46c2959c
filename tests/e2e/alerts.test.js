import assert from "node:assert/strict";

import { agents } from "../rig/fleet.js";
import { alerts, keepAlerts, NO_RETRIES, SUBSCRIBER, watch } from "../rig/night.js";
import { fullOnly, scenario } from "../rig/scenario.js";
import { agentRuns, setUp } from "../rig/steering.js";
import { kill, until } from "../rig/system.js";
import { API_KEY } from "../rig/world.js";

const ASKS = { flags: "--permission-mode manual" };

async function ask(pane, command) {
  await pane.say(`{{bash:${command}}}`);
  await pane.status("waiting");
}

const alerted = (world, count) => until(`alert number ${count}`, () => alerts(world)[count - 1]);
const eventsOf = async (world) => (await world.json("report")).agents[0].events;

scenario("each wait alerts once, also across a restart of watch, and is in the report", async (world) => {
  const pane = await world.agent({ flags: `${ASKS.flags} --name quince` });
  let service = await watch(world, keepAlerts(world, 3600));
  await ask(pane, "touch in-time");
  await until("watch to see it", async () => (await eventsOf(world)).length === 1);
  await pane.answer("Yes");
  await pane.ready();
  await kill(service.pid, "SIGTERM");

  service = await watch(world, keepAlerts(world));
  await ask(pane, `touch ${API_KEY}`);
  const { text, since, ...rest } = await alerted(world, 1);
  assert.match(text, /^project needs you: .*touch \S*redacted/);
  assert.ok(since <= Date.now() - 1000);
  const { agent_id } = await world.listed(pane);
  assert.deepEqual(rest, { kind: "question", name: "project", agent_id, pane: pane.name, folder: world.project });
  assert.match((await world.cli("report")).stdout, /^project needs you: [^]*needed you for \S+ so far, with an alert/);

  await kill(service.pid);
  await watch(world, keepAlerts(world));
  await pane.answer("Yes");
  await pane.ready();
  await kill((await pane.agent()).pid);
  await alerted(world, 2);
  assert.deepEqual(
    alerts(world).map(({ kind }) => kind),
    ["question", "lost"],
  );
  assert.deepEqual(
    (await eventsOf(world)).map(({ kind, alerted_at }) => [kind, alerted_at !== null]),
    [
      ["needs_you", false],
      ["needs_you", true],
      ["lost", true],
    ],
  );
  assert.equal((await world.json("report")).agents[0].turns, 3);
});

fullOnly(
  "a command that hangs or fails holds up no other alert, and is logged without its arguments",
  async (world) => {
    const [first, second] = await agents(world, 2, ASKS);
    world.script("alarm", `grep -q a0 && sleep 600; echo "cannot reach $1" >&2; exit 7`);
    await watch(world, '[alerts]\ncommand = ["alarm", "https://hooks.test/T0/plum-pudding"]\nafter_secs = 1');
    await ask(first, "touch one");
    await world.logs(/a0 needs you/);
    await ask(second, "touch two");
    await world.logs(/the alert was not sent: alarm ended with exit status: 7\. cannot reach/);
    assert.doesNotMatch(world.log, /was killed/);
    await until("the time limit", () => /alarm was still running after 60 s/.test(world.log), { seconds: 90 });
    assert.ok(!world.stored().some((text) => text.includes("plum-pudding")));
  },
);

fullOnly("an agent that stops at its chain's limit alerts", async (world) => {
  await setUp(world);
  const pane = await world.agent();
  await watch(world, `${keepAlerts(world)}[messages]\nmax_depth = 1`);
  await agentRuns(world, pane, "selfcycle message one; selfcycle message two");
  assert.equal((await alerted(world, 1)).kind, "chain_limit");
});

scenario("doctor sends a trial alert, and says why none would arrive", async (world) => {
  for (const [config, why] of [
    ["", /nothing would reach you/],
    ['[alerts]\ncommand = ["curl -d @- https://hooks.test/plum"]', /no program curl; .*item of its own/],
    ['[alerts]\ncommand = "curl https://hooks.test/plum"', /line 2: expected the program and its arguments/],
    ['command = ["curl", "https://hooks.test/plum"]', /line 1: unknown field `command`/],
    ['alerts = "curl https://hooks.test/plum"', /line 1: invalid type/],
  ]) {
    world.configure(config);
    const { code, stdout, stderr } = await world.cli("doctor", "--alert");
    assert.notEqual(code, 0);
    assert.match((stdout + stderr).replace(/\s+/g, " "), why);
    assert.doesNotMatch(stdout + stderr, /plum/);
  }
  world.configure(keepAlerts(world));
  assert.match((await world.cli("doctor", "--alert")).stdout, /^FAIL +watching/m);
  await watch(world, keepAlerts(world));
  assert.equal((await world.cli("doctor", "--alert")).code, 0);
  assert.equal(alerts(world)[0].kind, "trial");
});

scenario(
  "the rule retries a passing API error with a growing pause, and only then is a person alerted",
  async (world) => {
    const pane = await world.agent({ prefix: NO_RETRIES });
    await watch(world, `${keepAlerts(world)}[rules]\nauto_continue = true\nretry_secs = 1\nretry_limit = 2`);
    world.model.rules = [[/An API error stopped you/, "{{error:529}}"]];
    await pane.say("{{error:500}}");

    assert.equal((await alerted(world, 1)).kind, "api_error");
    const times = [world.model.asked("{{error:500}}")[0], ...world.model.asked("An API error stopped you")].map(
      ({ at }) => at,
    );
    assert.deepEqual([times.length, times[1] - times[0] > 1000, times[2] - times[1] > 2000], [3, true, true]);

    await pane.converse("it works again");
    await pane.say("{{error:400}}");
    await alerted(world, 2);
    assert.equal(world.model.asked("An API error stopped you").length, 2);
  },
);

fullOnly("a usage limit shows its time, and the rule continues an agent that would not, once", async (world) => {
  const pane = await world.agent({ prefix: SUBSCRIBER, flags: `--settings '{"autoContinueAtUsageLimit":false}'` });
  await watch(world, "[rules]\nauto_continue = true\nretry_secs = 1");
  await pane.say("{{limit:6}}");
  const { status, agent } = await until("the limit", async () => {
    const listed = await world.listed(pane);
    return listed.status.kind === "usage_limit" && listed;
  });
  assert.match(status.text, new RegExp(`^limit \\w+ ${new Date(agent.limit_resets_at).toTimeString().slice(0, 5)}$`));

  const { armed_at, rule } = await world.reaches(await world.nthCycle(), "done");
  assert.deepEqual([rule, armed_at > agent.limit_resets_at], ["auto_continue", true]);
  assert.equal(world.model.asked("Your usage limit has reset").length, 1);
});

fullOnly("the menu that a limit opens is a question that names the limit", async (world) => {
  const flags = `--name quince --settings '{"autoContinueAtUsageLimit":false}'`;
  const pane = await world.agent({ prefix: SUBSCRIBER, flags });
  await watch(world, keepAlerts(world));
  await pane.say("{{limit:600}}");
  assert.match((await alerted(world, 1)).text, /5-hour limit · resets .*What do you want to do/);
});

fullOnly("an agent that continues by itself after its limit is left to", async (world) => {
  const pane = await world.agent({ prefix: SUBSCRIBER });
  await watch(world, `${keepAlerts(world)}[rules]\nauto_continue = true\nretry_secs = 1`);
  world.model.rules = [[/^work$/, () => (world.model.asked("work").length === 1 ? "{{limit:5}}" : "")]];
  await pane.say("work");
  await pane.shows(/Continuing automatically/);
  await until("its own continuation", async () => (await pane.prompts("work"))[0]?.answered, { seconds: 170 });
  assert.deepEqual([(await world.json("status")).cycles, alerts(world)], [[], []]);
});

fullOnly("an agent's context window is what its /context shows", async (world) => {
  world.write("home/.claude/settings.json", { modelSettings: { "claude-opus-4-7": { autoCompactWindow: 800_000 } } });
  await world.pane();
  for (const [prefix, flags] of [
    ["", "--model opus"],
    ["", "--model haiku"],
    ["", "--model claude-opus-4-6"],
    ["", "--model claude-opus-4-7"],
    ["", "--model 'claude-sonnet-4-5[1m]'"],
    ["", "--model some-other-model"],
    ["", "--autocompact 500k"],
    ["", `--settings '{"autoCompactWindow":600000}'`],
    ["CLAUDE_CODE_AUTO_COMPACT_WINDOW=700000", "--autocompact 500k"],
    ["CLAUDE_CODE_DISABLE_1M_CONTEXT=1", "--model opus"],
    ["CLAUDE_CODE_MAX_CONTEXT_TOKENS=164000", "--model some-other-model"],
  ]) {
    const pane = await world.agent({ prefix, flags, size: [120, 60] });
    await pane.say("/context");
    const [, number, unit] = await pane.shows(/k\/(\d+)([km]) tokens/);
    const { context_window } = (await world.listed(pane)).agent;
    assert.equal(context_window, number * { k: 1000, m: 1_000_000 }[unit], `${prefix} ${flags}`);
    await pane.close();
  }
});
