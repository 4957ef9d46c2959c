// A fleet's jobs with tmux alone, and no Selfcycle.

import { until } from "../rig/system.js";

/** As many as a sweep restarts at a time. */
const AT_ONCE = 3;

async function aFewAtATime(panes, act) {
  const waiting = [...panes];
  const worker = async () => {
    while (waiting.length > 0) await act(waiting.shift());
  };
  await Promise.all(Array.from({ length: AT_ONCE }, worker));
}

/** Until each new agent says that it is idle. */
export function bareRespawns(world, panes) {
  return aFewAtATime(panes, async (pane) => {
    const command = [`${world.bin}/claude`, "--permission-mode", "manual", "--resume", pane.lastSeen.sessionId];
    const printPid = ["display", "-p", "-t", pane.id, "#{pane_pid}"];
    const respawn = ["-k", "-e", `PATH=${world.env.PATH}`, "--", ...command, ";", ...printPid];
    const entry = `home/.claude/sessions/${(await pane.tmux("respawn-pane", ...respawn)).trim()}.json`;
    await until("its start", () => world.read(entry).includes('"idle"'), { everyMs: 10 });
  });
}

/** Until the model has each agent's request. */
export function bareSends(world, panes, text) {
  return aFewAtATime(panes, async (pane) => {
    await pane.say(text);
    const isOfPane = ({ session }) => session === pane.lastSeen.sessionId;
    await until("its request", () => world.model.asked(text).some(isOfPane), { everyMs: 10 });
  });
}
