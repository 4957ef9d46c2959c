// The app's footprint and speed, with 20 real agents. Linux only.

import { setTimeout as sleep } from "node:timers/promises";

import { simulatedAgent } from "../doubles/agents.js";
import { Desktop } from "../rig/desktop.js";
import { fillLog } from "../rig/journal.js";
import { descendants, processes, until } from "../rig/system.js";
import { World } from "../rig/world.js";
import { median, printFigures, report, spread } from "./figures.js";

const [AGENTS, MANY_AGENTS, LINES, ROUNDS] = [20, 200, 100_000, 31];
const IDLE_SECONDS = 90;
const TICKS_PER_SECOND = 100;
/** The longest wait that a person takes for no wait. */
const INSTANT_MS = 100;

const world = await World.create();

async function family(pid) {
  return [pid, ...descendants(await processes(), pid).map((child) => child.pid)];
}

/** With its web view's processes, and every program that it has run. */
async function idleProcessor(figure, pid) {
  const ticks = async () =>
    (await family(pid))
      .flatMap((pid) => world.read(`/proc/${pid}/stat`).split(") ").at(-1).split(" ").slice(11, 15))
      .reduce((sum, field) => sum + Number(field), 0);
  // The first paint takes seconds of a core where there is no graphics card.
  let before;
  await until("a second of rest", async () => before === (before = await ticks()), { everyMs: 1000 });
  await sleep(IDLE_SECONDS * 1000);
  const percent = (100 * ((await ticks()) - before)) / TICKS_PER_SECOND / IDLE_SECONDS;
  report(figure, `${percent.toFixed(2)}% of a core`, "0.5%", percent < 0.5);
}

async function megabytes(pid) {
  const kilobytes = (pid) => Number(world.read(`/proc/${pid}/smaps_rollup`).match(/^Pss:\s+(\d+)/m)?.[1] ?? 0);
  return ((await family(pid)).reduce((sum, pid) => sum + kilobytes(pid), 0) * 1024) / 1e6;
}

/** Runs `act` in the page once for each input, and times it up to the end of the frame that shows it. */
function frames(window, act, inputs) {
  const script = `const [inputs, done] = arguments, times = [], find = (it) => document.querySelector(it);
    const painted = () => new Promise((go) => requestAnimationFrame(() => setTimeout(go)));
    const type = (text) => Object.assign(find("[type=search]"), { value: text }).dispatchEvent(new Event("input", { bubbles: true }));
    const until = (isMet) => new Promise((go) => {
      if (isMet()) return go();
      new MutationObserver((_, self) => isMet() && go(self.disconnect()))
        .observe(document.body, { attributes: true, childList: true, characterData: true, subtree: true });
    });
    (async () => {
      for (const input of inputs) {
        await painted();
        const began = performance.now();
        ${act};
        await painted();
        times.push(performance.now() - began);
      }
    })().then(() => done(times), (error) => done(String(error)));`;
  return window.evaluateAsync(script, inputs);
}

function reportInstant(figure, times) {
  report(figure, spread(times), `each ${INSTANT_MS} ms`, Math.max(...times) <= INSTANT_MS);
}

const typing = (text) => [...text, ...text].map((_, at) => text.slice(0, text.length - Math.abs(text.length - at - 1)));
const counting = (count) => Array.from({ length: count }, (_, index) => index);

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
  while (world.panes.length < MANY_AGENTS)
    simulated.push(await simulatedAgent(world, world.panes[0], `a${100 + simulated.length}`));
  await window.open("Agents");
  await window.shows("main", /200 agents/);

  const scroll = `find("[aria-label=Agents]").parentElement.scrollTop = (input * 997) % 6000`;
  reportInstant("200 agents: a scroll", await frames(window, scroll, counting(ROUNDS)));
  const arrow = `if (input === 0) find("[data-control=open]").focus();
    document.activeElement.dispatchEvent(new KeyboardEvent("keydown", { key: "ArrowDown", bubbles: true }))`;
  reportInstant("200 agents: an arrow key", await frames(window, arrow, counting(ROUNDS)));
  reportInstant("200 agents: a key in the search", await frames(window, "type(input)", typing("a199")));
  const selectAll = `find("[aria-label='Select all']").click()`;
  reportInstant("200 agents: selecting all", await frames(window, selectAll, counting(10)));

  const delays = [];
  for (const round of counting(ROUNDS)) {
    const watch = `const row = document.querySelector(arguments[0]);
      window.shown = new Promise((done) => new MutationObserver((_, self) => {
        if (!row.textContent.includes("Working")) return;
        self.disconnect();
        requestAnimationFrame(() => setTimeout(() => done(Date.now())));
      }).observe(row, { childList: true, characterData: true, subtree: true }))`;
    await window.evaluate(watch, `[data-agent=a${100 + round}]`);
    // Each change comes alone, after the app has dealt with the last.
    await sleep(1000);
    const changedAt = Date.now();
    simulated[round]("busy");
    delays.push((await window.evaluateAsync("shown.then(arguments[0])")) - changedAt);
  }
  report("200 agents: a change of status is on screen", spread(delays), "each 300 ms", Math.max(...delays) <= 300);
}

try {
  while (world.panes.length < AGENTS) await world.agent();
  const desktop = await Desktop.start(world);
  const { pid } = await desktop.launch({ args: ["--background"] });
  await desktop.tray.shows(/^20 idle$/);
  await idleProcessor("idle in the tray", pid);
  const inTray = await megabytes(pid);
  report("memory (PSS), window never opened", `${inTray.toFixed(0)} MB`, "100 MB", inTray < 100);

  await desktop.tray.clickIcon();
  const window = await desktop.window();
  await window.shows("main", /20 agents/);
  await idleProcessor("idle with the window open", pid);
  report("memory (PSS), window open", `${(await megabytes(pid)).toFixed(0)} MB`);
  await manyAgents(window);
  await logViewer(window);
} finally {
  await world.destroy();
}
printFigures();
