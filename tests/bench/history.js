// Commands over a month of history, and over a year's.

import fs from "node:fs";

import { sql } from "../rig/journal.js";
import { World } from "../rig/world.js";
import { printFigures, report } from "./figures.js";
import { costOf, shown } from "./measure.js";

const DAY_MS = 86_400_000;
/** A busy fleet's day. */
const [CYCLES, QUEUED, STATUSES, AGENTS_GONE] = [100, 30, 1000, 10];

const world = await World.create();

/** Adds the days from `first` to `last` before today, as copies of the one real cycle and queued prompt. */
function addDays(first, last) {
  const each = (perDay) =>
    `WITH RECURSIVE counted(n) AS (SELECT ${first * perDay} UNION ALL SELECT n + 1 FROM counted WHERE n + 1 < ${(last + 1) * perDay}),
       past(n, at) AS (SELECT n, ${Date.now()} - n * ${DAY_MS} / ${perDay} FROM counted)`;
  const cycle = "agent, mode, pane, address, prompt, binding, state, reason, progress, evidence";
  const queued = "agent, position, pane, address, binding, text, armed_by, state, reason";
  const agent = "(SELECT agent FROM cycles WHERE seq = 1)";
  // An older row has a lower number, as it would have had.
  return sql(
    world,
    `${each(CYCLES)} INSERT INTO cycles (seq, id, spec, ended_at, ${cycle})
       SELECT -n, printf('%08x', n), json_set(spec, '$.armed_at', at), at, ${cycle} FROM past, cycles WHERE seq = 1;
     ${each(CYCLES)} INSERT INTO events (id, cycle, at, level, message, seen)
       SELECT events.id - 100 * n, printf('%08x', n), past.at, level, message, seen FROM past, events
       WHERE cycle = (SELECT id FROM cycles WHERE seq = 1);
     ${each(QUEUED)} INSERT INTO queue (id, cycle, queued_at, ended_at, ${queued})
       SELECT printf('%08x', n), printf('%08x', n), at, at, ${queued} FROM past, queue WHERE queue.rowid = 1;
     ${each(STATUSES)} INSERT INTO statuses (seq, agent, kind, since) SELECT -n, ${agent}, iif(n % 2, 'idle', 'working'), at FROM past;
     ${each(STATUSES / 2)} INSERT INTO turns SELECT ${agent}, at FROM past;
     ${each(STATUSES / 2)} INSERT INTO contexts SELECT ${agent}, at, n FROM past;
     ${each(AGENTS_GONE)} INSERT INTO agents (id, folder, session, changed_at) SELECT printf('%08x', n), 'gone', n, at FROM past;`,
  );
}

try {
  world.configure("[history]\nkeep_days = 400\n");
  const pane = await world.agent();
  await world.cli("send", "--queue", "--wait", "--pane", pane.name, "the only real cycle");
  const commands = [
    ["list"],
    ["status"],
    ["status", "--pane", pane.name],
    ["logs", "--pane", pane.name],
    ["queue"],
    ["report"],
    ["refresh", "--dry-run", "--pane", pane.name],
    ["pause", "--dry-run", "--pane", pane.name],
    ["send", "--wait", "--pane", pane.name, "one more"],
  ];
  const [costs, sizes] = [commands.map(() => []), []];
  for (const days of [
    [1, 30],
    [31, 365],
  ]) {
    await addDays(...days);
    for (const [at, args] of commands.entries()) costs[at].push(await costOf(world, args));
    sizes.push(fs.statSync(`${world.state}/journal.db`).size / 1e6);
  }
  for (const [at, [month, year]] of costs.entries()) {
    // A report looks at each agent that the journal has, and a year has twelve times as many.
    const most = commands[at][0] === "report" ? 12 : 1.5;
    const isFlat = year.megabytes < most * month.megabytes && year.milliseconds < most * month.milliseconds;
    report(`${commands[at].join(" ")}, a year`, shown(year), `as with a month: ${shown(month)}`, isFlat);
  }
  const [month, year] = sizes;
  report("the journal", `${year.toFixed(0)} MB`, `12.2 times a month's ${month.toFixed(1)} MB`, year < 12.5 * month);
} finally {
  await world.destroy();
}
printFigures();
