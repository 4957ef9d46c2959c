// Agents that cost almost nothing, for a fleet larger than memory would hold. Each is a waiting process with a copy of a
// real agent's status file and transcript. Linux only.

import { randomUUID } from "node:crypto";
import fs from "node:fs";
import path from "node:path";

/** `original` is the pane of a real agent. Returns a function that sets the new agent's status. */
export async function simulatedAgent(world, original, name) {
  const [status, transcript] = [await original.agent(), await original.transcript()];
  const program = world.path("simulated/claude");
  if (!fs.existsSync(program)) fs.copyFileSync("/bin/cat", `${world.mkdir("simulated")}/claude`);
  const cwd = world.mkdir(`home/project/${name}`);
  const pid = await (
    await world.pane({ name, cwd, command: `PATH=${path.dirname(program)}:$PATH; exec claude` })
  ).rootPid();

  const sessionId = randomUUID();
  const records = world.read(transcript).replaceAll(status.sessionId, sessionId);
  world.write(`home/.claude/projects/${path.basename(path.dirname(transcript))}/${sessionId}.jsonl`, records);
  const procStart = world.read(`/proc/${pid}/stat`).split(") ").at(-1).split(" ")[19];
  const own = { ...status, pid, procStart, sessionId, cwd, startedAt: Date.now() };
  const file = path.join(world.mkdir("home/.claude/sessions"), `${pid}.json`);
  const setStatus = (status, at = Date.now()) =>
    fs.writeFileSync(file, JSON.stringify({ ...own, status, statusUpdatedAt: at }));
  setStatus("idle");
  return setStatus;
}
