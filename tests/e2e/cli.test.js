// The contract that people's scripts rely on.

import assert from "node:assert/strict";
import fs from "node:fs";

import { scenario } from "../rig/scenario.js";
import { until } from "../rig/system.js";
import { API_KEY } from "../rig/world.js";

scenario("list, status and logs tell of the agent and its cycles", async (world) => {
  const pane = await world.agent();
  const agent = await pane.agent();
  const [listed] = (await world.json("list")).panes;
  assert.deepEqual(listed.agent, {
    kind: "claude",
    pid: agent.pid,
    version: agent.version,
    state: "idle",
    context_tokens: 105,
    context_window: 400_000,
    limit_resets_at: null,
    last_said: "Understood.",
    paused: false,
    stopped_on: null,
    failed_servers: [],
    teammate: false,
  });
  const command = `claude --allowedTools Bash --permission-mode manual --resume ${agent.sessionId}`;
  assert.deepEqual(listed.binding, { session_id: agent.sessionId, cwd: world.project, command });
  assert.deepEqual([listed.id, listed.refusal], ["tmux:%0", null]);
  assert.match((await world.cli("list", "--long")).stdout, /^PANE .*\ntmux:%0 +project +s0:0.0 +idle/);

  const first = await world.json("send", "--pane", pane.name, "--wait", "one");
  assert.deepEqual([first.armed, first.mode, first.pane, first.state], [true, "send", "tmux:%0", "done"]);
  await pane.draft("x");
  const second = await world.arm("refresh", pane, "two");
  const following = world.cli("--json", "logs", second, "--follow");
  await world.reaches(second, "holding", /draft/);
  const { cycles } = await world.json("status");
  assert.deepEqual(
    cycles.map(({ id, mode, pane, state, watchdog_pid }) => [id, mode, pane, state, watchdog_pid > 0]),
    [
      [second, "refresh", "tmux:%0", "holding", true],
      [first.cycle, "send", "tmux:%0", "done", false],
    ],
  );

  await pane.press("BSpace");
  const followed = (await following).stdout
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));
  assert.deepEqual(followed, (await world.json("logs", second)).events);
  assert.match(followed.at(-1).seen, /prompt and reply in the transcript/);
  assert.deepEqual((await world.cycle(second)).proof, { prompt: `[selfcycle ${second}] two`, reply: "Understood." });

  const found = async (...filters) => (await world.json("logs", ...filters)).events.map(({ cycle }) => cycle);
  assert.deepEqual(await found("--pane", "%0", "--grep", "ARMED"), [first.cycle, second]);
  assert.deepEqual([await found("--pane", "%9"), await found("--level", "error")], [[], []]);
  assert.match((await world.json("screen", "--pane", "%0")).screen, /\] two/);
});

scenario("with no tmux server and no home of its own, every command still answers", async (world) => {
  const options = () => ({ env: { SELFCYCLE_HOME: "" } });
  assert.deepEqual(await world.json("list", options()), {
    panes: [],
    lost: [],
    parked: [],
    problems: [],
    lockout: null,
    hosts: [],
  });
  assert.deepEqual(await world.json("logs", options()), { events: [] });
  const report = await world.json("doctor", options());
  assert.ok(report.ok);
  assert.ok(report.checks.find(({ name }) => name === "journal").detail.startsWith(world.home));
});

scenario("the manual page and the completions name every command, and none that is internal", async (world) => {
  const commands = (await world.cli("--help")).stdout
    .match(/(?<=^ {2})[a-z]+(?= {2})/gm)
    .filter((name) => name !== "help");
  assert.ok(commands.includes("refresh"));
  const internal = ["watchdog", "launch", "sweeper", "dispatcher", "recover", "stop-hook"];
  const { stdout: manual } = await world.cli("manual");
  assert.deepEqual(
    [...commands, ...internal].filter((name) => manual.includes(`.TH selfcycle-${name} 1 `)),
    commands,
  );
  const { stdout } = await world.cli("--", "selfcycle", "", { env: { SELFCYCLE_COMPLETE: "fish" } });
  assert.deepEqual(stdout.match(/^[a-z][\w-]*/gm).toSorted(), commands.toSorted());
});

