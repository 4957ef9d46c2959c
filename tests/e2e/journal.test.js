// Whatever happens to the journal, the error is clear and no agent is harmed.

import assert from "node:assert/strict";
import fs from "node:fs";

import { realTmux } from "../doubles/faults.js";
import { fillLog, sameFields, sql } from "../rig/journal.js";
import { needsLinux, scenario } from "../rig/scenario.js";
import { find, run, until } from "../rig/system.js";
import { programs, root } from "../rig/world.js";

const journal = (world) => `${world.state}/journal.db`;
const setAside = (world) => fs.readdirSync(world.state).filter((name) => /^journal\.damaged-.*\.db$/.test(name));

async function assertRefused(pane, { code, stdout, stderr }, pattern) {
  const before = pane.lastSeen;
  assert.match(stdout + stderr, pattern);
  assert.deepEqual([code, stdout.split(" ")[0]], [3, "SELFCYCLE_ABORT"]);
  await pane.assertUntouched(before);
}

async function held(world, pane, text) {
  await pane.draft("x");
  return world.reaches(await world.arm("refresh", pane, text), "holding", /draft/);
}

function overwrite(file, from, length) {
  const descriptor = fs.openSync(file, "r+");
  fs.writeSync(descriptor, Buffer.alloc(length, "ruin"), 0, length, from);
  fs.closeSync(descriptor);
}

scenario(
  "a full disk refuses a cycle, stops one that holds, and lets it finish once there is room",
  async (world) => {
    const small = `${process.env.SELFCYCLE_SANDBOX}/small`;
    world.state = `${(world.env.SELFCYCLE_HOME = small)}/state`;
    const pane = await world.agent();
    const fill = () => assert.throws(() => fs.writeFileSync(`${small}/filler`, Buffer.alloc(3e6)), /ENOSPC/);
    await world.cli("status");
    fill();
    await assertRefused(pane, await world.cli("refresh", "--pane", pane.name), /disk is full.*free some space/);

    fs.rmSync(`${small}/filler`);
    const [before, { id, watchdog_pid }] = [await pane.agent(), await held(world, pane, "at last")];
    fill();
    await pane.press("BSpace");
    await until("the watchdog to give up", async () => !(await find(watchdog_pid)));
    await pane.assertUntouched(before);
    fs.rmSync(`${small}/filler`);
    await world.cli("doctor");
    await pane.assertDelivered(id, "at last");
  },
  { skip: needsLinux("a small disk") },
);

scenario("a folder or a journal that cannot be written is named", async (world) => {
  const pane = await world.agent();
  // Root would write there all the same.
  const unprivileged = process.getuid() === 0 ? ["setpriv", "--bounding-set=-dac_override"] : ["env"];
  const refresh = [...unprivileged.slice(1), `${programs}/selfcycle`, "refresh", "--pane", pane.name];
  const whileReadOnly = async (file) => {
    await run("chmod", ["-R", "u-w", file]);
    const result = await run(unprivileged[0], refresh, { env: world.env });
    await run("chmod", ["-R", "u+w", file]);
    return result;
  };
  await assertRefused(
    pane,
    await whileReadOnly(world.env.SELFCYCLE_HOME),
    /cannot create the folder \S+: Permission denied/,
  );
  await world.cli("status");
  for (const file of [world.state, journal(world)]) {
    await assertRefused(pane, await whileReadOnly(file), /cannot be written.*writable/);
  }
  await pane.assertDelivered(await world.arm("refresh", pane, "mended"), "mended");
});

scenario("a journal that does not open is set aside whole, once, however many find it", async (world) => {
  const pane = await world.agent();
  await sql(world, "PRAGMA wal_checkpoint(TRUNCATE)");
  overwrite(journal(world), 0, 100);
  const ruined = fs.readFileSync(journal(world));
  const results = await Promise.all(Array.from({ length: 10 }, () => world.cli("status")));
  assert.deepEqual(results.map(({ code }) => code).sort(), [...Array(9).fill(0), 1]);
  assert.match(results.find(({ code }) => code).stderr, /was damaged, and is set aside as \S+journal\.damaged-/);
  assert.deepEqual(
    setAside(world).map((name) => fs.readFileSync(`${world.state}/${name}`)),
    [ruined],
  );
  await pane.assertDelivered(await world.arm("refresh", pane, "afresh"), "afresh");
});

