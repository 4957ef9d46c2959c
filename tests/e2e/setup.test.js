import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";

import { fullOnly, scenario } from "../rig/scenario.js";
import { agentRuns, handed, setUp } from "../rig/steering.js";
import { run, until } from "../rig/system.js";
import { agentIsBefore, programs, realAgent } from "../rig/world.js";

const SKILLS = ["self-refresh", "self-compact", "self-message", "pause-and-resume", "other-agents"];
const SETTINGS = "home/.claude/settings.json";
const SCRIPTS = "home/.claude/skills/self-cycle";
const lastRequest = (world) => JSON.stringify(world.model.requests.at(-1).messages);

function snapshot(world) {
  const files = fs.readdirSync(world.path("home/.claude"), { recursive: true }).map((name) => `home/.claude/${name}`);
  const plain = files.filter((file) => fs.statSync(world.path(file)).isFile());
  return plain.map((file) => [file, fs.statSync(world.path(file)).mtimeMs]);
}

scenario("a running agent gets the skills and the hook, and needs no selfcycle on its PATH", async (world) => {
  fs.rmSync(world.path("bin/selfcycle"));
  const pane = await world.agent();
  await setUp(world);
  // An older agent loads a new plugin only at its start.
  if (agentIsBefore("2.1.358")) await world.reaches(await world.arm("refresh", pane), "done");
  await until("the skills", async () => {
    await pane.converse("which skills?");
    return SKILLS.every((name) => lastRequest(world).includes(`selfcycle:${name}`));
  });
  await agentRuns(world, pane, "selfcycle message hello");
  await until("the message", () => handed(world)[0] === "hello");

  for (const [name, words] of [
    ["self-refresh", /owes you results[^]*SELFCYCLE_ARMED/],
    ["pause-and-resume", /8\. Live state[^]*Do not plan anew/],
  ]) {
    await pane.ready();
    await pane.say(`/selfcycle:${name} now`);
    await until(`the text of ${name}`, () => words.test(lastRequest(world)));
  }
  const { code, stdout } = await run(realAgent, ["plugin", "validate", world.path("home/.claude/selfcycle")], {
    env: world.env,
  });
  assert.deepEqual([code, /warning/i.test(stdout)], [0, false], stdout);
});

scenario("the self-message skill finds its own script, and runs it with no question", async (world) => {
  await setUp(world);
  const pane = await world.agent({ flags: "--permission-mode manual" });
  world.model.rules = [
    [/`(\/\S+\/scripts\/self-message.sh) 'TEXT'`/, ([, file]) => `{{bash:${file} 'by the script'}}`],
  ];
  await pane.say("/selfcycle:self-message now");
  await until("the message", () => handed(world)[0] === "by the script");
});

scenario("a second setup changes nothing, and --remove leaves the user's settings as they were", async (world) => {
  const theirs = {
    cleanupPeriodDays: 90,
    env: { A: "b" },
    hooks: { Stop: [{ hooks: [{ type: "command", command: "true" }] }] },
  };
  fs.symlinkSync(world.write("dotfiles/settings.json", theirs), `${world.mkdir("home/.claude")}/settings.json`);
  await setUp(world);
  const { enabledPlugins, extraKnownMarketplaces, ...kept } = JSON.parse(world.read("dotfiles/settings.json"));
  assert.deepEqual(
    [kept, Object.keys({ ...enabledPlugins, ...extraKnownMarketplaces })],
    [theirs, ["selfcycle@selfcycle", "selfcycle"]],
  );
  const installed = snapshot(world);
  assert.deepEqual(await world.json("setup"), { changes: [], not_ours: [], advice: [] });
  assert.deepEqual(snapshot(world), installed);
  assert.match((await world.cli("doctor")).stdout, /plugin\W+installed\n/);

  assert.match((await world.cli("setup", "--remove")).stdout, /Removed/);
  assert.deepEqual(JSON.parse(world.read("dotfiles/settings.json")), theirs);
  for (const gone of ["home/.claude/selfcycle", SCRIPTS, "selfcycle/selfcycle.sh"])
    assert.ok(!fs.existsSync(world.path(gone)));
  assert.deepEqual((await world.json("setup", "--remove")).changes, []);
});

