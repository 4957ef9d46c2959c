// The long runs.
//
//   run.js matrix [ROUTE] [MUX]   every victim at every step; the route may be `all`
//   run.js soak [CYCLES] [SEED]   1,000 cycles unless told otherwise, on a new seed
//
// SELFCYCLE_CODEX names a mode of Codex to run them on, in place of Claude Code.

import { NEW } from "../rig/cmux.js";
import { CODEX_STARTS, STARTS } from "../rig/starts.js";
import { World } from "../rig/world.js";
import { CLEAN } from "./checker.js";
import { crash, ROUTES, stepsOf, VICTIMS } from "./matrix.js";
import { endure, seeded } from "./soak.js";
import { Subject } from "./subject.js";

const codexMode = process.env.SELFCYCLE_CODEX;
const AT_ONCE = 4;
const MULTIPLEXERS = ["tmux", "cmux", "daemon"];
/** A soak's conversation is checked and left after this many, so that its transcript stays quick to resume. */
const CYCLES_EACH = 50;

const tally = {};
const starts = {};
const findings = { ...structuredClone(CLEAN), stuck: [], notDone: [] };
const count = (name) => (tally[name] = (tally[name] ?? 0) + 1);

async function trial(name, { mux, atHome, nextStart }, body) {
  const world = await World.create();
  try {
    if (codexMode) world.installCodex({ mode: codexMode, settings: 'sandbox_mode = "danger-full-access"' });
    if (mux === "cmux") await world.startCmux(NEW);
    if (mux === "daemon") await world.startDaemon();
    const subject = await Subject.in(world, { atHome, nextStart });
    await body(subject);
    const found = Object.entries(subject.check()).filter(([, list]) => list.length > 0);
    for (const [kind, list] of found) findings[kind].push(...list.map((line) => `${name}: ${line}`));
    if (found.length > 0) console.error(found);
    for (const id of new Set(JSON.stringify(found).match(/\b[0-9a-f]{8}\b/g)))
      console.error((await world.cli("logs", id)).stdout);
  } catch (error) {
    findings.stuck.push(`${name}: ${error.message}`);
    console.error(`--- ${name}\n${error.stack}\n${await world.report()}`);
  } finally {
    await world.destroy();
  }
  console.log(`${name} has ended, with ${Object.values(findings).flat().length} findings so far`);
}

function matrix(only = "all", onlyMux) {
  const multiplexers = MULTIPLEXERS.filter((mux) => !onlyMux || mux === onlyMux);
  const routes = Object.keys(ROUTES).filter(
    (route) => (only === "all" || route === only) && !ROUTES[route].notInCodex?.includes(codexMode),
  );
  const cells = routes.flatMap((route) =>
    VICTIMS.flatMap((victim) => multiplexers.map((mux) => ({ route, victim, mux }))),
  );
  return cells.map(
    ({ route, victim, mux }) =>
      () =>
        trial(`${route}, ${victim}, ${mux}`, { ...ROUTES[route], mux }, async (subject) => {
          for (const step of await stepsOf(subject, route)) {
            const ending = await crash(subject, route, step, victim);
            if (ending) count(ending);
            else console.log(`${route}: no ${victim} to kill at ${step}`);
          }
        }),
  );
}

/** Goes round the ways to start an agent, from the way with this number. */
function startsFrom(first) {
  const names = Object.keys(codexMode ? CODEX_STARTS : STARTS);
  let next = first;
  return () => {
    const name = names[next++ % names.length];
    starts[name] = (starts[name] ?? 0) + 1;
    return name;
  };
}

function soak(cycles = 1000, seed = Date.now() % 1e6) {
  console.log(`seed ${seed}`);
  return Array.from(
    { length: Math.ceil(cycles / CYCLES_EACH) },
    (_, at) => () =>
      trial(
        `conversation ${at + 1}`,
        { mux: MULTIPLEXERS[at % MULTIPLEXERS.length], nextStart: startsFrom(at) },
        async (subject) => {
          const random = seeded(seed * 1000 + at);
          while (subject.story.cycles.length < Math.min(CYCLES_EACH, cycles - at * CYCLES_EACH)) {
            for (const { id, kind, fault, state, reason, unexpected } of await endure(subject, random)) {
              count(`${fault}: ${state}`);
              if (!unexpected) continue;
              findings.notDone.push(`${kind}, ${fault}: ${reason}`);
              console.error((await subject.world.cli("logs", id)).stdout);
            }
          }
        },
      ),
  );
}

const [name, ...args] = process.argv.slice(2);
const waiting = { matrix, soak }[name](...args);
if (waiting.length === 0) throw new Error(`give the soak a number, or the matrix one of: ${Object.keys(ROUTES)}`);
const worker = async () => {
  while (waiting.length > 0) await waiting.shift()();
};
await Promise.all(Array.from({ length: AT_ONCE }, worker));
if (name === "soak") console.table(starts);
console.table(Object.fromEntries(Object.entries(tally).sort()));
console.log(`${Object.values(tally).reduce((sum, each) => sum + each, 0)} in all`);
for (const [kind, list] of Object.entries(findings)) console.log([`${kind}: ${list.length}`, ...list].join("\n  "));
process.exitCode = Object.values(findings).flat().length > 0 ? 1 : 0;