scenario("doctor sets aside a journal that is damaged inside, and its cycles then touch nothing", async (world) => {
  const pane = await world.agent();
  await fillLog(world, 5000);
  await sql(world, "PRAGMA wal_checkpoint(TRUNCATE)");
  const watch = world.background("watch");
  await watch.says(/has started/);
  const [before, { id, watchdog_pid }] = [await pane.agent(), await held(world, pane, "never")];
  overwrite(journal(world), 4096 * 60, 4096 * 10);
  assert.match((await world.cli("logs", "--limit", "9000")).stderr, /damaged.*`selfcycle doctor` sets it aside/);
  const { code, stdout } = await world.cli("doctor");
  assert.match(stdout, /FAIL journal .*set aside as/);
  assert.deepEqual([code, setAside(world).length, await watch.code], [1, 1, 255]);

  await pane.press("BSpace");
  await until("the watchdog to give up", async () => !(await find(watchdog_pid)));
  await pane.assertUntouched(before);
  await pane.assertNotDelivered(id);
  assert.deepEqual([fs.readdirSync(`${world.state}/cycles`), (await world.cli("doctor")).code], [[], 0]);
  await pane.assertDelivered(await world.arm("refresh", pane, "afresh"), "afresh");
});

scenario("a respawn that outlives its journal still brings the agent back", async (world) => {
  const pane = await world.agent();
  const [before, pause] = [await pane.agent(), world.pauseAt("after-respawn")];
  // The respawn waits in tmux's stead, as it would in a stalled server.
  const delayed = `(until [ -e ${world.path("go")} ]; do sleep 0.05; done; ${realTmux} "$@") &>/dev/null & exit`;
  world.script("tmux", `if [[ "$*" == *respawn-pane* ]]; then ${delayed}; fi\nexec ${realTmux} "$@"`);
  const cycle = await world.arm("refresh", pane, "lost with the journal");
  const watchdog = await pause.reached();
  for (const end of ["", "-wal", "-shm"]) fs.rmSync(journal(world) + end);
  pause.release();
  await until("the watchdog to give up", async () => !(await find(watchdog)));
  await world.cli("doctor");
  world.write("go", "");
  await until("the old agent's end", async () => !(await find(before.pid)));
  await pane.assertRestarted(before);
  await pane.assertNotDelivered(cycle);
});

scenario("50 writers at once share one new journal, lose no line, and hold up no cycle", async (world) => {
  const pane = await world.agent();
  const writers = Array.from({ length: 50 }, (_, at) => world.cli("refresh", "--pane", `tmux:%${100 + at}`));
  await pane.assertDelivered(await world.arm("refresh", pane, "in the crowd"), "in the crowd");
  const results = (await Promise.all(writers)).map(({ code, stderr }) => [code, stderr]);
  assert.deepEqual(results, Array(50).fill([3, ""]));
  assert.equal((await world.cli("logs", "--limit", "200")).stdout.match(/refused a refresh/g).length, 50);
});

scenario("a journal from a newer version is refused, and left as it is", async (world) => {
  const pane = await world.agent();
  await sql(
    world,
    "INSERT INTO _sqlx_migrations VALUES (9999, 'from the future', 0, 1, x'00', 0); PRAGMA wal_checkpoint(TRUNCATE)",
  );
  const before = fs.readFileSync(journal(world));
  await assertRefused(
    pane,
    await world.cli("refresh", "--pane", pane.name),
    /a newer Selfcycle has written it; upgrade/,
  );
  assert.equal((await world.cli("doctor")).code, 1);
  assert.deepEqual([fs.readFileSync(journal(world)), setAside(world)], [before, []]);
});

scenario("each released version's journal opens whole", async (world) => {
  const fixtures = fs.readdirSync(`${root}/tests/fixtures`).filter((name) => name.endsWith(".db"));
  assert.ok(fixtures.length > 0);
  for (const name of fixtures) {
    fs.rmSync(world.state, { recursive: true, force: true });
    world.write(journal(world), fs.readFileSync(`${root}/tests/fixtures/${name}`));
    const { messages, ...shown } = JSON.parse(world.read(`${root}/tests/fixtures/${name.replace(/db$/, "json")}`));
    for (const [command, expected] of Object.entries(shown)) {
      const lines = (await world.cli("--json", ...command.split(" "))).stdout.trim().split("\n");
      assert.deepEqual(
        sameFields(
          lines.map((line) => JSON.parse(line)),
          expected,
        ),
        expected,
        `${name}: ${command}`,
      );
    }
    await sql(
      world,
      `CREATE TEMP TABLE kept (n CHECK (n = ${messages})); INSERT INTO kept SELECT count(*) FROM messages`,
    );
  }
});
