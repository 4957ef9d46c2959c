// Work is never cut off unasked.

import assert from "node:assert/strict";
import fs from "node:fs";

import { pageFaultsOfChildren } from "../rig/footprint.js";
import { busy } from "../rig/queue.js";
import { fullOnly, needsLinux, onBoth, scenario } from "../rig/scenario.js";
import { go, UNTIL_GO } from "../rig/steering.js";
import { find, processes, until } from "../rig/system.js";

/** Arms a refresh, sees it hold with the agent untouched, lifts the hold, and sees it finish. */
async function holdsFor(world, pane, { state = "holding", reason, lift, note }) {
  const before = await pane.agent();
  const cycle = await world.arm("refresh", pane, "after the hold");
  await world.reaches(cycle, state, reason);
  await pane.assertUntouched(before);
  await pane.assertNotDelivered(cycle);
  await lift();
  await pane.assertDelivered(cycle, "after the hold", { note });
  await pane.assertRestarted(before);
}

onBoth("a refresh holds for a turn", async (world) => {
  const pane = await world.agent();
  await pane.say("{{hold:turn}} {{say:finished in peace}}");
  await pane.status("busy");
  await holdsFor(world, pane, { reason: /turn/, lift: () => world.model.release("turn") });
  assert.match(fs.readFileSync(await pane.transcript(), "utf8"), /"text":"finished in peace"/);
});

scenario(
  "a long hold runs no program, and still sees each change",
  async (world) => {
    const pane = await world.agent();
    await busy(pane, "turn");
    const cycle = await world.arm("refresh", pane, "after the hold");
    const { watchdog_pid } = await world.reaches(cycle, "holding", /turn/);
    // A watchdog that polls runs tmux twice a second.
    const stopsRunningPrograms = () => {
      let before;
      return until("the watchdog to rest", () => before === (before = pageFaultsOfChildren(watchdog_pid)), {
        everyMs: 1500,
      });
    };
    await stopsRunningPrograms();
    await pane.draft("x");
    world.model.release("turn");
    await world.reaches(cycle, "holding", /draft/);
    await stopsRunningPrograms();
    await pane.press("BSpace");
    await pane.assertDelivered(cycle, "after the hold");
  },
  { skip: needsLinux("watching a terminal") },
);

scenario("a refresh holds through the idle blip before each queued message", async (world) => {
  const pane = await world.agent();
  await pane.say("{{hold:0}}");
  await pane.status("busy");
  await holdsFor(world, pane, {
    reason: /turn/,
    note: /person has spoken since/,
    async lift() {
      const before = await pane.agent();
      for (let turn = 1; turn <= 5; turn++) {
        await pane.say(`{{hold:${turn}}}`);
        await pane.shows(/edit queued messages/);
        world.model.release(`${turn - 1}`);
        await until("the queued turn", () => world.model.asked(`{{hold:${turn}}}`).length);
        await pane.assertUntouched(before);
      }
      world.model.release("5");
    },
  });
  assert.equal((await pane.prompts("{{hold:")).length, 6);
});

fullOnly("a refresh holds for a subagent, and for the turn that its result starts", async (world) => {
  const pane = await world.agent();
  await pane.say("{{agent:helper}}");
  await until("the subagent, and the end of the main turn", () => world.model.asked("{{hold:helper}}").length);
  await pane.shows(/● Understood[^]*● Understood/);
  await holdsFor(world, pane, { reason: /turn/, lift: () => world.model.release("helper") });
  assert.match(fs.readFileSync(await pane.transcript(), "utf8"), /<status>completed<\/status>/);
});

onBoth("a refresh holds for a draft", async (world) => {
  const pane = await world.agent();
  await pane.draft("half a thought");
  await holdsFor(world, pane, { reason: /draft/, lift: () => pane.press("Enter"), note: /person has spoken since/ });
  assert.deepEqual(
    (await pane.prompts("half")).map(({ text }) => text),
    ["half a thought"],
  );
});

onBoth("a refresh holds for a permission question, and needs a person", async (world) => {
  const pane = await world.agent({ flags: "--permission-mode manual" });
  await pane.say("{{bash:touch allowed}}");
  await pane.shows(/Do you want to proceed/);
  await holdsFor(world, pane, {
    state: "needs_person",
    reason: /dialog/,
    async lift() {
      assert.ok(!fs.existsSync(`${world.project}/allowed`));
      await pane.answer("Yes");
    },
  });
  assert.ok(fs.existsSync(`${world.project}/allowed`));
});

onBoth("a refresh holds for a suspended agent", async (world) => {
  const pane = await world.agent();
  await pane.press("C-z");
  await pane.shows(/Stopped/);
  assert.equal((await world.json("list")).panes[0].agent.state, "suspended");
  await holdsFor(world, pane, { reason: /suspended/, lift: () => pane.shell("fg") });
});

