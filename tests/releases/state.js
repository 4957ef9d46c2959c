// A `SELFCYCLE_HOME` with one of everything that a release stores.

import fs from "node:fs";
import path from "node:path";

import { agentRuns, setUp, UNTIL_GO } from "../rig/steering.js";
import { descendants, kill, processes, signal, until } from "../rig/system.js";
import { armSweep, sweepSays } from "../rig/fleet.js";

/** What must read the same from the stored folder, however much later. */
export const READINGS = [["status"], ["logs"], ["chain"]];

export const FLAGS = "--effort low --disallowedTools WebFetch";

/** Stands for the world's folder in the stored JSON files. */
const WORLD = "/WORLD";

/** Leaves history, two remembered agents, an exemption, a waiting message, and a sweep and a cycle that hold. */
export async function storeEverything(world) {
  world.exportAtLogin();
  world.configure("# Kept for good.\n[history]\nkeep_days = 36500\n\n[limits]\nhold_secs = 600\n");
  await setUp(world);
  const pane = await world.agent();
  // An agent that has had no prompt can be restored without a transcript.
  const unprompted = await world.agent({ flags: FLAGS, prompted: false, name: "kept" });
  await world.cli("exempt", "--pane", unprompted.name);
  await world.cli("refresh", "--pane", pane.name, "--wait", "carry on");
  await world.cli("refresh", "--pane", pane.name, "--wait", "--check", "echo broken; false");
  agentRuns(world, pane, `selfcycle message 'the next step' >~/left; ${UNTIL_GO}`).catch(() => {});
  await until("the message", () => world.read("home/left"));
  await world.reaches(await world.arm("send", pane, "a prompt that holds"), "holding", /turn/);
  await sweepSays(world, await armSweep(world, "sweep", "--pane", pane.name, "swept"), /^running/);
  await world.logs(/in sweep[^]*turn to end/);

  // As in a power cut.
  const table = await processes();
  const ours = table.filter(({ command }) => command.includes(` ${world.state} `));
  const pids = [...ours, ...descendants(table, pane.serverPid)].map(({ pid }) => pid).concat(pane.serverPid);
  pids.forEach((pid) => signal(pid, "SIGSTOP"));
  for (const pid of pids) await kill(pid);
}

function copy(from, to, rewrite) {
  for (const name of fs.readdirSync(from, { recursive: true })) {
    const [source, target] = [path.join(from, name), path.join(to, name)];
    // The scripts of `setup` name the program's path, and are written anew by it.
    if (!fs.statSync(source).isFile() || name.endsWith(".sh")) continue;
    fs.mkdirSync(path.dirname(target), { recursive: true });
    if (name.endsWith(".json")) fs.writeFileSync(target, rewrite(fs.readFileSync(source, "utf8")));
    else fs.copyFileSync(source, target);
  }
}

export function saveHome(world, folder) {
  copy(world.env.SELFCYCLE_HOME, folder, (text) => text.replaceAll(world.folder, WORLD));
}

export function loadHome(world, folder) {
  copy(folder, world.env.SELFCYCLE_HOME, (text) => text.replaceAll(WORLD, world.folder));
}
