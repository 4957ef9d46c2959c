// What a process costs, by Linux's own account.

import fs from "node:fs";

import { descendants, processes, readProcFile } from "./system.js";

const statFields = (pid) => readProcFile(pid, "stat").split(") ").at(-1).split(" ").map(Number);

/** `kind` is a line of `smaps_rollup`. `Pss` divides shared pages among their users, and `Rss` does not. */
export function megabytes(pid, kind = "Pss") {
  return ((readProcFile(pid, "smaps_rollup").match(new RegExp(`^${kind}:\\s+(\\d+)`, "m"))?.[1] ?? 0) * 1024) / 1e6;
}

export const openFiles = (pid) => fs.readdirSync(`/proc/${pid}/fd`).length;

export const threads = (pid) => statFields(pid)[17];

/** With the time of every program that it has run. */
export const processorSeconds = (pid) => sum(statFields(pid).slice(11, 15)) / 100;

/** It grows whenever the process has run a program. */
export const pageFaultsOfChildren = (pid) => statFields(pid)[8];

export const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);

/** The process and all that descend from it. */
export async function family(pid) {
  return [pid, ...descendants(await processes(), pid).map((child) => child.pid)];
}

export const familyMegabytes = async (pid) => sum((await family(pid)).map((each) => megabytes(each)));
