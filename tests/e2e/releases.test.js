// What each release printed and stored, as tests/releases/record.js recorded it from that release's own program.

import assert from "node:assert/strict";
import fs from "node:fs";
import { isDeepStrictEqual } from "node:util";

import { repliesInCmux, repliesInTmux } from "../releases/replies.js";
import { FLAGS, loadHome } from "../releases/state.js";
import { machine } from "../rig/hosts.js";
import { sameFields } from "../rig/journal.js";
import { crash } from "../rig/lost.js";
import { addServer, BROKEN_CODE } from "../rig/mcp.js";
import { inCmux, scenario } from "../rig/scenario.js";
import { root } from "../rig/world.js";

const RELEASES = fs.readdirSync(`${root}/tests/fixtures/releases`).map((name) => ({
  name,
  folder: `${root}/tests/fixtures/releases/${name}`,
}));

const recorded = ({ folder }, file) => JSON.parse(fs.readFileSync(`${folder}/${file}`));

/** What `expected` has and `actual` lacks. A later version may add fields, and items to a list. */
function missing(actual, expected, place = "") {
  if (Array.isArray(expected) && Array.isArray(actual)) {
    const nearest = (item) =>
      actual.map((other) => missing(other, item, `${place}[]`)).sort((a, b) => a.length - b.length);
    return expected.flatMap((item) => nearest(item)[0] ?? [`${place} is empty`]);
  }
  if (expected?.constructor === Object && actual?.constructor === Object) {
    return Object.entries(expected).flatMap(([name, value]) => missing(actual[name], value, `${place}/${name}`));
  }
  return isDeepStrictEqual(actual, expected)
    ? []
    : [`${place} is ${JSON.stringify(actual)}, was ${JSON.stringify(expected)}`];
}

function assertKeeps(replies, file) {
  for (const release of RELEASES) assert.deepEqual(missing(replies, recorded(release, file)), [], release.name);
}

/** The JSON fields that the manual shows, and that none of the replies has. */
function fieldsOnlyInManual(replies) {
  const [, notation] = fs.readFileSync(`${root}/docs/commands.md`, "utf8").match(/## JSON[^]*?```([^]*?)```/);
  const fields = [...new Set(notation.match(/(?<=[{,]\s*")[a-z_]+(?=")/g))];
  assert.ok(fields.length > 50);
  return fields.filter((field) => !JSON.stringify(replies).includes(`"${field}":`));
}

scenario("each --json reply has what it was released with, and every field that the manual shows", async (world) => {
  const replies = await repliesInTmux(world);
  assertKeeps(replies, "replies-tmux.json");
  // The next test shows that we still give the fields that only cmux has.
  const inCmuxOnly = RELEASES.map((release) => recorded(release, "replies-cmux.json"));
  const hidden = { env: { SELFCYCLE_TEST_HIDDEN: "claude" } };
  const loss = await world.json("refresh", "--dry-run", "--pane", (await world.agent()).name, hidden);
  addServer(world, "notes", BROKEN_CODE);
  const servers = await world.json("refresh", "--wait", "--pane", world.panes.at(-1).name);
  const handoff = await world.json("handoff", "--wait", "--pane", world.panes.at(-1).name);
  await crash(world, world.panes.at(-1));
  const report = await world.json("report");
  await machine(world, "box");
  const hosts = [];
  for (const command of ["hosts add box", "list", "hosts remove box"])
    hosts.push(await world.json(...command.split(" ")));
  assert.deepEqual(fieldsOnlyInManual([replies, inCmuxOnly, loss, servers, handoff, report, hosts]), []);
});

inCmux("each reply that tells of cmux has what it was released with", async (world) => {
  assertKeeps(await repliesInCmux(world), "replies-cmux.json");
});

for (const release of RELEASES) {
  scenario(`the state folder that ${release.name} wrote opens whole, and its lost agent comes back`, async (world) => {
    loadHome(world, `${release.folder}/home`);
    const readings = recorded(release, "readings.json");
    for (const [command, expected] of Object.entries(readings)) {
      assert.deepEqual(sameFields(await world.json(command), expected), expected, command);
    }

    // Their panes have gone, and their limits may have passed. Either verdict needs the plan to have been read.
    await world.cli("doctor");
    const open = readings.status.cycles.filter(({ ended_at }) => !ended_at);
    assert.equal(open.length, 2);
    for (const { id } of open) await world.reaches(id, "failed", /no longer hosts|hold expired/);

    const { lost } = await world.json("list");
    const { session_id } = lost.find(({ binding }) => binding.command.includes(FLAGS)).binding;
    world.exportAtLogin();
    // The model that the release was recorded with had another port.
    const accepted = "--accept-loss=helper:ANTHROPIC_BASE_URL";
    const report = await world.json("restore", "--wait", "--session", session_id, accepted);
    assert.equal(report.state, "done", JSON.stringify(report));
    const pane = await world.opened(report.panes[0].pane);
    assert.match(await pane.commandLine(), new RegExp(`${FLAGS} --permission-mode manual --session-id ${session_id}`));
    const { workspace, exempt } = await world.listed(pane);
    assert.deepEqual([workspace, exempt], ["kept", true]);
  });
}
