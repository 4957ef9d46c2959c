// We never harm tmux, and its versions' differences never show. `--full` runs these on the oldest and the newest.

import assert from "node:assert/strict";
import fs from "node:fs";

import { crash, killServer, restored } from "../rig/lost.js";
import { fullOnly, scenario } from "../rig/scenario.js";
import { kill, until } from "../rig/system.js";

/** A second server's pane, in which a person has attached to the first with these flags. */
async function attach(world, pane, flags = "") {
  const viewer = await world.pane({
    server: ["-L", "viewer"],
    command: `TMUX= exec tmux attach ${flags}`,
    size: [160, 40],
  });
  await viewer.shows(/Understood/);
  pane.name = `tmux:default:${pane.id}`;
  return viewer;
}

async function assertServerLives(world, bystander) {
  await world.watchdogsExit();
  assert.equal(Number(await bystander.format("pid")), bystander.serverPid);
}

scenario("the server lives when a pane is closed during a hold", async (world) => {
  const [pane, bystander] = [await world.agent(), await world.pane()];
  await pane.draft("x");
  const cycle = await world.arm("refresh", pane, "never");
  await world.reaches(cycle, "holding", /draft/);
  await pane.tmux("kill-pane");
  await world.reaches(cycle, "failed", /no longer hosts/);
  await assertServerLives(world, bystander);
});

for (const fate of ["dies", "is closed"]) {
  scenario(`the server lives, and keeps none of our text, when a pane ${fate} just before a paste`, async (world) => {
    const [pane, bystander] = [await world.agent({ prefix: "exec" }), await world.pane()];
    await pane.tmux("set", "-w", "remain-on-exit", "on");
    const { pid } = await pane.agent();
    // Between our last look and the paste, which no pause point is.
    const strike = fate === "dies" ? `kill -9 ${pid}` : `tmux kill-pane -t ${pane.id}`;
    const isOver = `[ "$(tmux list-panes -a -f '#{&&:#{==:#D,${pane.id}},#{==:#{pane_dead},0}}')" = "" ]`;
    world.script(
      "tmux",
      `PATH=${process.env.PATH}
      if [[ $* == *paste-buffer* ]]; then ${strike}; until ${isOver}; do sleep 0.02; done; fi </dev/null
      exec tmux "$@"`,
    );
    await world.reaches(await world.arm("send", pane, "never"), "failed", /no longer hosts/);
    await assertServerLives(world, bystander);
    assert.equal(await world.tmux([], "list-buffers"), "");
  });
}

scenario("an agent that crashed in a pane that remains is revived there", async (world) => {
  world.exportAtLogin();
  const pane = await world.agent({ prefix: "exec" });
  await pane.tmux("set", "-w", "remain-on-exit", "on");
  const before = await pane.agent();
  await world.cli("list");
  await kill(before.pid);
  await until("the pane to be dead", async () => (await pane.format("pane_dead")) === "1");
  await pane.assertDelivered(await world.arm("refresh", pane, "--when", "now", "back"), "back");
  await pane.assertRestarted(before);
});

fullOnly("a prompt is submitted and erased under a read-only client, with extended keys on", async (world) => {
  await (await world.pane()).tmux("set", "-g", "extended-keys", "on");
  const pane = await world.agent();
  await attach(world, pane, `-r -t ${pane.id}`);
  await pane.assertDelivered(await world.arm("send", pane, "watched"), "watched");

  const pause = world.pauseAt("before-commit");
  const cycle = await world.arm("send", pane, "never\nsent");
  await pause.reached();
  await world.cli("abort", cycle);
  pause.release();
  await world.reaches(cycle, "aborted", /not sent$/);
  assert.equal(await pane.box(), "");
});

scenario(
  "a person at the multiplexer is told that they are needed, and the panes on view do not freeze for long",
  async (world) => {
    const pane = await world.agent({ flags: "--permission-mode manual" });
    const viewer = await attach(world, pane);
    await pane.say("{{bash:touch allowed}}");
    await pane.status("waiting");
    const calls = world.path("calls");
    world.script("tmux", `printf '%s\\n' "$*" >>${calls}; PATH=${process.env.PATH} exec tmux "$@"`);
    await world.arm("refresh", pane);
    await viewer.shows(/Selfcycle, tmux:%0 refresh needs_person: waiting for a person/);
    const keepsDrawing = (await pane.format("version")).match(/\d\.\d+/)[0] >= "3.6";
    assert.match(world.read(calls), keepsDrawing ? /display-message -C / : /display-message -d 2000 /);
  },
);

scenario("a restored session has its name and a useful size, and both of its agents", async (world) => {
  world.exportAtLogin();
  const name = String.raw`$work a\b`;
  const first = await world.agent({ name });
  const second = await world.agent();
  await world.tmux([], "move-window", "-d", "-s", second.id, "-t", `${await first.format("session_id")}:`);
  const workspaces = async () => (await world.json("list")).panes.map(({ workspace }) => workspace);
  assert.deepEqual(await workspaces(), [name, name]);
  await killServer(world, [first, second]);
  const [back] = await restored(world);
  assert.deepEqual(await workspaces(), [name, name]);
  assert.deepEqual([await back.format("window_width"), await back.format("window-size")], ["120", "latest"]);
});

scenario("a server is reached by its own program when the one on the PATH cannot talk to it", async (world) => {
  world.exportAtLogin();
  const pane = await world.agent();
  // The real one is installed by `tests/run.sh --tmux`. A server of 3.6 or later turns it away in these words.
  if (process.env.SELFCYCLE_OLDEST_TMUX) fs.symlinkSync(process.env.SELFCYCLE_OLDEST_TMUX, world.path("bin/tmux"));
  else world.script("tmux", "echo 'server exited unexpectedly' >&2; exit 1");
  await pane.assertDelivered(await world.arm("send", pane, "typed"), "typed");
  const before = await crash(world, pane);
  await pane.assertDelivered(await world.arm("refresh", pane, "revived"), "revived");
  await pane.assertRestarted(before);
});

scenario("a server that is too old is refused, whatever the client's version", async (world) => {
  const pane = await world.agent();
  world.script("tmux", `PATH=${process.env.PATH} exec tmux "\${@//'#{version}'/3.1c}"`);
  const { code, stdout } = await world.cli("refresh", "--pane", pane.name);
  assert.match(stdout, /its tmux server is version 3.1c; install 3.2 or later/);
  assert.equal(code, 3);
});
