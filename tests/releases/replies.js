// Gets each kind of `--json` reply, and reduces it to what a script may rely on.

import { crash } from "../rig/lost.js";
import { agentRuns, pausesWith, UNTIL_GO, go } from "../rig/steering.js";
import { killWithGuard, until } from "../rig/system.js";

/** Fields whose very words are documented. Of any other string, only the type is. */
const WORDS = new Set(["kind", "level", "mode", "mux", "source", "state", "submitted_by", "type", "verdict"]);

/** Lists whose middle depends on timing. */
const LOGS = new Set(["events", "log"]);

export function shape(value, field) {
  if (Array.isArray(value)) {
    const items = LOGS.has(field) && value.length > 2 ? [value.at(-1)] : value;
    return [...new Set(items.map((item) => JSON.stringify(shape(item, field))))].map((text) => JSON.parse(text));
  }
  if (value && typeof value === "object") {
    return Object.fromEntries(Object.entries(value).map(([name, inner]) => [name, shape(inner, name)]));
  }
  return value === null || typeof value === "boolean" || WORDS.has(field) ? value : `<${typeof value}>`;
}

/** Returns `ask`, which notes a command's exit code and the shape of its last line, and those notes. */
function recorder(world) {
  const replies = {};
  const note = (name, code, stdout) => {
    const reply = JSON.parse(stdout.trim().split("\n").at(-1));
    replies[name] = { code, reply: shape(reply) };
    return reply;
  };
  const ask = async (name, ...args) => {
    const { code, stdout } = await world.cli("--json", ...args);
    return note(name, code, stdout);
  };
  return { replies, note, ask };
}

export async function repliesInTmux(world) {
  const { replies, note, ask } = recorder(world);
  world.exportAtLogin();
  pausesWith(world);
  await ask("setup", "setup");
  const pane = await world.agent({ prefix: "CLAUDE_CODE_NO_FLICKER=1" });
  const here = ["--pane", pane.name];
  await world.pane();

  await ask("list", "list");
  await ask("refresh --dry-run", "refresh", ...here, "--dry-run");
  const { cycle } = await ask("refresh --wait", "refresh", ...here, "--wait", "one");
  await ask("status of a cycle", "status", cycle);
  await ask("logs", "logs", cycle);
  await ask("logs --follow", "logs", cycle, "--follow");
  await ask("send --wait", "send", ...here, "--wait", "two");
  await ask("status of a compaction", "status", (await ask("compact --wait", "compact", ...here, "--wait")).cycle);
  // An idle agent is not asked for a checkpoint.
  await pane.say("{{hold:turn}}");
  await pane.status("busy");
  const pausing = ask("pause --wait", "pause", ...here, "--wait");
  await world.logs(/queued behind/);
  world.model.release("turn");
  await pausing;
  await ask("checkpoints", "checkpoints");
  await ask("resume --wait", "resume", ...here, "--wait");
  await ask("pause --all --wait", "pause", "--all", "--wait");
  await ask("resume --all --wait", "resume", "--all", "--wait");
  await ask("send --wait, unanswered", "send", ...here, "--wait", "{{error:400}}");
  await ask("list, stopped on an error", "list");
  await ask("continue --all --wait", "continue", "--all", "--wait");
  await ask("sweep --dry-run", "sweep", "--dry-run");
  await ask("sweep, with nothing to do", "sweep", "--outdated");
  const { sweep } = await ask("sweep --wait", "sweep", "--wait");
  await ask("status of a sweep", "status", sweep);

  await pane.draft("x");
  const held = await ask("refresh", "refresh", ...here);
  await world.reaches(held.cycle, "holding", /draft/);
  await ask("status", "status", "--limit", "0");
  await ask("refusal", "refresh", ...here);
  await ask("abort", "abort", held.cycle);
  await ask("abort, too late", "abort", cycle);
  const orphan = await ask("send", "send", ...here, "three");
  await killWithGuard((await world.reaches(orphan.cycle, "holding", /draft/)).watchdog_pid);
  await ask("doctor", "doctor");
  await ask("proceed", "proceed", orphan.cycle);
  await pane.press("BSpace");
  await world.reaches(orphan.cycle, "done");

  const leaving = agentRuns(world, pane, `selfcycle --json message next >~/left; ${UNTIL_GO}`);
  note("message", 0, await until("the message", () => world.read("home/left")));
  await ask("chain", "chain");
  await ask("chain --stop", "chain", "--stop", ...here);
  go(world);
  await leaving;

  await ask("send --reply", "send", ...here, "--reply", "four");
  await ask("wait", "wait", ...here);
  await ask("reply", "reply", ...here);
  await ask("send --all --in", "send", "--all", "--in", "1h", "five");
  await ask("queue", "queue");
  await ask("queue cancel", "queue", "cancel", "--all", ...here);
  await ask("next", "next");

  await ask("send --command", "send", ...here, "--command", "/reload-plugins");

  await ask("exempt", "exempt", ...here);
  await ask("focus", "focus", ...here);
  await ask("screen", "screen", ...here);
  await ask("manual", "manual");
  await ask("completions", "completions", "bash");
  await ask("error", "status", "nope");
  const watch = world.background("--json", "watch");
  note("watch", 0, (await watch.says(/.*has started.*\n/))[0]);
  await ask("relaunch", "relaunch");
  await watch.code;

  await crash(world, pane);
  await ask("list, with a lost agent", "list");
  await ask("restore --dry-run", "restore", "--dry-run");
  await ask("restore --wait", "restore", "--wait");
  await crash(world, pane);
  await ask("restore --forget", "restore", "--forget");
  await ask("setup --remove", "setup", "--remove");
  return replies;
}

export async function repliesInCmux(world) {
  const { replies, ask } = recorder(world);
  const pane = await world.agent();
  await pane.bound((await pane.agent()).sessionId);
  await ask("list", "list");
  await ask("refresh --dry-run", "refresh", "--pane", pane.name, "--dry-run");
  await ask("doctor --probe", "doctor", "--probe");
  return replies;
}
