// Other machines: each is a world of its own, behind a real sshd on loopback.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import fs from "node:fs";
import path from "node:path";

import { Link } from "./link.js";
import { freePort, run, until } from "./system.js";
import { root, World } from "./world.js";

const SSHD_ROOT = fs.existsSync("/usr/sbin/sshd") ? "" : path.join(root, "target/sshd");

async function newKey(world, name) {
  const file = world.path(`ssh/${name}`);
  world.mkdir("ssh");
  for (const old of [file, `${file}.pub`]) fs.rmSync(old, { force: true });
  const { code, stderr } = await run("ssh-keygen", ["-q", "-t", "ed25519", "-N", "", "-C", name, "-f", file]);
  assert.equal(code, 0, stderr);
  return world.read(`${file}.pub`);
}

/** ssh finds its files by the account's home and not by HOME, so the world's `ssh` names every file. */
async function furnishSsh(world) {
  if (world.exists("ssh/config")) return;
  await newKey(world, "id");
  const settings = `Host *
    IdentityFile ${world.path("ssh/id")}
    IdentitiesOnly yes
    IdentityAgent none
    UserKnownHostsFile ${world.path("ssh/known_hosts")}
    GlobalKnownHostsFile /dev/null
    KexAlgorithms curve25519-sha256\n`;
  world.write("ssh/config", settings);
  world.script("ssh", `exec /usr/bin/ssh -F ${world.path("ssh/config")} "$@"`);
}

/** Starts the machine's sshd, which lets the world `near` in. */
async function startSshd(far, near) {
  const { HOME, SELFCYCLE_HOME, XDG_RUNTIME_DIR, TMUX_TMPDIR, TMPDIR } = far.env;
  const variables = Object.entries({ HOME, SELFCYCLE_HOME, XDG_RUNTIME_DIR, TMUX_TMPDIR, TMPDIR });
  const helpers = { SshdSessionPath: "sshd-session", SshdAuthPath: "sshd-auth" };
  const unpacked = Object.entries(helpers)
    .map(([option, name]) => [option, `${SSHD_ROOT}/usr/lib/openssh/${name}`])
    .filter(([, file]) => fs.existsSync(file));
  far.sshdPort = await freePort();
  const config = `ListenAddress 127.0.0.1:${far.sshdPort}
    HostKey ${far.path("ssh/host")}
    AuthorizedKeysFile ${far.write("ssh/authorized_keys", near.read("ssh/id.pub"))}
    SetEnv ${variables.map((pair) => pair.join("=")).join(" ")}
    PidFile none
    StrictModes no
    UsePAM no
    PermitUserRC no
    MaxStartups 100
    ${unpacked.map((pair) => pair.join(" ")).join("\n")}\n`;
  const sshd = spawn(`${SSHD_ROOT}/usr/sbin/sshd`, ["-D", "-e", "-f", far.write("ssh/sshd_config", config)]);
  let said = "";
  sshd.stderr.on("data", (chunk) => (said += chunk));
  await until("sshd", () => {
    assert.equal(sshd.exitCode, null, said);
    return said.includes("Server listening");
  });
}

/** Lets `ssh NAME` in the world `near` reach the machine `far`, over a link of its own. */
export async function linkTo(near, far, name, settings = "") {
  const link = await Link.to(far.sshdPort);
  near.cleanups.push(() => link.stop());
  const entry = `Host ${name}\nHostName 127.0.0.1\nPort ${link.port}\nHostKeyAlias ${name}\n${settings}\n`;
  near.write("ssh/config", entry + near.read("ssh/config"));
  fs.appendFileSync(near.path("ssh/known_hosts"), `${name} ${far.read("ssh/host.pub")}`);
  return link;
}

/** A machine that `ssh NAME` reaches, with Selfcycle in ~/.local/bin. It is in no config yet, and ends with `near`. */
export async function machine(near, name) {
  const far = await World.create(near.programs);
  near.cleanups.push(() => far.destroy());
  near.others.push(far);
  return makeReachable(near, far, name);
}

/** Makes the world `far` a machine that `ssh NAME` reaches from `near`. */
export async function makeReachable(near, far, name) {
  await furnishSsh(near);
  fs.symlinkSync(path.join(far.programs, "selfcycle"), path.join(far.mkdir("home/.local/bin"), "selfcycle"));
  await newKey(far, "host");
  await startSshd(far, near);
  return Object.assign(far, { link: await linkTo(near, far, name), changeHostKey: () => newKey(far, "host") });
}

export function configureHost(world, name, keys = "") {
  world.configure(`${world.read("selfcycle/config.toml")}\n[hosts.${name}]\nssh = "${name}"\n${keys}\n`);
}

/** A machine that is in the world's config. */
export async function host(near, name, keys) {
  const far = await machine(near, name);
  configureHost(near, name, keys);
  return far;
}

/** An agent with this name, which sets no mark at its start for a sweep to wait on. */
export function agentNamed(world, name, options) {
  const cwd = world.mkdir(`home/project/${name}`);
  return world.agent({ name, cwd, prefix: "CLAUDE_CODE_NO_FLICKER=1", ...options });
}

/** The id that an armed cycle has on its own machine. */
export function armedOn(name, { code, stdout, stderr }) {
  assert.equal(code, 0, stdout + stderr);
  return stdout.match(new RegExp(`^SELFCYCLE_ARMED mode=\\w+ cycle=${name}/(\\w+) pane=${name}/`))[1];
}
