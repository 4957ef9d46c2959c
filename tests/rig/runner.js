// Runs test files four at a time, the slowest first. `node --test` would sort them by name.

import path from "node:path";
import { run } from "node:test";
import { spec } from "node:test/reporters";

/** Tests spend half of their time waiting on the product's own timers, so two cores can take four. */
const AT_ONCE = 4;
const FILE_LIMIT_MS = 30 * 60 * 1000;

/** A file's tests run in series, so a slow file that started last would run alone. */
const SLOWEST_FIRST = ["contract", "cmux-daemon", "faults", "message", "trials", "sweep", "rules"];

function rank(file) {
  const place = SLOWEST_FIRST.indexOf(path.basename(file, ".test.js"));
  return place < 0 ? SLOWEST_FIRST.length : place;
}

const files = process.argv.slice(2).map((file) => path.resolve(file));
files.sort((first, second) => rank(first) - rank(second));

const results = run({ files, concurrency: AT_ONCE, timeout: FILE_LIMIT_MS });
results.on("test:fail", () => (process.exitCode = 1));
results.compose(new spec()).pipe(process.stdout);
