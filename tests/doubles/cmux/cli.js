// The little of cmux's command line that its Claude wrapper and hooks use: `ping` and `hook EVENT`.

import { once } from "node:events";
import fs from "node:fs";
import { connect } from "node:net";
import { createInterface } from "node:readline";

import { quote } from "../../rig/system.js";

const { env } = process;
const SHIM = `"$([ -x "\${CMUX_CLAUDE_WRAPPER_SHIM:-}" ] && printf '%s' "$CMUX_CLAUDE_WRAPPER_SHIM" || printf claude)"`;

const socket = connect(env.CMUX_SOCKET_PATH).on("error", () => process.exit(1));
const lines = createInterface(socket);
setTimeout(() => process.exit(1), 10_000).unref();

async function call(method, params) {
  const prefix = env.CMUX_SOCKET_CAPABILITY ? `_cmux_capability_v1 ${env.CMUX_SOCKET_CAPABILITY} ` : "";
  socket.write(`${prefix}${JSON.stringify({ id: 1, method, params })}\n`);
  return JSON.parse((await once(lines, "line"))[0]);
}

/** The launch's flags, without its prompt or what chose its conversation. */
function launchFlags() {
  const [program, ...args] = Buffer.from(env.CMUX_AGENT_LAUNCH_ARGV_B64, "base64").toString().split("\0").slice(0, -1);
  const choosers = ["--resume", "--session-id"];
  const kept = (arg, at) => !choosers.includes(arg) && !choosers.includes(args[at - 1]);
  const beforePrompt = (arg, at) => !args.slice(0, at + 1).includes("--") && (at > 0 || arg.startsWith("-"));
  return [program, args.filter((arg, at) => kept(arg, at) && beforePrompt(arg, at))];
}

if (!(await call("system.ping")).ok) {
  const password = fs.readFileSync(`${env.HOME}/.local/state/cmux/socket-control-password`, "utf8").trim();
  await call("auth.login", { password });
}
const [command, event] = process.argv.slice(2);
if (command === "hook") {
  const { session_id, cwd } = JSON.parse(fs.readFileSync(0, "utf8"));
  const target = { surface_id: env.CMUX_SURFACE_ID, checkpoint_id: session_id, source: "agent-hook" };
  const [program, flags] = launchFlags();
  const folder = quote(env.CMUX_AGENT_LAUNCH_CWD);
  const resume = [SHIM, ...["--resume", session_id, ...flags].map(quote)].join(" ");
  await (event === "SessionEnd"
    ? call("surface.resume.clear", target)
    : call("surface.resume.set", {
        ...target,
        kind: "claude",
        command: `cd -- ${folder} 2>/dev/null || [ ! -d ${folder} ] && /bin/sh -c ${quote(resume)}`,
        cwd: env.CMUX_BINDS_AT === "SessionStart" ? cwd : env.CMUX_AGENT_LAUNCH_CWD,
        environment: null,
        launch_command: {
          launcher: "claude",
          executable_path: program,
          arguments: [program, ...flags],
          working_directory: env.CMUX_AGENT_LAUNCH_CWD,
        },
      }));
}
socket.destroy();
