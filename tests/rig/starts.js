// The ways in which people start an agent.

import fs from "node:fs";

import { realCodex } from "./codex.js";
import { realAgent } from "./world.js";

/** A program that passes requests on to the model. It writes its own address to the file that it is given. */
export function writeRelay(world) {
  return world.write(
    "relay.cjs",
    `const net = require("node:net");
     const server = net.createServer((near) => {
       const far = net.connect(${new URL(world.model.url).port}, "127.0.0.1");
       for (const end of [near, far]) end.on("error", () => [near, far].forEach((each) => each.destroy()));
       near.pipe(far).pipe(near);
     });
     server.listen(0, "127.0.0.1", () => require("node:fs").writeFileSync(process.argv[2], "http://127.0.0.1:" + server.address().port));`,
  );
}

/** Shell code that runs the agent behind a relay of its own. */
export function behindRelay(world) {
  return `address=$(mktemp); node ${writeRelay(world)} "$address" & trap "kill $!" EXIT
    until [ -s "$address" ]; do sleep 0.02; done
    ANTHROPIC_BASE_URL=$(cat "$address") ${realAgent} "$@"`;
}

/** Puts the program where a version manager would, and returns the folder that belongs on the PATH. */
export function installRelease(world, version, program = realAgent) {
  const folder = world.mkdir(`home/installs/claude/${version}/bin`);
  fs.rmSync(`${folder}/claude`, { force: true });
  fs.symlinkSync(program, `${folder}/claude`);
  return folder;
}

/** Writes a wrapper that is called `claude`, and returns the words that put the wrapper first on the PATH. */
function onPath(world, folder, body) {
  world.write(`${folder}/claude`, `#!/bin/bash\n${body}\n`, 0o755);
  return `PATH=${world.path(folder)}:$PATH`;
}

/** Each sets up the world, and returns what a person types in front of the agent's flags. */
export const STARTS = {
  "by name": () => "claude",
  "by its full path": () => realAgent,
  "through an alias": () => "alias work='claude --effort low'; eval work",
  "through a shell function": () => 'work() { FLAVOUR="quince; \\$x" command claude "$@"; }; work',
  "with many flags": (world) =>
    `claude --add-dir ${world.mkdir("home/project/library")} --append-system-prompt "Don't guess" --disallowedTools WebFetch --name quince`,
  "with limits": () => "umask 077; ulimit -Sn 4000; nice -n 3 claude",
  "through a wrapper that execs": (world) =>
    `${onPath(world, "execs", `export TEAM=pears; exec ${realAgent} --verbose "$@"`)} claude`,
  "through a wrapper that waits": (world) =>
    `${onPath(world, "waits", `export RUN_ID=$$-$(date +%s); ${realAgent} "$@"; echo bye`)} claude`,
  "through a script with temporary settings": (world) =>
    world.script(
      "work",
      `file=$(mktemp); trap 'rm "$file"' EXIT
       echo '{"permissions":{"deny":["WebSearch"]}}' >"$file"
       claude --settings "$file" "$@"`,
    ),
  "through a wrapper with a relay": (world) => `${onPath(world, "relays", behindRelay(world))} claude`,
  "through a wrapper that leaves a relay and execs"(world) {
    const body = behindRelay(world).replace(realAgent, `exec ${realAgent}`);
    return `${onPath(world, "leaves", body)} claude`;
  },
  "through a version manager": (world) => `PATH=${installRelease(world, "2.1.0")}:$PATH claude`,
  "with the folder's own variables"(world) {
    world.write("home/project/.envrc", "export DATABASE_URL=postgres://app:made-up-password@localhost/app\n");
    return ". ./.envrc; claude";
  },
  "through npx"(world) {
    const link = `${world.mkdir("home/project/node_modules/.bin")}/claude`;
    if (!fs.existsSync(link)) fs.symlinkSync(realAgent, link);
    world.write("home/project/package.json", {});
    return "npx --offline claude";
  },
  "through sh -c": () => `sh -c 'claude "$@"; echo bye' sh`,
};

/** Likewise, for Codex. */
export const CODEX_STARTS = {
  "by name": (codex) => codex,
  "by its full path": () => realCodex.script,
  "with limits": (codex) => `umask 077; ulimit -Sn 4000; nice -n 3 ${codex}`,
  "through a shell function": (codex) => `work() { FLAVOUR="quince; \\$x" command ${codex} --search "$@"; }; work`,
  "through sh -c": (codex) => `sh -c '${codex} "$@"; echo bye' sh`,
};
