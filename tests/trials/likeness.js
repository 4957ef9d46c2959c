// Whether an agent is the same as before, by the system's own account. It shares no code with Selfcycle.

import { execFileSync } from "node:child_process";
import fs from "node:fs";

/** Set anew by each shell, terminal or run of a wrapper. The way to the model is proved by the replies. */
const FLEETING = /^(_|SHLVL|OLDPWD|PS1|COLUMNS|LINES|TMUX.*|CMUX_.*|SELFCYCLE_CMUX_PANE|RUN_ID|ANTHROPIC_BASE_URL)$/;
/** These describe one run of npx, and a restore after a crash has no such run. */
const OF_NPX_RUN = /^(INIT_CWD|npm_(command|lifecycle_.*|package_.*|config_(npm_version|user_agent)))$/;
/** Each new surface puts these on the PATH. */
const CMUX_FOLDERS = /[^:]*\/cmux(\.app|-cli-shims)\/[^:]*:/g;
const STATUS_LINES = /^(Umask|Uid|Gid|Groups|CapEff|NoNewPrivs|Seccomp):.*/gm;

/** In cmux, a restart goes through cmux's shim, which adds its hooks and `NODE_OPTIONS`. */
function ownSettings(value) {
  const settings = JSON.parse(value.startsWith("{") ? value : fs.readFileSync(value, "utf8"));
  if (settings.__cmux) for (const key of ["__cmux", "hooks"]) delete settings[key];
  return JSON.stringify(settings);
}

/** Each flag with its values. The content of a settings file counts, and its path does not. */
function flagsOf(words) {
  // Codex comes back with other flags on purpose. Its rollout shows what they have led to.
  if (words[0].endsWith("codex")) return { conversation: words.at(-1) };
  const flags = {};
  let name;
  for (const word of words) {
    if (word.startsWith("--")) flags[(name = word)] = "";
    else if (name) flags[name] += name === "--settings" ? ownSettings(word) : word;
  }
  if (flags["--settings"] === "{}") delete flags["--settings"];
  const { "--resume": resumed, "--session-id": begun, "--permission-mode": mode, ...rest } = flags;
  return { ...rest, conversation: resumed ?? begun, mode: mode === "default" ? "manual" : mode };
}

/** Every fact that must outlast a restart, by name. Without `/proc`, only the flags can be read. */
export function portrait(pid) {
  if (process.platform !== "linux")
    return flagsOf(execFileSync("ps", ["-ww", "-o", "command=", "-p", pid], { encoding: "utf8" }).trim().split(" "));
  const read = (file) => fs.readFileSync(`/proc/${pid}/${file}`, "utf8");
  const link = (file) => fs.readlinkSync(`/proc/${pid}/${file}`);
  const variables = read("environ")
    .split("\0")
    .map((entry) => entry.match(/^([^=]+)=(.*)$/s)?.slice(1) ?? ["_"])
    .filter(
      ([name, value]) => !FLEETING.test(name) && !OF_NPX_RUN.test(name) && !value.includes("cmux-claude-node-options"),
    );
  return {
    ...flagsOf(read("cmdline").split("\0").slice(0, -1)),
    ...Object.fromEntries(variables.map(([name, value]) => [`$${name}`, value.replace(CMUX_FOLDERS, "")])),
    ...Object.fromEntries(
      read("status")
        .match(STATUS_LINES)
        .map((line) => line.split(":")),
    ),
    ...Object.fromEntries(["ns/mnt", "ns/net", "ns/user", "cwd", "exe"].map((name) => [name, link(name)])),
    limits: read("limits"),
    nice: read("stat").split(") ").at(-1).split(" ")[16],
  };
}

export function differences(before, after) {
  const names = [...new Set([...Object.keys(before), ...Object.keys(after)])];
  return names
    .filter((name) => before[name] !== after[name])
    .map((name) => `${name}: ${before[name]} → ${after[name]}`);
}
