// What we do for a Mac that Linux can still show.

import assert from "node:assert/strict";
import fs from "node:fs";

import { scenario } from "../rig/scenario.js";
import { kill, quote, run, until } from "../rig/system.js";
import { root } from "../rig/world.js";

scenario("on a Mac, run.sh opens a bundle, and needs neither tmux nor Homebrew", async (world) => {
  const clone = world.mkdir("clone");
  for (const name of ["run.sh", "scripts"]) fs.cpSync(`${root}/${name}`, `${clone}/${name}`, { recursive: true });
  world.mkdir("clone/ui");
  world.mkdir("clone/target/release");
  fs.symlinkSync(`${world.programs}/selfcycle`, `${clone}/target/release/selfcycle`);
  // Doubles for the Mac's own programs, on a PATH with no tmux.
  const tools = world.mkdir("tools");
  const doubles = {
    uname: "echo Darwin",
    cargo: `echo '{"target_directory":"${clone}/target"}'`,
    npm: "",
    npx: "",
    open: "",
  };
  for (const [name, body] of Object.entries(doubles))
    world.write(`tools/${name}`, `#!/bin/sh\necho "${name} $*" >>${quote(world.path("calls"))}\n${body}\n`, 0o755);
  for (const name of ["bash", "dirname", "gzip", "mkdir", "rm", "sed"])
    fs.symlinkSync(["/bin", "/usr/bin"].map((folder) => `${folder}/${name}`).find(fs.existsSync), `${tools}/${name}`);
  fs.symlinkSync(process.execPath, `${tools}/node`);

  const { code, stderr } = await run(`${clone}/run.sh`, [], { env: { ...world.env, PATH: tools } });
  assert.equal(code, 0, stderr);
  assert.match(world.read("calls"), /^npx .* bundle --features desktop --bundles app$/m);
  assert.ok(world.read("calls").endsWith(`open -n ${clone}/target/release/bundle/macos/Selfcycle.app\n`));
});

scenario("doctor looks for the program on the login shell's PATH, as agents do", async (world) => {
  const { checks } = await world.json("doctor", { env: { PATH: process.env.PATH } });
  assert.equal(checks.find(({ name }) => name === "program").detail, world.path("bin/selfcycle"));
});

scenario("after a crash, each screen's keyboard modes and the theme reports are switched off", async (world) => {
  const pane = await world.agent();
  await world.reaches(await world.arm("refresh", pane), "done");
  await pane.tmux("pipe-pane", `cat >${quote(world.path("output"))}`);
  await kill((await pane.ready()).pid);
  await until("the reset", () => world.read("output").includes("\x1b[<99u\x1b[?1049l\x1b[<99u"));
  assert.ok(world.read("output").includes("\x1b[?2031l"));
});
