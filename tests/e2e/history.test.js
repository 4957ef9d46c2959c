// The conversation comes back as the agent had it, with what was chosen in it.

import assert from "node:assert/strict";
import fs from "node:fs";

import { killServer, restored } from "../rig/lost.js";
import { fullOnly, needsLinux, scenario } from "../rig/scenario.js";
import { agentRuns } from "../rig/steering.js";
import { kill, processes, run, until } from "../rig/system.js";

/** Everything that the model was given with this prompt. */
const pastOf = (world, text) => JSON.stringify(world.model.asked(text)[0].messages);

async function refresh(world, pane, text, options) {
  await pane.assertDelivered(await world.arm("refresh", pane, text), text, options);
  await pane.ready();
  return world.model.asked(text)[0];
}

fullOnly(
  "turns that never reached a full disk refuse a refresh, and the advice saves them",
  async (world) => {
    const pane = await world.agent();
    const file = await pane.transcript();
    fs.renameSync(file, `${file}.aside`);
    fs.symlinkSync("/dev/full", file);
    world.model.reply = "Noted in memory alone.";
    await pane.say("while the disk is full");
    await pane.shows(/Noted in memory alone/);
    // The agent tries each write within half a second.
    const before = await pane.rested(1500);
    fs.renameSync(`${file}.aside`, file);
    await pane.converse("after space was freed");

    const { kind, refusal } = await world.json("refresh", "--pane", pane.name);
    assert.equal(kind, "would_lose");
    assert.match(refusal, /never reached the transcript.*selfcycle compact.*--accept-loss history/);
    await pane.assertUntouched(before);
    await world.reaches(await world.arm("compact", pane), "done");
    await refresh(world, pane, "saved");
    assert.match(pastOf(world, "saved"), /Some work was done/);
  },
  { skip: needsLinux("/dev/full") },
);

scenario("a fork that has had no prompt comes back with its history, from a restore and a refresh", async (world) => {
  world.exportAtLogin();
  const source = await world.agent();
  await source.converse("the plan is quince");
  const { sessionId } = await source.agent();
  await source.say("/exit");
  await source.shows(/shell\$\n$/);
  const fork = await world.agent({ flags: `--resume ${sessionId} --fork-session`, prompted: false });
  const [before] = await killServer(world, [fork]);
  const [pane] = await restored(world);
  await pane.ready();
  assert.equal((await refresh(world, pane, "go on")).session, before.sessionId);
  assert.notEqual(before.sessionId, sessionId);
  assert.match(pastOf(world, "go on"), /the plan is quince/);
});

scenario("a rewind holds even a hasty refresh, until a prompt has saved the rewind", async (world) => {
  const pane = await world.agent();
  await pane.converse("a wrong turn");
  await pane.say("/rewind");
  await pane.shows(/Rewind/);
  await pane.answer("a wrong turn", "Up");
  await pane.shows(/❯ a wrong turn/);
  await pane.press("Enter");
  await pane.answer("Restore conversation");
  await until("the prompt to return to the box", async () => (await pane.box()) === "a wrong turn");
  await pane.press("C-u");
  await until("an empty box", async () => (await pane.box()) === "");

  const cycle = await world.arm("refresh", pane, "go on", "--when", "now");
  await world.reaches(cycle, "holding", /rewound/);
  const other = await world.agent();
  assert.match(await agentRuns(world, other, `selfcycle proceed ${cycle}`), /only a person can give up a rewind/);
  await pane.say("a better turn");
  await world.reaches(cycle, "done");
  assert.match(pastOf(world, "go on"), /a better turn/);
  assert.doesNotMatch(pastOf(world, "go on"), /a wrong turn/);
});

