// The long runs.
//
//   run.js matrix [ROUTE] [MUX]   every victim at every step; the route may be `all`
//   run.js soak [CYCLES] [SEED]   1,000 cycles unless told otherwise, on a new seed
//
// The matrix runs on Claude Code, and the soak on each agent in turn. SELFCYCLE_CODEX names a mode of Codex to run
// either on instead.

import fs from "node:fs";
import path from "node:path";

import { NEW } from "../rig/cmux.js";
import { sum } from "../rig/footprint.js";
import { CODEX_STARTS, STARTS } from "../rig/starts.js";
import { root, World } from "../rig/world.js";
import { CLEAN } from "./checker.js";
import { crash, ROUTES, stepsOf, VICTIMS } from "./matrix.js";
import { endure, seeded } from "./soak.js";
import { Subject } from "./subject.js";

const onlyCodexMode = process.env.SELFCYCLE_CODEX;
/** The soak spends more of its time waiting. */
const AT_ONCE = { matrix: 4, soak: 7 };
/** The agents of a soak's conversations, in turn: Claude Code, or a mode of Codex. */
const SOAKED = [undefined, "daemon", undefined, "embedded", undefined];
const MULTIPLEXERS = ["tmux", "cmux", "daemon"];
/** A soak's conversation is checked and left after this many, so that its transcript stays quick to resume. */
const CYCLES_EACH = 50;

const tally = {};
const starts = {};
const cyclesBySetup = {};
const findings = { ...structuredClone(CLEAN), stuck: [], notDone: [] };
const total = () => sum(Object.values(tally));
const count = (name) => (tally[name] = (tally[name] ?? 0) + 1);

/** Writes the world's whole log and its screens to a file, since a finding's cause may lie many cycles back. */
async function keepEvidence(name, world, finding) {
  const file = path.join(root, "target/trials", `${Date.now()} ${name}.txt`.replaceAll(/[ ,]+/g, "-"));
  fs.mkdirSync(path.dirname(file), { recursive: true });
  const screens = await Promise.all(world.panes.map((pane) => pane.screen().catch(String)));
  const lines = [...world.log.split(/\n(?=\d)/), ...(world.rounds ?? [])].sort();
  fs.writeFileSync(file, [finding, lines.join("\n"), ...screens].join("\n=====\n"));
  console.error(`--- ${name}: ${file}\n${finding}`);
}

async function trial(name, { mux, atHome, nextStart, codexMode = onlyCodexMode }, body) {
  const world = await World.create();
  try {
    if (codexMode) world.installCodex({ mode: codexMode, settings: 'sandbox_mode = "danger-full-access"' });
    if (mux === "cmux") await world.startCmux(NEW);
    if (mux === "daemon") await world.startDaemon();
    const subject = await Subject.in(world, { atHome, nextStart });
    await body(subject);
    const checked = [subject, ...subject.neighbours].flatMap((each) => Object.entries(each.check()));
    const found = checked.filter(([, list]) => list.length > 0);
    for (const [kind, list] of found) findings[kind].push(...list.map((line) => `${name}: ${line}`));
    if (found.length > 0) await keepEvidence(name, world, JSON.stringify(found, null, 2));
  } catch (error) {
    findings.stuck.push(`${name}: ${error.message}`);
    await keepEvidence(name, world, error.stack);
  } finally {
    await world.destroy();
  }
  console.log(`${name} has ended, with ${total()} cycles and ${Object.values(findings).flat().length} findings so far`);
}

function matrix(only = "all", onlyMux) {
  const multiplexers = MULTIPLEXERS.filter((mux) => !onlyMux || mux === onlyMux);
  const routes = Object.keys(ROUTES).filter(
    (route) => (only === "all" || route === only) && !ROUTES[route].notInCodex?.includes(onlyCodexMode),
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
function startsFrom(first, codexMode) {
  const names = Object.keys(codexMode ? CODEX_STARTS : STARTS);
  let next = first;
  return () => {
    const name = names[next++ % names.length];
    starts[name] = (starts[name] ?? 0) + 1;
    return name;
  };
}

async function converse(subject, seed, setup, isEnough) {
  const random = seeded(seed);
  while (subject.story.cycles.length < CYCLES_EACH && !isEnough()) {
    for (const { id, kind, fault, state, reason, unexpected } of await endure(subject, random)) {
      count(`${fault}: ${state}`);
      cyclesBySetup[setup] ??= {};
      cyclesBySetup[setup][kind] = (cyclesBySetup[setup][kind] ?? 0) + 1;
      if (!unexpected) continue;
      findings.notDone.push(`${setup}, ${kind}, ${fault}: ${reason}`);
      await keepEvidence(setup, subject.world, `${id}: ${findings.notDone.at(-1)}`);
    }
  }
}

function* soak(cycles = 1000, seed = Date.now() % 1e6) {
  console.log(`seed ${seed}`);
  // Trials that get stuck before their first cycle must not go on for ever.
  const isEnough = () => total() >= cycles || findings.stuck.length > cycles / CYCLES_EACH;
  for (let at = 0; !isEnough(); at++) {
    const [mux, codexMode] = [MULTIPLEXERS[at % MULTIPLEXERS.length], onlyCodexMode ?? SOAKED[at % SOAKED.length]];
    const setup = `${codexMode ? `Codex ${codexMode}` : "Claude Code"} in ${mux}`;
    // 15 conversations go through every setup, so each round of them begins with other ways to start.
    const options = { mux, codexMode, nextStart: startsFrom(at + Math.floor(at / 15), codexMode) };
    yield () =>
      trial(`conversation ${at + 1}, ${setup}`, options, (subject) =>
        converse(subject, seed * 1000 + at, setup, isEnough),
      );
  }
}

const [name, ...args] = process.argv.slice(2);
const waiting = { matrix, soak }[name](...args)[Symbol.iterator]();
const worker = async () => {
  for (const next of waiting) await next();
};
await Promise.all(Array.from({ length: AT_ONCE[name] }, worker));
if (name === "soak") [starts, cyclesBySetup].forEach((table) => console.table(table));
console.table(Object.fromEntries(Object.entries(tally).sort()));
console.log(`${total()} in all`);
for (const [kind, list] of Object.entries(findings)) console.log([`${kind}: ${list.length}`, ...list].join("\n  "));
if (total() === 0) throw new Error(`nothing ran; give the soak a number, or the matrix one of: ${Object.keys(ROUTES)}`);
process.exitCode = Object.values(findings).flat().length > 0 ? 1 : 0;