fullOnly("the forwarders work from where scripts look for them, and a file that is not ours stays", async (world) => {
  const theirs = world.write(`${SCRIPTS}/selfcycle.sh`, "#!/bin/sh\necho mine\n", 0o755);
  assert.deepEqual((await world.json("setup")).not_ours, [theirs]);
  const pane = await world.agent();
  const before = await pane.agent();
  const [message, cycle] = [world.path(`${SCRIPTS}/self-message.sh`), "$SELFCYCLE_HOME/selfcycle.sh"];
  const commands = [`${message} -two words`, `echo piped | ${message}`, `${cycle} refresh never`, `${cycle} abort`];
  const said = await agentRuns(
    world,
    pane,
    [...commands, `${cycle} status`, `${cycle} doctor`, `${cycle} refresh 'a "b"'`].join(" && "),
  );
  assert.match(said, /SELFCYCLE_ARMED[^]*aborted[^]*journal[^]*SELFCYCLE_ARMED[^]*exit 0/);
  await pane.assertDelivered(await world.nthCycle(2), 'a "b"');
  await pane.assertRestarted(before);
  assert.deepEqual(handed(world), ["-two words", "piped"]);
  await world.cli("setup", "--remove");
  assert.equal(world.read(theirs), "#!/bin/sh\necho mine\n");
});

scenario("it survives our program's moving, and setup then renews it", async (world) => {
  const old = path.join(world.mkdir("it's v1"), "selfcycle");
  fs.copyFileSync(path.join(programs, "selfcycle"), old);
  assert.equal((await run(old, ["setup"], { env: world.env })).code, 0);
  fs.rmSync(old);
  const pane = await world.agent();
  await agentRuns(world, pane, `${world.path(SCRIPTS)}/self-message.sh upgraded`);
  await until("the message", () => handed(world)[0] === "upgraded");
  assert.match((await world.cli("doctor")).stdout, /selfcycle setup` renews it/);
  assert.match((await world.cli("setup")).stdout, /wrote .*stop.sh[^]*plugin update/);
  assert.deepEqual((await world.json("setup")).changes, []);
});

scenario("broken settings or a missing agent are named, and the settings stay as they are", async (world) => {
  world.write(SETTINGS, "{ broken");
  const { code, stderr } = await world.cli("setup");
  assert.deepEqual(
    [code, /settings.json is not valid JSON/.test(stderr), world.read(SETTINGS)],
    [1, true, "{ broken"],
    stderr,
  );
  world.write(SETTINGS, "\ufeff{}\r\n");
  assert.equal((await world.cli("setup", { env: { PATH: "/usr/bin:/bin" } })).code, 0, "by the login shell's PATH");
  fs.rmSync(world.path("bin/claude"));
  assert.match((await world.cli("setup", "--remove")).stdout, /^SELFCYCLE_ABORT `claude` is not on PATH/);
});

scenario("a trailing comma in the settings is named by every command that would have to read them", async (world) => {
  await setUp(world);
  await world.agent();
  const sound = world.read(SETTINGS);
  world.write(SETTINGS, sound.replace(/\s*}\s*$/, ",\n}"));
  for (const command of [["list"], ["doctor"], ["sweep", "--outdated"], ["setup", "--remove"]]) {
    const { code, stdout, stderr } = await world.cli(...command);
    assert.deepEqual(
      [code, /settings.json is not valid JSON \(.* at line/.test((stdout + stderr).replace(/\s+/g, " "))],
      [1, true],
      stdout + stderr,
    );
  }
  world.write(SETTINGS, sound);
  assert.equal((await world.cli("doctor")).code, 0);
});

fullOnly("setup and its removal work where only the settings have come from another machine", async (world) => {
  await setUp(world);
  const here = world.read(SETTINGS);
  const arrive = (settings) => {
    world.remove("home/.claude");
    world.write(SETTINGS, settings);
  };
  for (const settings of [here.replaceAll(world.home, "/Users/someone"), here]) {
    arrive(settings);
    assert.match((await world.cli("setup", "--remove")).stdout, /Removed/);
    assert.deepEqual(JSON.parse(world.read(SETTINGS)), {});
    arrive(settings);
    await setUp(world);
    assert.deepEqual((await world.json("setup")).changes, []);
  }
  const pane = await world.agent();
  await agentRuns(world, pane, "selfcycle message works");
  await until("the message", () => handed(world)[0] === "works");

  await pane.ready();
  assert.match((await world.cli("setup", "--remove")).stdout, /Removed/);
  await pane.converse("and now?");
  const hookRuns = async () => (await pane.records()).filter(({ subtype }) => subtype === "stop_hook_summary");
  await until("the last run of the hook", async () => (await hookRuns()).length >= 4);
  assert.deepEqual((await hookRuns()).at(-1).hookErrors, []);
});
