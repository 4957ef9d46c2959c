import assert from "node:assert/strict";
import fs from "node:fs";

/** The clock of the processes that are started with `env`, and of no other. A jump also `firesTimers` if asked to. */
export function falseClock(world, { firesTimers = false } = {}) {
  const libraries = fs.readdirSync("/usr/lib").map((folder) => `/usr/lib/${folder}/faketime/libfaketimeMT.so.1`);
  const library = libraries.find(fs.existsSync) ?? assert.fail("libfaketime is missing; tests/run.sh installs it");
  const file = world.path("clock");
  const jump = (seconds) => fs.renameSync(world.write("clock.new", `${seconds < 0 ? "" : "+"}${seconds}`), file);
  jump(0);
  const env = {
    LD_PRELOAD: library,
    FAKETIME_TIMESTAMP_FILE: file,
    FAKETIME_NO_CACHE: "1",
    FAKETIME_DONT_FAKE_MONOTONIC: firesTimers ? "0" : "1",
    NO_FAKE_STAT: "1",
  };
  return { env, jump };
}
