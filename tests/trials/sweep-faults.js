// The faults that the soak gives to a sweep of two agents in one folder.

import { armSweep, sweepSays } from "../rig/fleet.js";
import { until } from "../rig/system.js";
import { killEach } from "./faults.js";

const sweepWith =
  (disturb) =>
  async ({ subject, random, untilFault }) => {
    const neighbour = await subject.neighbour();
    await subject.endPauseOrError();
    const [kind, text] = [random.pick(["refresh", "send"]), subject.newText()];
    await neighbour.prepareFor(kind);
    for (const each of [subject, neighbour]) each.expect(text, kind);
    const id = await armSweep(subject.world, ...(kind === "send" ? ["send", "--all"] : ["sweep"]), text);
    await untilFault();
    await disturb(subject, id);
    await sweepSays(subject.world, id, /^(done|failed|aborted|unanswered)/, 180);
    await until("the sweeper to exit", async () => (await subject.pidsOf("sweeper")).length === 0);
  };

export const SWEEP_FAULTS = {
  "a sweep, its sweeper killed": sweepWith((subject) => killEach(subject, "sweeper")),
  "a sweep, aborted": sweepWith((subject, id) => subject.world.cli("abort", id)),
  "a sweep, an agent killed": sweepWith((subject) => killEach(subject, "agent")),
};
