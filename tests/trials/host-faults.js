// The faults that the soak gives to a cycle that another machine arms, through a real sshd.

import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";

import { configureHost, makeReachable } from "../rig/hosts.js";
import { World } from "../rig/world.js";

/** The machine that has the subject's world as its host `box`. It is made at the first call. */
async function laptopOf(world) {
  if (!world.laptop) {
    world.laptop = await World.create();
    world.cleanups.push(() => world.laptop.destroy());
    await makeReachable(world.laptop, world, "box");
    configureHost(world.laptop, "box", "timeout_secs = 30");
  }
  return world.laptop;
}

/** `disturb` gets the command's process, and a function that runs the command again. It returns the last process. */
const armedFromAfar =
  (disturb) =>
  async ({ subject, random }) => {
    const laptop = await laptopOf(subject.world);
    const [kind, text] = [random.pick(["refresh", "send"]), subject.newText()];
    subject.expect(text, kind);
    const input = laptop.write("prompt.txt", text);
    const start = () => laptop.background(kind, "--pane", `box/${subject.pane.name}`, "--prompt-file", input);
    const last = await disturb({ link: subject.world.link, random, start });
    await subject.lookAtProcesses();
    // Exit code 3 is a refusal, after which the person tries again.
    const retried = (await last.code) === 3 ? start() : last;
    assert.equal(await retried.code, 0, retried.output);
  };

export const HOST_FAULTS = {
  "a host, its link cut": armedFromAfar(({ link, random, start }) => {
    // An arming takes about 25 packets, and the request is among the last.
    link.cutAtPacket = 12 + random.below(16);
    return start();
  }),
  "a host, the command killed": armedFromAfar(async ({ link, random, start }) => {
    const packet = 12 + random.below(10);
    const command = start();
    // The link holds the answer back, or the command might have had it, and a second one would be a new request.
    await link.freezesAtPacket(packet, command.code);
    await sleep(random.below(100));
    const wasKilled = command.kill("SIGKILL") && (await command.code) === null && !command.output;
    link.comeBack();
    return wasKilled ? start() : command;
  }),
};