scenario("a refresh holds for a background task, and a send does not", async (world) => {
  const pane = await world.agent();
  await pane.converse(`{{task:${UNTIL_GO}; touch finished}}`);
  await pane.status("shell");
  await pane.assertDelivered(await world.arm("send", pane, "meanwhile"), "meanwhile");
  await holdsFor(world, pane, { reason: /background task.*until \[ -e go/, lift: () => go(world) });
  assert.ok(fs.existsSync(`${world.project}/finished`));
});

onBoth("a refresh holds for another job in the pane", async (world) => {
  const pane = await world.agent({ prefix: `sh -c '${UNTIL_GO}' &` });
  await holdsFor(world, pane, { reason: /another job.*until \[ -e go/, lift: () => go(world) });
});

onBoth("--when turn-end kills tasks and jobs, and tells the agent which", async (world) => {
  const pane = await world.agent({ prefix: "sleep 7001 &" });
  await pane.converse("{{task:sleep 7002}}");
  await pane.status("shell");
  const cycle = await world.arm("refresh", pane, "--when", "turn-end", "go on");
  await pane.assertDelivered(cycle, "go on", {
    note: /^The restart killed: sleep 7002; sleep 7001 \(unless it outlived its terminal\)\.$/,
  });
  // Below `login`, bash meets the end of its input and not a hang-up, and leaves its jobs running.
  const ended = world.cmux ? /^sleep 7002/ : /^sleep 700[12]/;
  assert.ok(!(await processes()).some(({ command }) => ended.test(command)));
});

onBoth("--when now interrupts a turn, saves the draft, and sends the default prompt", async (world) => {
  world.configure('[refresh]\ndefault_prompt = "Pick it up."');
  const pane = await world.agent();
  await pane.say("{{hold:never}}");
  await pane.status("busy");
  await pane.draft("words worth keeping");
  const cycle = await world.arm("refresh", pane, "--when", "now");
  await pane.assertDelivered(cycle, "Pick it up.", { note: /interrupted your turn/ });
  assert.match((await world.cli("logs", cycle)).stdout, /discards this draft\n +\| words worth keeping/);
});

onBoth("proceed ends a hold, even on a suspended agent", async (world) => {
  const pane = await world.agent();
  const before = await pane.agent();
  await pane.press("C-z");
  await pane.shows(/Stopped/);
  const cycle = await world.arm("refresh", pane, "forced");
  await world.reaches(cycle, "holding", /suspended/);
  assert.equal((await world.cli("proceed", cycle)).code, 0);
  assert.equal((await pane.assertDelivered(cycle, "forced")).mode, "default");
  assert.equal(await find(before.pid), undefined);
  assert.equal((await world.cli("proceed", cycle)).code, 1);
});

scenario("a hold expires with an excerpt of the pane, and the draft stays", async (world) => {
  world.configure("[limits]\nhold_secs = 1");
  const pane = await world.agent();
  await pane.draft("still thinking");
  const cycle = await world.arm("refresh", pane, "too late");
  await world.reaches(cycle, "failed", /hold expired/);
  assert.match(
    world.read(`${world.state}/selfcycle.log`),
    /hold expired.*seen: agent \d+ idle.*a draft[^]*\| ❯.still thinking/,
  );
  assert.equal(await pane.box(), "still thinking");
  await pane.assertNotDelivered(cycle);
});

scenario("a refresh and a send on one pane take turns", async (world) => {
  const pane = await world.agent();
  await pane.say("{{hold:turn}}");
  await pane.status("busy");
  const cycles = [await world.arm("refresh", pane, "by restart"), await world.arm("send", pane, "by typing")];
  world.model.release("turn");
  await pane.assertDelivered(cycles[0], "by restart");
  await pane.assertDelivered(cycles[1], "by typing");
});

onBoth("a stashed draft holds a refresh, and survives a send", async (world) => {
  const pane = await world.agent();
  await pane.draft("put aside");
  await pane.press("C-s");
  await pane.shows(/(draft|›) stashed/);
  await pane.assertDelivered(await world.arm("send", pane, "meanwhile"), "meanwhile");
  await until("the draft to return", async () => (await pane.box()) === "put aside");
  await pane.ready();
  await pane.press("C-s");
  await until("the draft to be put aside again", async () => (await pane.box()) !== "put aside");
  await holdsFor(world, pane, {
    reason: /stashed draft/,
    async lift() {
      await pane.press("C-s");
      await until("the draft to return", async () => (await pane.box()) === "put aside");
      await pane.press("C-u");
    },
  });
});

scenario("a draft begun while a slow journal delays the respawn is kept", async (world) => {
  const pane = await world.agent();
  const before = await pane.agent();
  const pause = world.pauseAt("before-respawn");
  const cycle = await world.arm("refresh", pane, "later");
  await pause.reached();
  await pane.draft("just in time");
  const typedAt = Date.now();
  await until("the watchdog's last look to be stale", () => Date.now() > typedAt + 50);
  pause.release();
  await world.reaches(cycle, "holding", /draft/);
  await pane.assertUntouched(before);
  await pane.press("C-u");
  await pane.assertDelivered(cycle, "later");
});

scenario("a collapsed paste is a draft", async (world) => {
  const pane = await world.agent();
  await world.tmux([], "set-buffer", "a line\n".repeat(30));
  await pane.tmux("paste-buffer", "-p", "-r");
  await pane.shows(/\[Pasted text/);
  await holdsFor(world, pane, { reason: /draft/, lift: () => pane.press("C-u") });
});
