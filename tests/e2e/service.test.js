// `watch` as a user service. No service manager can run in the sandbox, so systemd's own parser reads the unit, and a
// double starts what the parser found.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import fs from "node:fs";

import { needsLinux, scenario } from "../rig/scenario.js";
import { run, until } from "../rig/system.js";
import { API_KEY, programs } from "../rig/world.js";

const UNIT = "home/.config/systemd/user/selfcycle-watch.service";
const skip = needsLinux("systemd");

async function parsed(world) {
  const env = { ...world.env, SYSTEMD_LOG_LEVEL: "debug" };
  const { code, stdout, stderr } = await run("systemd-analyze", ["--user", "verify", world.path(UNIT)], { env });
  assert.equal(code, 0, stderr);
  assert.doesNotMatch(stderr, /selfcycle-watch\.service:\d+:/);
  const variables = [...stdout.matchAll(/^\t+Environment: (\w+)=(.*)/gm)].map((match) => match.slice(1));
  return { command: stdout.match(/Command Line: (.*)/)[1], env: Object.fromEntries(variables) };
}

scenario(
  "one command installs the service, which starts with a mistake in the config, and one removes it",
  async (world) => {
    const program = `${world.mkdir(`it's "100%" odd`)}/selfcycle`;
    fs.copyFileSync(`${programs}/selfcycle`, program);
    world.env.PATH += ":/a b/50%/$HOME";
    world.script("systemctl", `echo "$*" >>${world.path("calls")}`);
    const installing = run(program, ["watch", "--install"], { env: world.env });

    await until("the start", () => world.read("calls").includes("--user restart selfcycle-watch.service"));
    const { command, env } = await parsed(world);
    assert.deepEqual([env.PATH, world.read(UNIT).includes(API_KEY)], [world.env.PATH, false]);
    world.configure("[rules]\nrevive = maybe");
    // systemd turns each $$ into $ as it starts the command.
    const service = spawn("/bin/sh", ["-c", `exec ${command.replaceAll("\\$\\$", "\\$")}`], {
      env: { HOME: world.home, ...env },
    });
    world.cleanups.push(() => service.kill());
    const { code, stdout } = await installing;
    assert.equal(code, 0, stdout);
    await world.logs(/config\.toml.*line 2/);
    assert.equal(service.exitCode, null);

    assert.equal((await world.cli("watch", "--remove")).code, 0);
    assert.match(world.read("calls"), /--user enable selfcycle-watch[^]*--user disable --now selfcycle-watch/);
    assert.ok(!world.exists(UNIT));
  },
  { skip },
);

scenario(
  "with no service manager, nothing is left installed",
  async (world) => {
    const { code, stdout, stderr } = await world.cli("watch", "--install");
    assert.deepEqual([code, world.exists(UNIT)], [3, false]);
    assert.match(stdout + stderr, /systemctl --user daemon-reload` failed [^]*selfcycle supervise/);
  },
  { skip },
);
