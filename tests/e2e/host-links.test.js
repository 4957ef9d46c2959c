// A link that is cut or hangs, behind a real sshd.

import assert from "node:assert/strict";

import { agentNamed, armedOn, host } from "../rig/hosts.js";
import { fullOnly, inTurn, isFull, scenario } from "../rig/scenario.js";
import { kill, until } from "../rig/system.js";

const ARMED = /cycle=box\/(\w+)/;

scenario("a refresh finishes after the link is cut, and a wait and the log go on when it is back", async (world) => {
  const box = await host(world, "box");
  const pane = await agentNamed(box, "api");
  const before = await pane.agent();
  await pane.say("{{hold:turn}}");
  await pane.status("busy");
  const log = world.background("logs", "--follow", "--json");
  const waiting = world.background("refresh", "-p", "box/api", "--wait", "carry on");
  const [, cycle] = await waiting.says(ARMED);
  await waiting.says(/holding: waiting for the agent's turn/);
  await log.says(/waiting for the agent's turn/);

  box.link.goDown();
  await waiting.says(/we are reconnecting/);
  box.model.release("turn");
  await pane.assertDelivered(cycle, "carry on");
  await pane.assertRestarted(before);
  await box.watchdogsExit();

  box.link.comeBack();
  assert.equal(await waiting.code, 0, waiting.output);
  const { events } = await box.json("logs");
  await log.says(new RegExp(`"id":${events.at(-1).id},.*\\n`));
  assert.deepEqual(
    log.output.match(/^\{.*/gm).map((line) => JSON.parse(line).message),
    events.map(({ message }) => message.replaceAll("`selfcycle ", "`selfcycle --host box ")),
  );
});

scenario("a cut at each packet of an arming gives one delivery, or a refusal and none", async (world) => {
  const box = await host(world, "box");
  const pane = await agentNamed(box, "api");
  const send = (text) => world.cli("send", "-p", "box/api", text);
  await pane.assertDelivered(armedOn("box", await send("uncut")), "uncut");
  const all = Array.from({ length: box.link.packets }, (_, index) => index + 1);
  const codes = new Set();

  await inTurn(isFull ? all : [1, ...all.slice(-7)], async (packet) => {
    box.link.cutAtPacket = packet;
    const text = `cut at ${packet}.`;
    const result = await send(text);
    codes.add(result.code);
    if (result.code === 3) assert.match(result.stdout, /box is unreachable/);
    else await pane.assertDelivered(armedOn("box", result), text);
    const cycles = (await box.json("status")).cycles.filter(({ prompt }) => prompt.includes(text));
    assert.equal(cycles.length, result.code === 3 ? 0 : 1);
  });
  assert.deepEqual([...codes].sort(), [0, 3]);
});

scenario("an arming whose answer was lost is done once", async (world) => {
  const box = await host(world, "box");
  const pane = await agentNamed(box, "api");
  const send = (text) => world.background("send", "-p", "box/api", "--queue", text);
  const arrivesOnce = async (sending, text) => {
    assert.equal(await sending.code, 0, sending.output);
    await pane.assertDelivered(sending.output.match(ARMED)[1], text);
    await box.cli("wait", "-p", "api");
    assert.equal((await pane.prompts(text)).length, 1);
  };
  const mishaps = {
    "the link is cut": async (sending) => {
      const { connections } = box.link;
      box.link.cut();
      await until("a new connection", () => box.link.connections > connections);
      return sending;
    },
    "the far end is killed": (sending, pid) => kill(pid).then(() => sending),
    "the command is killed and run again": (sending, _, text) => kill(sending.pid).then(() => send(text)),
  };

  for (const step of ["request-received", "request-done"]) {
    await inTurn(Object.keys(mishaps), async (mishap) => {
      const text = `${mishap} at ${step}`;
      const paused = box.pauseAt(step);
      const first = send(text);
      const last = await mishaps[mishap](first, await paused.reached(), text);
      paused.release();
      await arrivesOnce(last, text);
    });
  }

  // Once it has been answered, the same command is a new request.
  for (const count of [1, 2]) {
    assert.equal((await world.cli("send", "-p", "box/api", "--wait", "twice on purpose")).code, 0);
    assert.equal((await pane.prompts("twice on purpose")).length, count);
  }
});

fullOnly("a link that stays down leaves a clear failure, and the same command is then done once", async (world) => {
  const box = await host(world, "box");
  const pane = await agentNamed(box, "api");
  const paused = box.pauseAt("request-done");
  const sending = world.cli("send", "-p", "box/api", "only once");
  await paused.reached();
  box.link.goDown();
  paused.release();
  const { code, stderr } = await sending;
  assert.equal(code, 1);
  assert.match(stderr, /box may or may not have got this request.* done once, and never twice/);

  box.link.comeBack();
  const again = await world.cli("send", "-p", "box/api", "--wait", "only once");
  assert.match(again.stderr, /nothing was done twice/);
  await pane.assertDelivered(armedOn("box", again), "only once");
  assert.equal((await pane.prompts("only once")).length, 1);
});

scenario("a host that hangs is listed as last seen, and holds up no other", async (world) => {
  const [box, gpu] = [await host(world, "box"), await host(world, "gpu", "timeout_secs = 3")];
  const [pane] = await Promise.all([agentNamed(box, "api"), agentNamed(gpu, "train")]);
  await until("a whole list", async () => (await world.cli("list")).code === 0);

  gpu.link.isFrozen = true;
  const { code, stdout } = await world.cli("list");
  assert.equal(code, 1);
  assert.match(stdout, /^box\/api +idle .*\ngpu\/train +unreachable .*last seen idle\n/m);
  assert.match(stdout, /^gpu is unreachable: it has not answered for 3 s/m);

  // With this limit, a command that waited for the host would outlast the test.
  world.configure(world.read("selfcycle/config.toml").replace("timeout_secs = 3", "timeout_secs = 600"));
  const { panes, hosts } = await world.json("list");
  assert.deepEqual([panes[1].last_status.kind, hosts[1].seen_at <= Date.now()], ["idle", true]);
  await pane.assertDelivered(
    armedOn("box", await world.cli("send", "-p", "box/api", "--wait", "hello again")),
    "hello again",
  );

  gpu.link.comeBack();
  await until("the host to be back", async () => (await world.cli("list")).code === 0);
});
