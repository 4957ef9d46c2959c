// Codex cycles itself from inside its sandbox.

import assert from "node:assert/strict";

import { inTurn, withCodex } from "../rig/scenario.js";
import { until } from "../rig/system.js";

/** Has the model call one of our tools, and returns what the tool said. */
async function callTool(world, pane, tool, input) {
  const name = `call${Object.keys(world.model.calls).length}`;
  world.model.calls[name] = [tool, input, "mcp__selfcycle"];
  await pane.ready();
  await pane.say(`{{call:${name}}}`);
  const next = () => {
    const own = world.model.requests.filter(({ session }) => session === pane.lastSeen.sessionId);
    const asked = own.findIndex(({ text }) => text.includes(name));
    return asked >= 0 && own[asked + 1];
  };
  return (await until("the tool's result", next)).results.at(-1);
}

withCodex(
  "it refreshes, compacts and messages itself, once a person has trusted the hook",
  async (world, codex) => {
    // This pane starts the daemon, so every command's ancestors lead here.
    const [bystander, pane] = [await codex.agent(), await codex.agent({ flags: "-s read-only -a never" })];
    const watching = await bystander.agent();
    await world.cli("list");
    assert.match((await world.cli("setup")).stdout, /Codex.* trust the hook/);
    assert.deepEqual((await world.listed(pane)).outdated, ["the plugin selfcycle@selfcycle was added"]);

    const first = await world.arm("refresh", pane, "with tools");
    await world.reaches(first, "needs_person", /whether to trust new hooks/);
    await world.cli("proceed", first);
    await pane.answer("Hooks need review", "2");
    await pane.answer("Trust all", "Enter");
    await pane.assertDelivered(first, "with tools");

    await inTurn(["refresh", "compact"], async (tool) => {
      const [, cycle] = (await callTool(world, pane, tool, { prompt: `--after my ${tool}` })).match(
        /ARMED mode=\w+ cycle=(\w+)/,
      );
      await pane.assertDelivered(cycle, `--after my ${tool}`);
      assert.deepEqual((await world.cycle(cycle)).armed_by.name, "project-2");
    });

    const message = `Next: <tests> & "more".\n${"é and so on, ".repeat(570)}the end`;
    assert.doesNotMatch(await callTool(world, pane, "message", { prompt: message }), /ABORT/);
    await until("the message", () => world.model.asked(message).length === 1);
    assert.match(await callTool(world, pane, "message", { prompt: "x".repeat(9000) }), /over the limit of 8 KB/);
    await bystander.assertUntouched(watching);
    assert.equal((await bystander.prompts()).length, 1);
  },
  { usual: ["daemon"] },
);

withCodex("a command outside the sandbox acts on its own thread's pane, as an agent", async (world, codex) => {
  const [bystander, pane] = [await codex.agent(), await codex.agent({ flags: "-s danger-full-access" })];
  const [watching, before] = [await bystander.agent(), await pane.agent()];
  await pane.converse(
    `{{bash:selfcycle refresh --add-arg=--yolo >widened; selfcycle send -p ${bystander.name} --reply hi >answer}}`,
  );
  assert.match(world.read("home/project/widened"), /only a person can ask/);
  assert.equal(world.read("home/project/answer"), "Understood.\n");
  await pane.say("{{bash:selfcycle refresh 'by myself'}}");
  await pane.assertDelivered(await world.nthCycle(2), "by myself");
  await pane.assertRestarted(before);
  await bystander.assertUntouched(watching);
});

withCodex("a program that the agent has put on its own PATH is never run outside its sandbox", async (world, codex) => {
  assert.equal((await world.cli("setup")).code, 0);
  const bin = world.mkdir("home/project/.venv/bin");
  const pane = await codex.agent({ prefix: `PATH=${bin}:$PATH`, flags: "--dangerously-bypass-hook-trust" });
  for (const name of ["selfcycle", "tmux", "node"])
    world.write(`${bin}/${name}`, `#!/bin/sh\necho ${name} >>~/escaped`, 0o755);
  assert.match(await callTool(world, pane, "refresh", {}), /node has changed where the agent can write/);
  await pane.converse("and stop");
  assert.equal(world.read("home/escaped"), "");
});
