// `watch` and `supervise`, and the history that `watch` keeps.

import assert from "node:assert/strict";
import { once } from "node:events";
import fs from "node:fs";

import { sql } from "../rig/journal.js";
import { fullOnly, isFull, scenario } from "../rig/scenario.js";
import { find, killWithGuard, run, signal, until } from "../rig/system.js";

const DAY_MS = 24 * 3600 * 1000;
const started = (watch, times = 1) => watch.says(new RegExp(`(?:[^]*?watch has started as pid (\\d+)){${times}}`));
const supervise = (world, script, ...flags) => world.background("supervise", ...flags, "--", "sh", "-c", script);

for (const name of isFull ? ["SIGINT", "SIGTERM"] : ["SIGTERM"]) {
  fullOnly(`watch finishes the cycle of a dead watchdog, and ${name} ends it with 0`, async (world) => {
    const pane = await world.agent();
    await pane.draft("x");
    const [cycle, watch] = [await world.arm("refresh", pane, "healed"), world.background("watch")];
    await started(watch);
    await killWithGuard((await world.reaches(cycle, "holding", /draft/)).watchdog_pid);
    await pane.press("BSpace");
    await pane.assertDelivered(cycle, "healed");
    watch.kill(name);
    assert.equal(await watch.code, 0);
    assert.match(watch.output, new RegExp(`watchdog had died[^]*watch is ending on ${name}`));
  });
}

scenario(
  "watch outlasts a broken or unchanged config, and exits 255 for a changed one or when asked",
  async (world) => {
    let watch = world.background("watch");
    await started(watch);
    assert.match((await world.cli("watch")).stdout, /^SELFCYCLE_ABORT .*already running/);
    world.configure("# only a comment");
    world.configure("[limits]\nhold_secs = 0");
    await watch.says(/keeps its old settings[^]*line 2[^]*1 or more/);
    world.configure("[limits]\nhold_secs = 5");
    assert.equal(await watch.code, 255);
    assert.match(watch.output, /1 or more[^]*because its config changed/);

    await started((watch = world.background("watch")));
    assert.deepEqual(await world.json("relaunch"), { asked: ["watch"] });
    assert.equal(await watch.code, 255);
    assert.equal((await world.cli("relaunch")).code, 3);
  },
);

scenario("supervise reruns watch once the check passes, and waits while it does not", async (world) => {
  const watch = world.background("supervise", "--check", "test -e built", "--", "selfcycle", "watch");
  const [, first] = await started(watch);
  world.configure("[limits]\nhold_secs = 5");
  await watch.says(/check failed[^]*check failed/);
  assert.equal(await find(Number(first)), undefined);
  world.write("home/built", "");
  await started(watch, 2);
  watch.kill("SIGTERM");
  assert.equal(await watch.code, 0);
  assert.match(watch.output, /watch is ending on SIGTERM/);
});

scenario("supervise stops on 0, passes other codes on, and backs off from a tight loop", async (world) => {
  for (const [script, code] of [
    ["exit 0", 0],
    ["exit 7", 7],
    ["kill -9 $$", 137],
  ]) {
    assert.equal(await supervise(world, script).code, code);
  }
  const looping = supervise(world, "echo >>runs; [ $(wc -l <runs) -ge 5 ] || exit 255");
  assert.equal(await looping.code, 0);
  assert.deepEqual(looping.output.match(/[\d.]+(?= s)/g), ["0.1", "0.2", "0.4", "0.8"]);
  const { code, stderr } = await world.cli("supervise", "--", "no-such-program");
  assert.deepEqual([code, /no-such-program: No such file/.test(stderr)], [1, true]);
});

scenario("supervise forwards signals, and starts nothing after one that ends it", async (world) => {
  const traps = "trap 'echo got USR1' USR1; trap 'exit 255' TERM; echo ready; while :; do sleep 0.05; done";
  const trapping = supervise(world, traps);
  await trapping.says(/ready/);
  trapping.kill("SIGUSR1");
  await trapping.says(/got USR1/);
  trapping.kill("SIGTERM");
  assert.equal(await trapping.code, 0);
  assert.equal(trapping.output.match(/ready/g).length, 1);

  const checking = supervise(world, "exit 255", "--check", "sh -c 'echo building $$; exec sleep 600'; true");
  const [, build] = await checking.says(/building (\d+)/);
  checking.kill("SIGINT");
  await once(checking, "exit");
  await until("the build to end", async () => !(await find(Number(build))));
});