fullOnly(
  "a session that went to the background takes a send, and is restored with its later turns",
  async (world) => {
    world.exportAtLogin();
    const pane = await world.agent();
    await pane.press("Left");
    const sessions = () => fs.readdirSync(`${pane.agentHome}/sessions`).filter((name) => name.endsWith(".json"));
    await until("the background session", () => sessions().length > 1);
    await until(
      "the conversation again",
      async () => {
        await pane.press("Escape");
        return /❯ hello/.test(await pane.screen());
      },
      { everyMs: 1000 },
    );
    await world.reaches(await world.arm("send", pane, "the later turn"), "done");

    await world.cli("list");
    const pids = sessions().map((name) => parseInt(name));
    const daemons = (await processes()).filter(
      ({ pid, name }) => name === "claude" && world.read(`/proc/${pid}/environ`).includes(`HOME=${world.home}\0`),
    );
    for (const pid of [...daemons.map(({ pid }) => pid), ...pids, pane.serverPid]) await kill(pid);
    const [back] = await restored(world);
    await back.ready();
    await refresh(world, back, "go on");
    assert.match(pastOf(world, "go on"), /hello[^]*the later turn/);
  },
  { skip: needsLinux("finding the agent's daemon") },
);

fullOnly("a session in the background is refreshed with its later turns", async (world) => {
  const pane = await world.agent();
  await pane.press("Left");
  await until(
    "the background session",
    () => fs.readdirSync(`${pane.agentHome}/sessions`).filter((name) => name.endsWith(".json")).length > 1,
  );
  await until(
    "the conversation again",
    async () => {
      await pane.press("Escape");
      return /❯ hello/.test(await pane.screen());
    },
    { everyMs: 1000 },
  );
  await world.reaches(await world.arm("send", pane, "the later turn"), "done");
  await world.reaches(await world.arm("refresh", pane, "go on"), "done");
  assert.match(pastOf(world, "go on"), /hello[^]*the later turn/);
});

fullOnly("a model comes back as it was chosen, with its window and its planner", async (world) => {
  const pane = await world.agent({ flags: "--model haiku --permission-mode plan" });
  for (const name of ["claude-sonnet-4-5[1m]", "opusplan"]) {
    await pane.say(`/model ${name}`);
    await pane.answer("Yes, switch");
    await pane.ready();
    await pane.converse(`before, with ${name}`);
    world.write("home/.claude/settings.json", { model: "haiku" });
    const [before, after] = [world.model.requests.at(-1), await refresh(world, pane, `after, with ${name}`)];
    assert.deepEqual(
      [after.model, after.betas.includes("context-1m")],
      [before.model, before.betas.includes("context-1m")],
    );
    assert.ok((await pane.commandLine()).includes(`--model ${name}`));
  }
});

fullOnly("a folder from /add-dir comes back, and the agent is told where its shell was", async (world) => {
  const [library, deep] = [world.mkdir("library"), world.mkdir("home/project/deep")];
  const pane = await world.agent();
  await pane.say(`/add-dir ${library}`);
  await pane.answer("Yes, add it");
  await pane.answer("Yes, for this session");
  await pane.ready();
  await pane.converse("{{bash:cd deep}}");
  await refresh(world, pane, "go on", { note: new RegExp(`shell was in ${deep}`) });
  assert.ok((await pane.commandLine()).includes(`--add-dir ${library}`));
});

fullOnly("a chosen model is found behind any amount of later records", async (world) => {
  const pane = await world.agent({ flags: "--model haiku --permission-mode acceptEdits" });
  await pane.say("/model sonnet");
  await pane.answer("Yes, switch");
  await pane.ready();
  await pane.converse("with the new model");
  world.write("home/.claude/settings.json", { model: "haiku" });
  const filler = `${JSON.stringify({ type: "progress", data: "x".repeat(1 << 20) })}\n`;
  fs.appendFileSync(await pane.transcript(), filler.repeat(20));
  const { stdout } = await run("selfcycle", ["refresh", "--dry-run", "--pane", pane.name], { env: world.env });
  assert.match(stdout, /--model \S*sonnet/);
});
