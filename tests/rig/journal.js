// Writing to the journal behind Selfcycle's back, for a history that would take days to make.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";

import { run } from "./system.js";

export async function sql(world, script) {
  await world.cli("status");
  const python = "import sqlite3, sys; sqlite3.connect(sys.argv[1], timeout=30).executescript(sys.stdin.read())";
  const { code, stderr } = await run("python3", ["-c", python, `${world.state}/journal.db`], { input: script });
  assert.equal(code, 0, stderr);
}

/** The rows of a query, each as a list of values. */
export async function query(world, statement) {
  const python =
    "import json, sqlite3, sys; print(json.dumps(sqlite3.connect(sys.argv[1], timeout=30).execute(sys.argv[2]).fetchall()))";
  const { code, stdout, stderr } = await run("python3", ["-c", python, `${world.state}/journal.db`, statement]);
  assert.equal(code, 0, stderr);
  return JSON.parse(stdout);
}

/** Holds the journal's write lock, as another program might. Returns a function that lets go. */
export async function lockJournal(world) {
  const python =
    "import sqlite3, sys; db = sqlite3.connect(sys.argv[1], timeout=30); db.execute('BEGIN IMMEDIATE'); print(flush=True); input()";
  const holder = spawn("python3", ["-c", python, `${world.state}/journal.db`]);
  world.cleanups.push(() => holder.kill());
  await once(holder.stdout, "data");
  return () => holder.kill();
}

/** What is stored of each remembered agent, as text: its row, and its file of flags if it has one. */
export async function rememberedAgents(world) {
  const rows = await query(world, "SELECT id, record FROM agents WHERE record IS NOT NULL");
  return rows.map(([id, record]) => record + world.read(`${world.state}/flags/${id}.json`));
}

export function fillLog(world, lines) {
  return sql(
    world,
    `WITH RECURSIVE counted(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM counted WHERE n < ${lines})
     INSERT INTO events (at, level, message)
     SELECT ${Date.now() - lines} + n, iif(n % 50, 'info', 'warn'),
       'waiting for the prompt to reach the transcript, line ' || n || ' of ${lines}' FROM counted`,
  );
}

/** The value with only those fields that `model` has, since later versions may add some. */
export function sameFields(value, model) {
  if (typeof model !== "object" || !model || !value) return value;
  if (Array.isArray(value)) return value.map((item, at) => sameFields(item, model[at]));
  return Object.fromEntries(Object.keys(model).map((name) => [name, sameFields(value[name], model[name])]));
}