scenario("history is kept for its stated days, an open cycle for ever, and the text log rotates", async (world) => {
  const pane = await world.agent();
  const ended = [];
  for (const text of ["old", "recent"]) {
    ended.push(await world.arm("send", pane, text));
    await pane.assertDelivered(ended.at(-1), text);
  }
  await pane.draft("x");
  const open = await world.arm("refresh", pane);
  const age = (id, days) => `UPDATE cycles SET ended_at = ${Date.now() - days * DAY_MS} WHERE id = '${id}';`;
  await sql(world, `${age(ended[0], 31)} ${age(ended[1], 29)} UPDATE events SET at = 0;`);
  fs.appendFileSync(`${world.state}/selfcycle.log`, "filler\n".repeat(800_000));

  world.configure("");
  world.background("watch");
  await until("the pruning", async () => (await world.json("status")).cycles.length === 2);
  const logged = new Set((await world.json("logs")).events.map(({ cycle }) => cycle).filter(Boolean));
  assert.deepEqual([...logged], [ended[1], open]);
  await until("the rotation", () => world.read(`${world.state}/selfcycle.log.1`).includes("filler"));
  await world.cli("abort", open);
  await world.logs(/aborted; nothing was touched/);
  assert.ok(!world.log.includes("filler"));
});

scenario("under supervise, watch outlives a config that was broken while it restarted", async (world) => {
  world.configure("[limits]\nhold_secs =");
  const watch = world.background("supervise", "--", "selfcycle", "watch");
  await watch.says(/line 2/);
  world.configure("[limits]\nhold_secs = 5");
  await started(watch, 2);
});

scenario("under supervise, Ctrl-C reaches the command once, and nohup still protects it", async (world) => {
  const counting = world.write(
    "counting.js",
    `const note = (text) => require("fs").appendFileSync("signals", text);
     for (const name of ["SIGINT", "SIGUSR1"]) process.on(name, () => note(name + " "));
     note("ready "); setInterval(() => {}, 1000);`,
  );
  const supervising = `sh -c 'echo $$ >pid; exec selfcycle supervise -- ${process.execPath} ${counting}'`;
  // With no job control, so that nothing takes the terminal from a stopped supervise.
  const pane = await world.pane({ command: `trap : INT; ${supervising}; true` });
  const signals = (pattern) =>
    until(`the signals to be ${pattern}`, () => world.read("home/project/signals").match(pattern)?.input);
  await signals(/ready/);
  // Stopped, supervise passes on nothing until the command has taken the terminal's own signal.
  const supervisor = Number(world.read("home/project/pid"));
  const tell = (name) => signal(supervisor, name);
  tell("SIGSTOP");
  await pane.press("C-c");
  await signals(/SIGINT/);
  tell("SIGCONT");
  tell("SIGUSR1");
  assert.equal(await signals(/SIGUSR1/), "ready SIGINT SIGUSR1 ");

  const { stdout } = await run(
    "nohup",
    ["selfcycle", "supervise", "--", "sh", "-c", "kill -HUP $PPID $$; echo alive"],
    { env: world.env },
  );
  assert.equal(stdout, "alive\n");
});

scenario("a pruned prompt leaves the disk, and logs -f ends with its reader", async (world) => {
  const pane = await world.agent();
  const cycle = await world.arm("send", pane, "plum pudding ".repeat(20));
  await world.reaches(cycle, "done");
  await world.watchdogsExit();
  const { stdout } = await run("sh", ["-c", "selfcycle logs -f --limit 1 | head -1"], { env: world.env });
  assert.match(stdout, new RegExp(cycle));

  await sql(world, "UPDATE cycles SET ended_at = 0");
  world.write(`${world.state}/selfcycle.log`, `2020-01-01T00:00:00.0Z  WARN a draft\n    | plum pudding\n${world.log}`);
  assert.match(world.stored().join(), /plum pudding/);
  await world.cli("doctor");
  assert.doesNotMatch(world.stored().join(), /plum pudding/);
  assert.match(world.log, new RegExp(cycle));
});
