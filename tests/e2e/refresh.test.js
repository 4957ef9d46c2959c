import assert from "node:assert/strict";
import fs from "node:fs";

import { everywhere, fullOnly, onBoth, scenario } from "../rig/scenario.js";
import { go, UNTIL_GO } from "../rig/steering.js";
import { descendants, find, processes, until } from "../rig/system.js";
import { pipesPrompts } from "../rig/world.js";

everywhere.always("an agent typed into a shell comes back on its conversation, and gets its prompt", async (world) => {
  const pane = await world.agent();
  const before = await pane.agent();
  const { code, stdout } = await world.cli("refresh", "--pane", pane.name, "--wait", "carry on");
  assert.equal(code, 0);
  const [, cycle] = stdout.match(
    `^SELFCYCLE_ARMED mode=refresh cycle=(\\w+) pane=${pane.name}\nWaiting for .*\nproject: done: `,
  );
  await pane.assertDelivered(cycle, "carry on");
  await pane.assertRestarted(before);
  assert.equal(world.model.asked("carry on")[0].session, before.sessionId);
  await world.watchdogsExit();
  assert.deepEqual(fs.readdirSync(`${world.state}/cycles`), []);
});

onBoth("an agent that is the pane's own command never gets its launch prompt again", async (world) => {
  const pane = await world.pane({ command: "exec claude 'the first task' --verbose" });
  await until("the first reply", async () => (await pane.prompts("first task"))[0]?.answered);
  const lines = [];
  for (const text of ["one", "two", "three"]) {
    const before = await pane.status("idle");
    await pane.assertDelivered(await world.arm("refresh", pane, text), text);
    await pane.assertRestarted(before);
    // cmux's wrapper runs the program by its path, and adds its own settings once.
    lines.push((await pane.commandLine()).replace(/^\S*\/claude --settings \S+/, "claude"));
  }
  assert.equal((await pane.prompts()).length, 4);
  assert.deepEqual(lines, Array(3).fill(`claude --verbose --permission-mode auto --resume ${pane.lastSeen.sessionId}`));
});

everywhere("an agent refreshes itself from its own Bash tool, twice running", async (world) => {
  const pane = await world.agent();
  const before = await pane.agent();
  world.write("home/project/next", "{{bash:selfcycle refresh 'the third turn' >second}}");
  await pane.say("{{bash:selfcycle refresh --prompt-file next >first}}");
  const armedIn = (file) =>
    until(file, () => world.read(`home/project/${file}`).match(`cycle=(\\w+) pane=${pane.name}\n.*End your turn`)?.[1]);
  await world.reaches(await armedIn("first"), "done");
  await pane.assertDelivered(await armedIn("second"), "the third turn");
  await pane.assertRestarted(before);
  // Each turn ended by itself: no tool call was cut off.
  assert.doesNotMatch(fs.readFileSync(await pane.transcript(), "utf8"), /outcome is unknown/i);
  assert.equal((await pane.prompts("[selfcycle")).length, 2);
});

onBoth("a 100 KB prompt with newlines, quotes and Unicode arrives whole", async (world) => {
  const pane = await world.agent();
  const line = `- "double" 'single' \`back\` $(touch pwned) #{pane_id} %H \\n;\tnaïve e\u0301 日本語 👩‍👩‍👧 שלום\n\n`;
  let text = line.repeat(Math.floor(102_400 / Buffer.byteLength(line)));
  text += "x".repeat(102_400 - Buffer.byteLength(text));
  const cycle = await world.arm("refresh", pane, "--prompt-file", "-", { input: text });
  // cmux lets us look at the box ten times a second, and each paste has two line breaks at most.
  await world.reaches(cycle, "done", /./, 400);
  const isTyped = world.cmux || !pipesPrompts;
  await pane.assertDelivered(cycle, isTyped ? text.replaceAll("\t", "    ").normalize() : text);
  assert.ok(!fs.existsSync(`${world.project}/pwned`));
});

onBoth("a prompt that looks like a flag, a command or a subcommand stays text", async (world) => {
  const pane = await world.agent();
  for (const text of ["--help", "/clear", "!ls", "doctor"]) {
    await pane.assertDelivered(await world.arm("refresh", pane, "--", text), text);
  }
});

onBoth("with no prompt the agent comes back idle, and the model hears nothing", async (world) => {
  const pane = await world.agent();
  const before = await pane.agent();
  await world.reaches(await world.arm("refresh", pane), "done");
  assert.equal((await pane.assertRestarted(before)).status, "idle");
  assert.equal(world.model.requests.length, 1);
});

everywhere("an agent that was never prompted keeps its conversation id", async (world) => {
  const pane = await world.agent({ prompted: false });
  const before = await pane.agent();
  await world.reaches(await world.arm("refresh", pane), "done");
  await pane.assertDelivered(await world.arm("refresh", pane, "first words"), "first words");
  await pane.assertRestarted(before);
});

