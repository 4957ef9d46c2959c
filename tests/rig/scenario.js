// Registering tests, each with a world of its own.

import test from "node:test";

import { NEW, OLD } from "./cmux.js";
import { signal } from "./system.js";
import { World } from "./world.js";

/** A failure shows the log and every pane. */
export function scenario(name, body, { cmux } = {}) {
  test(name, async () => {
    const world = await World.create();
    try {
      if (cmux) await world.startCmux(cmux);
      await body(world);
    } catch (error) {
      const servers = [world.cmux?.pid, ...world.panes.map((pane) => pane.serverPid)];
      servers.filter(Boolean).forEach((pid) => signal(pid, "SIGCONT"));
      console.error(`--- ${name}\n${await world.report()}`);
      throw error;
    } finally {
      await world.destroy();
    }
  });
}

/** A scenario in each of these versions of cmux. */
export function inCmux(name, body, versions = [NEW]) {
  for (const cmux of versions) scenario(`${name} [cmux ${cmux.version}]`, body, { cmux });
}

/** A scenario on both back ends. */
export function onBoth(name, body, versions) {
  scenario(`${name} [tmux]`, body);
  inCmux(name, body, versions);
}

/** For what differs between the oldest cmux and the newest, such as how text is entered. */
export function everywhere(name, body) {
  onBoth(name, body, [OLD, NEW]);
}
