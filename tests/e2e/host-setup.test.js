// Adding a host, and each way in which one cannot be used.

import assert from "node:assert/strict";
import fs from "node:fs";

import { configureHost, host, linkTo, machine } from "../rig/hosts.js";
import { inTurn, scenario } from "../rig/scenario.js";

const said = ({ stdout, stderr }) => (stdout + stderr).replace(/\s+/g, " ");

scenario("hosts add writes only a machine that answers, and keeps the rest of the config", async (world) => {
  const box = await machine(world, "box");
  const config = "# mine\r\n[history]\r\nkeep_days = 9\r\n";
  world.configure(config);
  await linkTo(world, box, "twin");

  for (const [args, code] of [
    [["bxo.invalid"], 3],
    [["local"], 2],
    [["a/b"], 2],
    [["box", "--", "-oProxyCommand=true"], 2],
  ]) {
    assert.equal((await world.cli("hosts", "add", ...args)).code, code, args.join(" "));
  }
  assert.equal(world.read("selfcycle/config.toml"), config);

  assert.match(said(await world.cli("hosts", "add", "box")), /^Added box/);
  assert.equal(world.read("selfcycle/config.toml"), `${config}\r\n[hosts.box]\r\nssh = "box"\r\n`);
  assert.match(said(await world.cli("hosts")), /box box \S+ answers/);
  assert.match(said(await world.cli("hosts", "add", "twin")), /it is the same as box/);
  const ourselves = `env SELFCYCLE_HOME=${world.env.SELFCYCLE_HOME} ${world.bin}/selfcycle`;
  assert.match(said(await world.cli("hosts", "add", "twin", "--command", ourselves)), /same as this machine/);

  assert.equal((await world.cli("hosts", "remove", "box")).code, 0);
  assert.equal(world.read("selfcycle/config.toml"), config);
});

scenario("a changed or unknown host key is refused, and no question is ever asked", async (world) => {
  const box = await host(world, "box");
  assert.equal((await world.cli("list")).code, 0);
  const known = world.read("ssh/known_hosts");
  const isRefused = async (why) => {
    const { kind, can_retry, refusal } = await world.json("send", "-p", "box/api", "hello");
    assert.deepEqual([kind, can_retry], ["host_unusable", false]);
    assert.match(refusal, why);
    assert.match(said(await world.cli("doctor")), new RegExp(`FAIL host box box is unreachable: ${why.source}`));
  };

  // In a terminal, where ssh could ask.
  world.write("ssh/known_hosts", "");
  const terminal = await world.pane();
  await terminal.shell("selfcycle hosts; echo code $?");
  await terminal.shows(/does not know its host key[^]*code 1/);
  assert.equal(world.read("ssh/known_hosts"), "");

  world.write("ssh/known_hosts", known);
  const authorized = box.read("ssh/authorized_keys");
  box.write("ssh/authorized_keys", "");
  await isRefused(/ssh cannot log in without asking you; run `ssh box` in a terminal/);

  const { connections } = box.link;
  assert.match(said(await world.cli("list")), /cannot log in/);
  assert.equal(box.link.connections, connections, "a list tried a login that has just failed");

  box.write("ssh/authorized_keys", authorized);
  await box.changeHostKey();
  await isRefused(/its host key has changed, so ssh refuses it; run `ssh box` in a terminal/);
  assert.equal(world.read("ssh/known_hosts"), known);
});

scenario("the person's jump host is used, and their settings for a terminal do no harm", async (world) => {
  const [gate, box] = [await machine(world, "gate"), await machine(world, "direct")];
  await linkTo(world, box, "box", "ProxyJump gate\nRequestTTY force\nRemoteCommand tmux attach\nLogLevel QUIET");
  box.write("home/.bashrc", "echo Welcome; printf 'no line break'; echo careful >&2");
  configureHost(world, "box");
  assert.deepEqual([(await world.cli("list")).code, gate.link.connections], [0, 1]);

  gate.write("ssh/authorized_keys", "");
  const terminal = await world.pane();
  await terminal.shell("selfcycle hosts; echo code $?");
  await terminal.shows(/cannot log in without asking you[^]*code 1/);
});

scenario("doctor says what is wrong with a host's Selfcycle, and its text is not trusted", async (world) => {
  const box = await host(world, "box");
  const program = "home/.local/bin/selfcycle";
  const real = fs.realpathSync(box.path(program));
  const hello = (fields) => `echo '${JSON.stringify({ type: "hello", version: "9.0.0", identity: "x", ...fields })}'`;
  const current = hello({ protocol: 1, oldest_protocol: 1 });
  const install = (script) => box.write(program, `#!/bin/sh\n${script}\n`, 0o755);
  const faults = {
    "is missing there": () => box.remove(program),
    "too old to serve": () => install(`exec ${real} no-such-command`),
    "9.0.0 is too new for ours": () => install(`${hello({ protocol: 9, oldest_protocol: 8 })}; cat >/dev/null`),
    "cannot be understood": () => install(`${current}; read a; read b; echo nonsense; cat >/dev/null`),
    "over 16 MB in one message": () => install(`${current}; read a; read b; tr '\\0' x </dev/zero`),
  };
  await inTurn(Object.keys(faults), async (words) => {
    faults[words]();
    const result = await world.cli("doctor");
    assert.equal(result.code, 1);
    assert.match(said(result), new RegExp(`FAIL host box .*${words}`));
  });

  // A newer version, with messages and fields that we do not know, and text that a terminal would act on.
  const edits = [
    's/"protocol":1/"protocol":7/',
    's/"problems":\\[\\]/"novelty":1,"problems":["\\\\u001b]0;owned\\\\u0007 and `selfcycle restore`"]/',
    's/^{"id"/{"type":"novelty"}\\n&/',
  ];
  install(`${real} serve | sed -u ${edits.map((edit) => `-e '${edit}'`).join(" ")}`);
  assert.deepEqual((await world.json("list", "--host", "box")).problems, [
    "on box: ]0;owned and `selfcycle --host box restore`",
  ]);
});
