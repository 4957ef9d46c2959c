// Neither a prompt nor a secret goes where it should not.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { generateKeyPairSync, randomBytes } from "node:crypto";
import { once } from "node:events";
import fs from "node:fs";

import { beforeResume } from "../doubles/faults.js";
import { fullOnly, needsLinux, scenario } from "../rig/scenario.js";
import { killWithGuard, run, until } from "../rig/system.js";
import { root } from "../rig/world.js";

const random = (bytes = 12) => randomBytes(bytes).toString("hex");

/** Prints each of the words on its input, the first time that any process's arguments or variables have it. */
const SNOOP = String.raw`
  $| = 1; @words = split " ", <STDIN>; print "ready\n";
  while (1) {
    for $file (glob "/proc/[0-9]*/{cmdline,environ}") {
      open FILE, $file or next; local $/; $text = <FILE>;
      index($text, $_) >= 0 and !$seen{$_}++ and print "$_\n" for @words;
    }
    select undef, undef, undef, 0.002;
  }`;

/** Another user, where we may be one, who polls /proc. Returns a function that gives the words seen so far. */
async function snoop(world, words) {
  const user = process.getuid() === 0 ? { uid: 65534, gid: 65534 } : {};
  const child = spawn("perl", ["-e", SNOOP], { ...user, cwd: "/", env: { PATH: "/usr/bin:/bin" } });
  world.cleanups.push(() => child.kill("SIGKILL"));
  child.stdin.end(`${words.join(" ")}\n`);
  await once(child.stdout, "data", { signal: AbortSignal.timeout(30_000) });
  let seen = "";
  child.stdout.on("data", (chunk) => (seen += chunk));
  return () => seen.split("\n").filter(Boolean);
}

/** Checks every file of ours, and what the model was sent if `alsoModel`, for any dozen characters of a secret. */
async function assertKept(world, secrets, { alsoModel } = {}) {
  await world.watchdogsExit();
  const sent = alsoModel ? world.model.requests.map(({ text }) => text) : [];
  const everything = [...world.stored(), ...sent].join("").replace(/\\n|[\s|]/g, "");
  assert.match(everything, /\[redacted\]/);
  for (const [name, secret] of Object.entries(secrets)) {
    const leaked = secret.match(/.{12}|^.+$/g).filter((part) => everything.includes(part));
    assert.deepEqual(leaked, [], name);
  }
}

for (const route of ["on standard input", "typed, through a wrapper"]) {
  (route.startsWith("typed") ? fullOnly : scenario)(
    `a 100 KB prompt arrives whole and once ${route}, and another user never sees a word of it`,
    async (world) => {
      const pane = await world.agent({ size: [200, 50] });
      const before = await pane.agent();
      if (route.startsWith("typed")) beforeResume(world, ":");
      const words = [random(), random(), random()];
      const filler = "and so on, ".repeat(4600);
      const text = `${words[0]} ${filler}\n${words[1]} ${filler}`.padEnd(102_400 - words[2].length, "x ") + words[2];
      const seen = await snoop(world, [...words, before.sessionId]);

      await pane.assertDelivered(await world.arm("refresh", pane, "--prompt-file", "-", { input: text }), text);
      await pane.assertRestarted(before);
      // The new agent's arguments have the conversation's id, which shows that the polling works.
      await until("the conversation's id to be seen", () => seen().includes(before.sessionId));
      assert.deepEqual(seen(), [before.sessionId]);
    },
    { skip: needsLinux("/proc") },
  );
}

scenario(
  "a prompt and a check that were arguments are in no process's once the command has returned",
  async (world) => {
    const pane = await world.agent();
    const [word, checked, { sessionId }] = [random(), random(), await pane.agent()];
    await pane.draft("x");
    const cycle = await world.arm("refresh", pane, "--check", `: ${checked}; cat /proc/$$/cmdline >check`, word);
    const seen = await snoop(world, [word, sessionId]);
    await pane.press("BSpace");
    await pane.assertDelivered(cycle, word);
    await until("the conversation's id to be seen", () => seen().includes(sessionId));
    assert.deepEqual(seen(), [sessionId]);
    assert.match(world.read("home/project/check"), new RegExp(`^/bin/sh(?![^]*${checked})`));
  },
  { skip: needsLinux("/proc") },
);

