// The long runs.
//
//   run.js matrix [ROUTE]         every victim at every step, on both back ends
//   run.js soak [CYCLES] [SEED]   1,000 cycles unless told otherwise, on a new seed

import { NEW } from "../rig/cmux.js";
import { STARTS } from "../rig/starts.js";
import { World } from "../rig/world.js";
import { CLEAN } from "./checker.js";
import { crash, ROUTES, stepsOf, VICTIMS } from "./matrix.js";
import { endure, seeded } from "./soak.js";
import { Subject } from "./subject.js";

const AT_ONCE = 4;
/** A soak's conversation is checked and left after this many, so that its transcript stays quick to resume. */
const CYCLES_EACH = 50;

const tally = {};
const starts = {};
const findings = { ...structuredClone(CLEAN), stuck: [], notDone: [] };
const count = (name) => (tally[name] = (tally[name] ?? 0) + 1);

async function trial(name, { inCmux, atHome, nextStart }, body) {
  const world = await World.create();
  try {
    if (inCmux) await world.startCmux(NEW);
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

function matrix(only) {
  const routes = Object.keys(ROUTES).filter((route) => !only || route === only);
  const cells = routes.flatMap((route) =>
    VICTIMS.flatMap((victim) => [false, true].map((inCmux) => ({ route, victim, inCmux }))),
  );
  return cells.map(
    ({ route, victim, inCmux }) =>
      () =>
        trial(`${route}, ${victim}, ${inCmux ? "cmux" : "tmux"}`, { ...ROUTES[route], inCmux }, async (subject) => {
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
  const names = Object.keys(STARTS);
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
      trial(`conversation ${at + 1}`, { inCmux: at % 2 === 1, nextStart: startsFrom(at) }, async (subject) => {
        const random = seeded(seed * 1000 + at);
        while (subject.story.cycles.length < Math.min(CYCLES_EACH, cycles - at * CYCLES_EACH)) {
          for (const { id, kind, fault, state, reason, unexpected } of await endure(subject, random)) {
            count(`${fault}: ${state}`);
            if (!unexpected) continue;
            findings.notDone.push(`${kind}, ${fault}: ${reason}`);
            console.error((await subject.world.cli("logs", id)).stdout);
          }
        }
      }),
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
