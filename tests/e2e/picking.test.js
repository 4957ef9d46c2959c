// Naming an agent as people think of it, and the list that shows the names.

import assert from "node:assert/strict";

import { agents } from "../rig/fleet.js";
import { crash, killServer } from "../rig/lost.js";
import { busy } from "../rig/queue.js";
import { fullOnly, inCmux, onBoth, scenario } from "../rig/scenario.js";
import { signal, until } from "../rig/system.js";
import { API_KEY } from "../rig/world.js";

const ASKS = { flags: "--permission-mode manual" };

async function picked(world, word, options = {}) {
  const reply = await world.json("send", "--dry-run", "-p", word, "hi", options);
  return reply.dry_run?.name ?? reply.kind;
}

scenario("an agent is picked by its name, folder, place or conversation, and never by a guess", async (world) => {
  world.exportAtLogin();
  const api = world.mkdir("home/project/api");
  const first = await world.agent({ name: "work", cwd: api });
  await world.cli("list");
  const second = await world.agent({ name: "play", cwd: api });
  const web = await world.agent({ name: "site", cwd: world.mkdir("home/project/my café") });
  const expected = {
    api: "api",
    "api-2": "api-2",
    "my café": "my café",
    "~/project/my café/": "my café",
    "play:0": "api-2",
    [(await first.agent()).sessionId.slice(0, 8)]: "api",
    [(await second.agent()).sessionId]: "api-2",
    "%2": "my café",
    [api]: "ambiguous_pane",
    ap: "no_such_pane",
    "": "no_such_pane",
  };
  for (const [word, name] of Object.entries(expected)) assert.equal(await picked(world, word), name, word);
  assert.equal(await picked(world, ".", { cwd: world.path("home/project/my café") }), "my café");
  const refused = await world.cli("refresh", "-p", "project/api");
  assert.equal(refused.code, 3);
  assert.match(refused.stdout, /fits 2 agents: api \(.*work:0.0, tmux:%0\), api-2 \(.*play:0.0, tmux:%1\)/);
  assert.match((await world.cli("sweep", "api-2")).stdout, /did you mean `selfcycle sweep -p api-2`/);
  assert.equal((await world.cli("sweep", "-p", "api", "-p", "typo")).code, 3);
  assert.deepEqual((await world.json("status")).cycles, []);

  const before = await second.agent();
  const { cycle } = await world.json("refresh", "-p", "api-2", "carry on");
  await second.assertDelivered(cycle, "carry on");
  await second.assertRestarted(before);
  const lines = (await world.cli("logs", "-p", "api-2")).stdout.match(/^\d.*/gm);
  const inFile = world.log.split("\n").filter((line) => line.includes(`[${cycle}]`));
  assert.ok(lines.length > 3 && inFile.length > 3);
  for (const line of [...lines, ...inFile]) assert.match(line, / api-2 /);

  const quitter = await world.agent({ cwd: world.mkdir("home/project/docs") });
  await world.cli("list");
  const stayer = await world.agent({ cwd: world.path("home/project/docs") });
  await world.cli("list");
  await quitter.say("/exit");
  await quitter.shows(/shell\$\n$/);
  assert.deepEqual([await picked(world, "docs"), await picked(world, "docs-2")], ["no_agent", "docs-2"]);

  await crash(world, web);
  assert.equal((await world.json("refresh", "-p", "my café", "--wait")).state, "done");
  await killServer(world, [first, second, web, stayer]);
  assert.equal((await world.json("status", "-p", "api-2")).cycles[0].id, cycle);
  assert.match((await world.cli("send", "-p", "api", "hi")).stdout, /api is in no pane.*selfcycle restore/);
  const { panes } = await world.json("restore", "-p", "api-2", "--wait");
  assert.deepEqual(
    panes.map(({ name, state }) => [name, state]),
    [["api-2", "done"]],
  );
  await world.opened(panes[0].pane);
});

inCmux("an agent in cmux is picked by its name, and by the start of its surface's id", async (world) => {
  const pane = await world.agent();
  assert.equal(await picked(world, "project"), "project");
  assert.equal(await picked(world, pane.name.slice(5, 13).toLowerCase()), "project");
  assert.equal(await picked(world, (await pane.agent()).sessionId.slice(0, 8)), "project");
});