scenario("an agent that had its prompt on standard input gives its editor the terminal", async (world) => {
  world.script("editor", `[ -t 0 ] && echo 'from the editor' >"$1"`);
  const pane = await world.agent({ prefix: "EDITOR=editor" });
  await pane.assertDelivered(await world.arm("refresh", pane, "piped"), "piped");
  await pane.ready();
  await pane.press("C-g");
  await until("the editor's text", async () => (await pane.box()) === "from the editor");
});

scenario("a wrapper keeps the terminal as its input, and the result says what typing changed", async (world) => {
  const pane = await world.agent();
  beforeResume(world, "[ -t 0 ] || exit 1");
  const cycle = await world.arm("refresh", pane, "a\tb");
  await pane.assertDelivered(cycle, "a    b");
  assert.match((await world.cycle(cycle)).reason, /typing turned its tabs into spaces/);
});

scenario("a failed check leaks neither a token in colour nor the end of a private key", async (world) => {
  const pane = await world.agent();
  const token = `ghp_${random(18)}`;
  const pem = generateKeyPairSync("rsa", { modulusLength: 2048 }).privateKey.export({ type: "pkcs8", format: "pem" });
  const output = `${pem}${"an ordinary line\n".repeat(190)}with \x1b[1;31m${token}\x1b[0m refused\n`;
  const cycle = await world.arm("refresh", pane, "--check", `cat ${world.write("output", output)}; false`);
  await world.reaches(cycle, "failed", /was told/);
  assert.match((await pane.prompts(cycle))[0].text, /an ordinary line\nwith \[redacted\] refused$/);
  await assertKept(world, { token, key: pem.split("\n").slice(1, -2).join("") }, { alsoModel: true });
});

scenario("a key that a draft wraps over its rows does not reach the journal", async (world) => {
  const pane = await world.agent({ size: [60, 36] });
  const key = random(48);
  await pane.draft(`use sk-ant-api03-${key} for it`);
  await world.reaches(await world.arm("refresh", pane, "--when", "now"), "done");
  assert.match(world.log, /discards this draft/);
  await assertKept(world, { key });
});

scenario(
  "the caller's own token stays out of the journal, also under a watchdog that another starts",
  async (world) => {
    const pane = await world.agent();
    const secrets = { refreshed: random(), swept: random() };
    await pane.draft("x");
    const text = `deploy with ${secrets.refreshed}`;
    const cycle = await world.arm("refresh", pane, text, { env: { CALLERS_TOKEN: secrets.refreshed } });
    await killWithGuard((await world.reaches(cycle, "holding", /draft/)).watchdog_pid);
    await pane.press("BSpace");
    await world.cli("doctor");
    await pane.assertDelivered(cycle, text);
    await world.cli("send", "--pane", pane.name, "--wait", secrets.swept, { env: { PLAIN: secrets.swept } });
    await assertKept(world, secrets);
  },
);

scenario("secrets with plain names, in headers and in an agent's files stay out of the journal", async (world) => {
  const names = ["variable", "header", "settings", "server", "serverHeader", "userSettings"];
  const secrets = Object.fromEntries(names.map((name) => [name, `${name.toLowerCase()}-${random(4)}`]));
  const settings = world.write("extra.json", { env: { STRIPE: secrets.settings } });
  const servers = world.write("servers.json", {
    mcpServers: {
      local: { command: "true", env: { LOGIN: secrets.server } },
      remote: { type: "http", url: world.model.url, headers: { Team: secrets.serverHeader } },
    },
  });
  world.write("home/.claude/settings.json", { env: { MAILER: secrets.userSettings } });
  const pane = await world.agent({
    prefix: `DATABASE=${secrets.variable} ANTHROPIC_CUSTOM_HEADERS='Team: ${secrets.header}'`,
    flags: `--settings ${settings} --mcp-config ${servers} --permission-mode manual`,
  });
  const all = Object.values(secrets).join(" and ");
  await pane.draft(all);
  await pane.assertDelivered(await world.arm("refresh", pane, "--when", "now", all), all);
  await assertKept(world, secrets);
});

scenario(
  "the sandbox runs nothing where it gets no namespaces",
  async (world) => {
    world.script("unshare", "echo 'unshare: Operation not permitted' >&2; exit 1");
    const sandboxed = await run(`${root}/tests/rig/sandbox.sh`, ["touch", world.path("ran")], { env: world.env });
    assert.deepEqual([sandboxed.code, fs.existsSync(world.path("ran"))], [1, false]);
    assert.match(sandboxed.stderr, /network would stay open.*not permitted/);
  },
  { skip: needsLinux("unshare") },
);
