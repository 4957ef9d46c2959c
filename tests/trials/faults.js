// The faults that the soak gives to one cycle.

import { setTimeout as sleep } from "node:timers/promises";

import { falseClock } from "../doubles/clock.js";
import { run, signal, until } from "../rig/system.js";

async function frozen(pids, milliseconds, meanwhile = () => {}) {
  // Parents stop first and go on last, so that none sees a child stopped.
  for (const pid of pids) {
    signal(pid, "SIGSTOP");
    await until(`${pid} to stop`, async () => !/^[RSDI]/.test((await run("ps", ["-o", "state=", "-p", pid])).stdout));
  }
  await sleep(milliseconds);
  meanwhile();
  pids.toReversed().forEach((pid) => signal(pid, "SIGCONT"));
}

export async function killEach(subject, role) {
  (await subject.pidsOf(role)).forEach((pid) => signal(pid, "SIGKILL"));
}

export function stallMultiplexer(subject, random) {
  return frozen([subject.world.cmux?.pid ?? subject.pane.serverPid], random.pick([300, 1000, 2000, 7000]));
}

const killing =
  (role) =>
  async ({ subject, begin }) => {
    await begin();
    await killEach(subject, role);
  };

/** `begin` arms the cycle, and returns it at the moment for the fault. */
export const FAULTS = {
  none: ({ begin }) => begin(),
  async "watchdog killed"(trial) {
    await killing("watchdog")(trial);
    // Its cycle may have ended an instant ago, with its plan still to be removed.
    await trial.subject.world.cli("doctor");
  },
  "launcher killed": killing("launcher"),
  "agent killed": killing("agent"),
  async "multiplexer stalled"({ subject, begin, random }) {
    await begin();
    await stallMultiplexer(subject, random);
  },
  "API error": ({ begin }) => begin({ ending: " {{error:400}}" }),
  async "a person types"({ subject, begin }) {
    await begin();
    // A surface takes no keys in the instant of its respawn.
    for (const key of "hmm") await subject.pane.type(key).catch(() => {});
  },
  async "a permission question"({ subject, begin }) {
    const { pane, story } = subject;
    const dialog = { command: `touch guarded-${story.dialogs.length}`, refusedAt: Infinity };
    story.dialogs.push(dialog);
    await pane.say(subject.asksToRun(dialog.command));
    await begin();
    await subject.refuse(dialog);
  },
  // Only a pause types during a turn.
  async "a question opens as we type"({ subject, random }) {
    const { pane, story, world } = subject;
    const dialog = { command: `touch guarded-${story.dialogs.length}`, refusedAt: Infinity };
    story.dialogs.push(dialog);
    await pane.say(`{{hold:${dialog.command}}} ${subject.asksToRun(dialog.command)}`);
    await until("the request", () => world.model.asked(dialog.command).length);
    const { id } = await subject.arm("pause");
    await sleep(random.below(200));
    world.model.release(dialog.command);
    // Codex drops the request that is under way, if our text gets there first.
    const asks = async () => /Would you like to run/.test(await pane.screen());
    const hasPaused = async () => (await world.cycle(id)).ended_at;
    if (world.codex) await until("the question or the pause", async () => (await asks()) || hasPaused());
    if (world.codex && !(await asks())) return;
    await subject.refuse(dialog);
  },
  async "pane closed"({ subject, begin }) {
    await begin();
    await subject.pane.close();
    subject.closed = true;
  },
  "racing arms": ({ subject, begin }) => Promise.all([begin(), begin(), subject.arm("send"), subject.arm("refresh")]),
  async "racing abort"({ subject, begin }) {
    const cycle = await begin();
    const aborts = await Promise.all([0, 1].map(() => subject.world.cli("abort", cycle.id)));
    cycle.abortWon = aborts.some(({ code }) => code === 0);
  },
  async "clock jump"({ subject, begin, random }) {
    const { env, jump } = falseClock(subject.world);
    await begin({ env });
    jump(random.pick([-3600, -60, 60, 3600, 36_000]));
  },
  async suspend({ subject, begin, random }) {
    const { env, jump } = falseClock(subject.world);
    await begin({ env });
    await frozen(await subject.everything(), 1500, () => jump(random.pick([120, 36_000])));
  },
};