fullOnly("an abort by name works while the agent's multiplexer does not answer", async (world) => {
  const pane = await world.agent();
  await pane.draft("x");
  const id = await world.arm("send", pane, "never");
  await world.reaches(id, "holding", /draft/);
  signal(pane.serverPid, "SIGSTOP");
  const { stdout } = await world.cli("abort", "-p", "project");
  signal(pane.serverPid, "SIGCONT");
  assert.match(stdout, new RegExp(`^project: ${id}: aborted`));
});

onBoth("list says what an agent asks, in 80 columns and with no secret", async (world) => {
  const pane = await world.agent(ASKS);
  const question = { question: "Which database?", header: "Store", multiSelect: false };
  const options = ["Postgres", "SQLite"].map((label) => ({ label, description: label }));
  world.model.calls = {
    write: ["Write", { file_path: `${world.project}/notes.md`, content: "Is this a question?\n" }],
    choose: ["AskUserQuestion", { questions: [{ ...question, options }] }],
    secret: ["Bash", { command: `touch ${API_KEY} ${"long ".repeat(30)}`, description: "Shall I?" }],
  };
  const expected = {
    write: /^Do you want to create notes.md\?$/,
    choose: /^Which database\?$/,
    secret: /^Bash command: touch \[redacted\] long long/,
  };
  for (const [call, asks] of Object.entries(expected)) {
    await pane.say(`{{call:${call}}}`);
    await pane.status("waiting");
    await pane.shows(/❯ 1\./);
    assert.match((await world.listed(pane)).asks, asks);
    const { stdout } = await world.cli("list");
    assert.match(stdout, /^AGENT +STATUS +FOR +CONTEXT +NOTE\nproject +needs you +\d+s +1k +\w+ \w+/);
    assert.ok(stdout.split("\n").every((line) => line.length <= 80));
    await pane.answer("1.", "Escape");
    await pane.ready();
  }
});

scenario("next goes to the agent that has waited longest, and a dialog at the start counts", async (world) => {
  const [newer, older, working] = await agents(world, 3, ASKS);
  assert.equal((await world.cli("next")).stdout, "No agent needs you.\n");
  await busy(working, "turn");
  for (const pane of [older, newer]) {
    await pane.say("{{bash:touch made}}");
    await pane.shows(/Do you want to proceed/);
    await pane.status("waiting");
    await pane.tmux("split-window", "-h", "-l", "10", "sleep 600");
  }
  assert.equal((await world.cli("list", "--summary")).stdout, "2 need you, 1 working\n");
  assert.deepEqual((await world.cli("list")).stdout.match(/^\S+/gm), ["AGENT", "a1", "a0", "a2"]);
  assert.equal((await world.cli("next")).stdout, "a1, in a1:0.0: Bash command: touch made\n");
  assert.deepEqual([await older.format("pane_active"), await newer.format("pane_active")], ["1", "0"]);

  const untrusted = await world.pane({ cwd: world.mkdir("elsewhere") });
  await untrusted.shell("claude");
  await untrusted.shows(/I trust this folder/);
  const { status, asks } = await world.listed(untrusted);
  assert.deepEqual([status.kind, /trust|elsewhere/i.test(asks)], ["needs_you", true]);
});

scenario("Tab completes commands, flags and agents in bash, zsh and fish", async (world) => {
  await world.agent({ cwd: world.mkdir("home/project/storefront") });
  const script = async (shell, file) => world.write(file, (await world.cli("completions", shell)).stdout);
  await script("zsh", "home/.zfunc/_selfcycle");
  await script("fish", "home/.config/fish/completions/selfcycle.fish");
  world.write("home/.bashrc", `PS1='shell$ '; . ${await script("bash", "home/completions.bash")}`);
  world.write("home/.zshrc", "PS1='shell$ '; fpath+=(~/.zfunc); autoload compinit; compinit -u");
  world.write("home/.config/fish/config.fish", "function fish_prompt; echo 'shell$ '; end");
  for (const shell of ["bash", "zsh", "fish"]) {
    const pane = await world.pane({ command: `exec ${shell}` });
    await pane.shows(/shell\$/);
    const steps = { "selfcycle refr": "refresh", "--pa": "--pane", sto: "storefront" };
    for (const [typed, whole] of Object.entries(steps)) {
      await pane.type(typed);
      await pane.press("Tab");
      await until(`${shell} to complete ${whole}`, async () => (await pane.screen()).includes(whole));
    }
    await pane.shows(/selfcycle refresh --pane storefront/);
  }
});
