// The app's footprint and speed, with 20 real agents. Linux only.

import { setTimeout as sleep } from "node:timers/promises";

import { simulatedAgent } from "../doubles/agents.js";
import { Desktop } from "../rig/desktop.js";
import { family, familyMegabytes, processorSeconds, sum } from "../rig/footprint.js";
import { fillLog } from "../rig/journal.js";
import { until } from "../rig/system.js";
import { World } from "../rig/world.js";
import { median, printFigures, report, spread } from "./figures.js";
import { counting, frames, INSTANT_MS, reportInstant, ROUNDS, timeListOfAgents, typing } from "./window.js";

const [AGENTS, MANY_AGENTS, LINES] = [20, 200, 100_000];
const [IDLE_SECONDS, CLOSED_SECONDS] = [60, 30];

const world = await World.create();

/** With its web view's processes, and every program that it has run. */
async function idleProcessor(figure, pid) {
  const seconds = async () => sum((await family(pid)).map(processorSeconds));
  // The first paint takes seconds of a core where there is no graphics card.
  let before;
  await until("a second of rest", async () => before === (before = await seconds()), { everyMs: 1000 });
  await sleep(IDLE_SECONDS * 1000);
  const percent = (100 * ((await seconds()) - before)) / IDLE_SECONDS;
  report(figure, `${percent.toFixed(2)}% of a core`, "0.5%", percent < 0.5);
}

async function memory(figure, pid, most) {
  const megabytes = await familyMegabytes(pid);
  report(`memory (PSS), ${figure}`, `${megabytes.toFixed(0)} MB`, `${most} MB`, megabytes <= most);
}

async function logViewer(window) {
  await fillLog(world, LINES);
  const began = performance.now();
  await window.open("Log");
  await window.shows(".footer", /^The newest \d+ lines\s+Following/);
  report("100,000 lines: the newest are on screen", `${(performance.now() - began).toFixed(0)} ms`);

  const delays = [];
  for (const round of counting(ROUNDS)) {
    const pane = `tmux:%${9000 + round}`;
    const watch = `const log = document.querySelector("[aria-label=Log]");
      window.shown = new Promise((done) => new MutationObserver((_, self) => {
        if (!log.textContent.includes(arguments[0])) return;
        self.disconnect();
        requestAnimationFrame(() => setTimeout(() => done(Date.now())));
      }).observe(log, { childList: true, characterData: true, subtree: true }))`;
    await window.evaluate(watch, pane);
    await world.cli("refresh", "--pane", pane);
    const shown = await window.evaluateAsync("shown.then(arguments[0])");
    delays.push(shown - (await world.json("logs", "--limit", "1")).events[0].at);
  }
  report("100,000 lines: a new one is on screen", spread(delays), "100 ms", median(delays) <= INSTANT_MS);
  const olderPage = `const before = find(".footer .numeric").textContent;
    find("[aria-label=Log]").scrollTop = 0;
    await until(() => find(".footer .numeric").textContent !== before)`;
  reportInstant("100,000 lines: an older page", await frames(window, olderPage, counting(ROUNDS)));
  const jump = `find("[aria-label=Log]").scrollTop = (input * 104729) % find("[aria-label=Log]").scrollHeight`;
  reportInstant("100,000 lines: a jump of the scroll bar", await frames(window, jump, counting(200)));
  // The page is busy from the key until the engine's answer to that filter is in the list.
  const filter = `const isBusy = () => find("[aria-label='Log viewer']").getAttribute("aria-busy") === "true";
    type(input);
    await until(isBusy);
    await until(() => !isBusy())`;
  reportInstant("100,000 lines: a key in the filter", await frames(window, filter, typing("line 99 of 100")));
}

async function manyAgents(window) {
  const simulated = [];
  while (world.panes.length < MANY_AGENTS) {
    const name = `a${100 + simulated.length}`;
    simulated.push({ name, setStatus: await simulatedAgent(world, world.panes[0], name) });
  }
  await timeListOfAgents(window, { count: MANY_AGENTS, search: "a199", changing: simulated.slice(0, ROUNDS) });
}

try {
  while (world.panes.length < AGENTS) await world.agent();
  const desktop = await Desktop.start(world);
  const { pid } = await desktop.launch({ args: ["--background"] });
  await desktop.tray.shows(/^20 idle$/);
  await idleProcessor("idle in the tray", pid);
  await memory("window never opened", pid, 60);

  await desktop.tray.clickIcon();
  const firstWindow = await desktop.window();
  await firstWindow.shows("main", /20 agents/);
  await idleProcessor("idle with the window open", pid);
  await memory("window open", pid, 250);

  await firstWindow.close();
  await sleep(CLOSED_SECONDS * 1000);
  await memory(`window closed ${CLOSED_SECONDS} s ago`, await desktop.onlyApp(), 60);

  await desktop.tray.clickIcon();
  const window = await desktop.window();
  await window.shows("main", /20 agents/);
  await manyAgents(window);
  await logViewer(window);
} finally {
  await world.destroy();
}
printFigures();
