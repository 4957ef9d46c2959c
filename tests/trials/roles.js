// Telling a world's watchdogs, launchers and agents apart in the process table.

import { processes } from "../rig/system.js";

/** A launcher or an agent counts only if it is on one of the `sessions`. */
export async function pidsInRole(world, sessions, role) {
  const table = await processes();
  const runs = (process, job) => new RegExp(`^\\S*selfcycle ${job} ${world.state} `).test(process.command);
  // A launcher takes on its agent's command line, and keeps its own name.
  const showsSession = ({ command }) =>
    /^\S*(claude|codex)(\.js)? /.test(command) && sessions.some((session) => command.includes(session));
  const program = world.codex ? "codex" : "claude";
  // Between fork and exec, a program that the agent starts has the agent's name and command line.
  const isChildOfAgent = ({ parent }) =>
    table.some((it) => it.pid === parent && it.name === program && showsSession(it));
  const hasRole = {
    watchdog: (process) => runs(process, "watchdog"),
    dispatcher: (process) => runs(process, "dispatcher"),
    sweeper: (process) => runs(process, "sweeper"),
    launcher: (process) => runs(process, "launch") || (showsSession(process) && process.name === "selfcycle"),
    agent: (process) => showsSession(process) && process.name === program && !isChildOfAgent(process),
  }[role];
  return table.filter(hasRole).map(({ pid }) => pid);
}