fullOnly("panes of every server are listed, and colliding ids are qualified", async (world) => {
  const first = await world.agent();
  const named = await world.agent({ server: ["-L", "work"] });
  const elsewhere = await world.agent({ server: ["-S", world.path("my;socket")] });
  const { panes } = await world.json("list");
  assert.deepEqual(panes.map((pane) => pane.id).sort(), ["tmux:default:%0", "tmux:my;socket:%0", "tmux:work:%0"]);

  const ambiguous = await world.cli("refresh", "--pane", "%0");
  assert.equal(ambiguous.code, 3);
  assert.match(ambiguous.stdout, /several servers.*tmux:work:%0/);

  const [one, two, three] = [await first.agent(), await named.agent(), await elsewhere.agent()];
  elsewhere.name = "tmux:my;socket:%0";
  await elsewhere.assertDelivered(await world.arm("refresh", elsewhere, "only you"), "only you");
  await elsewhere.assertRestarted(three);
  await first.assertUntouched(one);
  await named.assertUntouched(two);
});

onBoth("Ctrl-C, Ctrl-Z and /exit behave after a refresh", async (world) => {
  const pane = await world.agent();
  await pane.assertDelivered(await world.arm("refresh", pane, "back"), "back");
  const agent = await pane.ready();
  if (pane.format) assert.equal(await pane.format("pane_current_command"), "claude");

  await pane.say("{{bash:echo yes >~/began; sleep 600}}");
  await until("the tool", () => world.read("home/began"));
  await pane.press("C-c");
  await pane.shows(/Interrupted/);
  await pane.status("idle");

  await pane.press("C-z");
  await pane.shows(/suspended. Type `fg`/);
  assert.match((await find(agent.pid)).state, /^T/);
  await pane.shell("echo in-$((40 + 2))");
  await pane.shows(/in-42/);
  await pane.shell("fg");
  await until("the box", async () => (await pane.box()) === "");
  await pane.converse("still there?");
  await pane.assertUntouched(agent);

  await pane.say("/exit");
  await pane.shell("echo left-in-$PWD");
  await pane.shows(`left-in-${world.project}`);
  const left = descendants(await processes(), await pane.rootPid()).map(({ command }) => command);
  assert.doesNotMatch(left.join("\n"), /claude|selfcycle /);
});

scenario("the pane's remembered command, run again, sends nothing", async (world) => {
  const pane = await world.agent();
  const cycle = await world.arm("refresh", pane, "only once");
  await pane.assertDelivered(cycle, "only once");
  await pane.tmux("respawn-pane", "-k");
  await pane.shows(new RegExp(`nothing was started or sent[^]*--resume ${pane.lastSeen.sessionId}[^]*shell\\$`));
  await pane.assertDelivered(cycle, "only once");
});

onBoth("an API error ends as unanswered, and the prompt is not resent", async (world) => {
  const pane = await world.agent();
  const { code, stdout } = await world.cli("refresh", "--pane", pane.name, "--wait", "{{error:400}}");
  assert.equal(code, 1);
  assert.match(stdout, /unanswered: .*scripted failure/);
  assert.deepEqual(
    (await pane.prompts("error:400")).map((prompt) => prompt.answered),
    [false],
  );
  assert.match((await world.cli("logs")).stdout, /\| .*API Error/);
});

onBoth("a dry run shows the plan and changes nothing", async (world) => {
  const pane = await world.agent();
  const before = await pane.agent();
  const { code, stdout } = await world.cli("refresh", "--pane", pane.name, "--dry-run", "--check", "touch ran", "hi");
  assert.equal(code, 0);
  assert.match(
    stdout,
    new RegExp(`command +claude --allowedTools Bash --permission-mode manual --resume ${before.sessionId}`),
  );
  assert.doesNotMatch(stdout, /SELFCYCLE_ARMED/);
  assert.deepEqual(await world.json("status"), { cycles: [], sweeps: [] });
  assert.ok(!fs.existsSync(`${world.project}/ran`));
  await pane.assertUntouched(before);
});

onBoth("a check that passes runs in the agent's folder and environment, before the stop", async (world) => {
  const pane = await world.agent({ prefix: "FLAVOUR=quince" });
  const before = await pane.agent();
  const cycle = await world.arm("refresh", pane, "--check", `kill -0 ${before.pid} && echo $FLAVOUR >checked`, "go");
  await pane.assertDelivered(cycle, "go");
  await pane.assertRestarted(before);
  assert.equal(world.read("home/project/checked"), "quince\n");
});

onBoth("a check that fails stops nothing, and the agent gets the failure in place of its prompt", async (world) => {
  const pane = await world.agent();
  const before = await pane.agent();
  const check = "seq 5000; printf 'bro%s\\033[0m\\n' ken >&2; exit 7";
  const cycle = await world.arm("refresh", pane, "--check", check, "the real prompt");
  await world.reaches(cycle, "failed", /check.*exit status: 7.*the agent was told/);
  const [told, ...repeats] = await pane.prompts(cycle);
  assert.match(told.text, /not restarted, because the check .* failed[^]*\n4999\n5000\nbroken/);
  assert.deepEqual([repeats, world.model.asked("the real prompt")], [[], []]);
  await pane.assertUntouched(before);
});

onBoth("a check is run again if the agent worked while it ran", async (world) => {
  const pane = await world.agent();
  const cycle = await world.arm("refresh", pane, "--check", `echo run >>runs; ${UNTIL_GO}`, "next");
  await until("the check", () => world.read("home/project/runs"));
  await pane.converse("one more edit");
  go(world);
  await pane.assertDelivered(cycle, "next", { note: /person has spoken since/ });
  assert.equal(world.read("home/project/runs"), "run\nrun\n");
});