scenario("bad input exits 2, and names the cause", async (world) => {
  const cases = [
    [["send", "--pane", "%0"], /nothing to send/],
    [["refresh", "--pane", "%0", "--prompt-file", "missing.txt"], /missing.txt: No such file/],
    [["refresh", "--pane", "%0", "--prompt-file", world.write("empty", "\ufeff\r\n")], /is empty/],
    [
      ["refresh", "--pane", "%0", "--prompt-file", world.write("latin", Buffer.from("caf\xe9", "latin1"))],
      /save it as UTF-8/,
    ],
    [["refresh", "--when", "soon"], /possible values: safe, turn-end, now/],
    [["status", "nope"], /no cycle "nope"/],
    [["abort"], /--pane/],
    [["refresh", "--pane", "%0", { env: { SELFCYCLE_BOX_WAIT_SECS: "soon" } }], /SELFCYCLE_BOX_WAIT_SECS is "soon"/],
  ];
  for (const [args, cause] of cases) {
    const { code, stderr } = await world.cli(...args);
    assert.match(stderr, cause);
    assert.equal(code, 2);
  }
  assert.match((await world.json("refresh", "--when", "soon")).error, /invalid value 'soon'/);
  world.configure("[limits]\nhold_sec = 1");
  assert.match(
    (await world.json("refresh", "--pane", "%0")).error,
    /config.toml: .*line 2[^]*unknown field `hold_sec`/,
  );
  assert.equal((await world.cli("doctor")).code, 2);
});

scenario("a prompt file saved by Windows reads as a clean one", async (world) => {
  const pane = await world.agent();
  for (const encoding of ["utf8", "utf16le"]) {
    const file = world.write("prompt.txt", Buffer.from("\ufeffcafé\r\nsecond line\r\n", encoding));
    await pane.assertDelivered(await world.arm("send", pane, "--prompt-file", file), "café\nsecond line");
  }
});

scenario("secrets reach the agent, and nothing that we store or print", async (world) => {
  const secrets = { variable: "plum-tree-77", flag: "medlar-jam-88", prompt: "ghp_" + "a1".repeat(18), key: API_KEY };
  const pane = await world.agent({
    prefix: `DEPLOY_TOKEN=${secrets.variable}`,
    flags: `--permission-mode manual --allowedTools Bash --settings '{"env":{"SERVICE_KEY":"${secrets.flag}"}}'`,
    size: [60, 36],
  });
  await pane.draft(Object.values(secrets).join(" and "));
  const text = `{{bash:echo $DEPLOY_TOKEN $SERVICE_KEY >seen}} use ${secrets.prompt}`;
  const cycle = await world.arm("refresh", pane, text);
  await world.reaches(cycle, "holding", /draft/);
  const mode = (file) => fs.statSync(`${world.state}/${file}`).mode & 0o777;
  assert.deepEqual(
    [mode(`cycles/${cycle}`), mode(`cycles/${cycle}/plan.json`), mode("journal.db")],
    [0o700, 0o600, 0o600],
  );
  await world.cli("proceed", cycle);
  await pane.assertDelivered(cycle, text);
  assert.equal(
    await until("the tool call", () => world.read("home/project/seen")),
    `${secrets.variable} ${secrets.flag}\n`,
  );
  await world.reaches(await world.arm("refresh", pane, "--check", "env; exit 1"), "failed", /was told/);

  await until("the plans to go", () => fs.readdirSync(`${world.state}/cycles`).length === 0);
  const commands = [
    ["list"],
    ["status"],
    ["status", cycle],
    ["logs"],
    ["doctor"],
    ["refresh", "--pane", "%0", "--dry-run"],
  ];
  const outputs = await Promise.all(commands.map(async (args) => (await world.cli("--json", ...args)).stdout));
  const everything = [...world.stored(), ...outputs].join("").replace(/\\n|[\s|]/g, "");
  assert.match(everything, /\[redacted\]and\[redacted\]and\[redacted\]and\[redacted\]/);
  for (const secret of Object.values(secrets)) assert.ok(!everything.includes(secret), secret);
});
