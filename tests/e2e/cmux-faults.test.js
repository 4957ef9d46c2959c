// cmux going away, answering wrongly, or not doing what it said.

import assert from "node:assert/strict";

import { NEW, OLD } from "../rig/cmux.js";
import { busy, enqueue, queueSays, untilSent } from "../rig/queue.js";
import { fullOnlyInCmux, inCmux } from "../rig/scenario.js";
import { find, killWithGuard, signal, until } from "../rig/system.js";

async function heldByATurn(world, mode, text) {
  const pane = await world.agent();
  await pane.say("{{hold:turn}}");
  await pane.status("busy");
  const cycle = await world.arm(mode, pane, text);
  await world.reaches(cycle, "holding", /turn/);
  return { pane, cycle, before: await pane.agent() };
}

const sidebarClears = (world) => until("the sidebar to clear", async () => !(await world.cmux.state()).sidebar.length);

inCmux("a socket that goes during a hold is waited for", async (world) => {
  const { pane, cycle, before } = await heldByATurn(world, "refresh", "after the gap");
  await world.cmux.do("unplug");
  world.model.release("turn");
  await world.reaches(cycle, "holding", /socket is gone/);
  await pane.assertUntouched(before);
  await world.cmux.do("listen");
  await pane.assertDelivered(cycle, "after the gap");
});

inCmux("a queued prompt waits for a socket that has gone, and is not stuck", async (world) => {
  const pane = await world.agent();
  await busy(pane, "turn");
  const id = await enqueue(world, pane.name, "--queue", "after the gap");
  await world.cmux.do("unplug");
  world.model.release("turn");
  await queueSays(world, /^waiting, because/);
  await world.cmux.do("listen");
  await untilSent(world, "after the gap");
  await pane.assertDelivered(id, "after the gap");
});

inCmux("a socket that goes while we type costs no word, and doubles none", async (world) => {
  const pane = await world.agent();
  const text = Array.from({ length: 300 }, (_, index) => `w${index}`).join(" ");
  const pause = world.pauseAt("after-type");
  const cycle = await world.arm("send", pane, text);
  await pause.reached();
  await world.cmux.do("unplug");
  pause.release();
  await world.reaches(cycle, "running", /socket is gone/);
  await world.cmux.do("listen");
  await pane.assertDelivered(cycle, text);
});

fullOnlyInCmux(
  "a socket that goes after the respawn, and again after Enter, costs nothing, and the sidebar is cleared later",
  async (world) => {
    const pane = await world.agent();
    const before = await pane.agent();
    const pause = world.pauseAt("launcher-before-commit");
    const cycle = await world.arm("refresh", pane, "regardless");
    await pause.reached();
    await until("the status", async () => (await world.cmux.state()).sidebar.length);
    await world.cmux.do("unplug");
    pause.release();
    await pane.assertRestarted(before);
    const submitted = world.pauseAt("after-submit");
    await world.cmux.do("listen");
    await submitted.reached();
    await world.cmux.do("unplug");
    submitted.release();
    await pane.assertDelivered(cycle, "regardless");
    await world.cmux.do("listen");
    await sidebarClears(world);
  },
);

fullOnlyInCmux("a respawn that times out but happened is not repeated", async (world) => {
  const pane = await world.agent();
  const before = await pane.agent();
  await world.cmux.do("plant", "surface.respawn", "mute");
  const cycle = await world.arm("refresh", pane, "once");
  await pane.assertDelivered(cycle, "once");
  await pane.assertRestarted(before);
  assert.match((await world.cli("logs", cycle)).stdout, /did not confirm our respawn.*timed out/);
  assert.equal((await world.cmux.requests("surface.respawn")).length, 1);
});

for (const fault of ["ignore", "overloaded"]) {
  fullOnlyInCmux(`a respawn that did not happen is made again (${fault})`, async (world) => {
    const pane = await world.agent();
    await world.cmux.do("plant", "surface.respawn", fault);
    await pane.assertDelivered(await world.arm("refresh", pane, "second time"), "second time");
    assert.equal((await world.cmux.requests("surface.respawn")).length, 2);
  });
}

fullOnlyInCmux("an old process that survives the respawn is dead before the new one starts", async (world) => {
  // Its late exit must not clear the new binding either.
  const hook = { type: "command", command: `sleep 1; touch ${world.path("old-has-ended")}`, timeout: 5 };
  const check = { type: "command", command: `ls ${world.path("old-has-ended")} >${world.path("seen-at-start")}` };
  const hooks = { SessionEnd: [{ hooks: [hook] }], SessionStart: [{ matcher: "resume", hooks: [check] }] };
  world.write("home/.claude/settings.json", { hooks });
  const pane = await world.agent();
  const before = await pane.agent();
  await world.cmux.do("plant", "surface.respawn", "linger");
  await pane.assertDelivered(await world.arm("refresh", pane, "alone"), "alone");
  await pane.assertRestarted(before);
  assert.match(world.read("seen-at-start"), /old-has-ended/);
  await pane.bound(before.sessionId);
  // The old terminal is still there, and still names this surface.
  await pane.assertDelivered(await world.arm("send", pane, "the new terminal"), "the new terminal");
});

inCmux(
  "a surface that vanishes after an accepted respawn is a failure that keeps the resume command",
  async (world) => {
    const [pane] = [await world.agent(), await world.pane()];
    const { sessionId } = await pane.agent();
    const pause = world.pauseAt("launcher-before-commit");
    const cycle = await world.arm("refresh", pane, "lost");
    await pause.reached();
    await pane.do("close");
    const { binding } = await world.reaches(cycle, "failed", /surface was closed/);
    assert.match(binding.command, new RegExp(`--resume ${sessionId}`));
  },
);

inCmux("after cmux restarts with new surfaces, the cycle fails and touches none of them", async (world) => {
  const { cycle, before } = await heldByATurn(world, "refresh", "never");
  await world.cmux.crash();
  await world.reaches(cycle, "holding", /multiplexer/);
  await until("the agent to end", async () => !(await find(before.pid)));
  await world.cmux.start();
  await world.pane({ command: `exec claude --resume ${before.sessionId}` });
  await world.reaches(cycle, "failed", /cmux was restarted/);
  assert.deepEqual([await world.cmux.requests("surface.respawn"), await world.cmux.input()], [[], []]);
});

fullOnlyInCmux("after cmux restarts and restores the surface and its agent, the cycle goes on", async (world) => {
  const { pane, cycle, before } = await heldByATurn(world, "send", "still wanted");
  await world.cmux.crash();
  await world.reaches(cycle, "holding", /multiplexer/);
  await until("the agent to end", async () => !(await find(before.pid)));
  await world.cmux.start({ listening: false });
  await world.pane({ id: pane.id });
  await world.cmux.do("listen");
  // The surface is back before its agent is.
  await world.reaches(cycle, "holding", /come back/);
  await pane.shell(`claude --resume ${before.sessionId}`);
  await pane.assertDelivered(cycle, "still wanted");
});

inCmux(
  "a change of access mode drops our connection, and the cycle goes on",
  async (world) => {
    const { pane, cycle } = await heldByATurn(world, "send", "reconnected");
    world.write("home/.local/state/cmux/socket-control-password", "sesame");
    await world.cmux.do("configure", { mode: "password", password: "sesame" });
    world.model.release("turn");
    await pane.assertDelivered(cycle, "reconnected");
  },
  [OLD, NEW],
);

fullOnlyInCmux(
  "text that cmux accepts and loses is never submitted in part",
  async (world) => {
    const pane = await world.agent();
    const text = `é日本 ${"0123456789 ".repeat(450)}end`;
    const pause = world.pauseAt("after-type");
    const cycle = await world.arm("send", pane, text, { env: { SELFCYCLE_BOX_WAIT_SECS: "2" } });
    await pause.reached();
    await world.cmux.do(
      "plant",
      world.cmux.settings.version === OLD.version ? "surface.send_text" : "terminal.paste",
      "ignore",
    );
    pause.release();
    await world.reaches(cycle, "failed", /had not appeared in the box/);
    await pane.assertNotDelivered(cycle);
    await pane.assertDelivered(await world.arm("send", pane, text), text);
  },
  [OLD, NEW],
);

inCmux("nothing is typed once the agent has left the foreground", async (world) => {
  const { pane, cycle, before } = await heldByATurn(world, "send", "touch typed-into-a-shell");
  signal(before.pid, "SIGKILL");
  await world.reaches(cycle, "failed", /agent has exited/);
  assert.deepEqual(await world.cmux.input(), []);
  await pane.shows(/shell\$/);
});

inCmux(
  "the sidebar shows each step in the surface's workspace, and is cleared however the cycle ends",
  async (world) => {
    await world.pane({ name: "in-focus" });
    const { pane, cycle } = await heldByATurn(world, "refresh", "go");
    const shows = (text) => until(text, async () => (await world.cmux.state()).sidebar.join() === text);
    await shows("w1: refresh: waiting for the agent's turn to end");
    await world.pane({ beside: pane.id });
    await pane.do("move", "elsewhere");
    world.model.release("turn");
    await pane.assertDelivered(cycle, "go");
    await sidebarClears(world);
    assert.ok((await world.cmux.state()).statuses.includes("refresh: restarting the agent"));

    await pane.draft("a draft");
    for (const watchdogDies of [false, true]) {
      const held = await world.arm("send", pane, "never");
      await shows("elsewhere: send: waiting for the draft in the input box to be sent or cleared");
      const { watchdog_pid } = await world.cycle(held);
      if (watchdogDies) await killWithGuard(watchdog_pid);
      await world.cli("abort", held);
      await sidebarClears(world);
    }
  },
);

inCmux("with no app running, cmux tells the person that they are needed", async (world) => {
  await world.pane();
  const pane = await world.agent({ flags: "--permission-mode manual" });
  await pane.say("{{bash:touch allowed}}");
  await pane.shows(/Do you want to proceed/);
  await world.arm("refresh", pane);
  const [{ body, ...rest }] = await until("a notification", async () => {
    const { notifications } = await world.cmux.state();
    return notifications.length && notifications;
  });
  assert.deepEqual(rest, { surface: pane.id, title: "Selfcycle", subtitle: "refresh needs_person" });
  assert.match(body, /answer the dialog/);
});
