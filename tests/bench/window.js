// Timing the window, up to the end of the frame that shows a change.

import { setTimeout as sleep } from "node:timers/promises";

import { report, spread } from "./figures.js";

export const ROUNDS = 31;
/** The longest wait that a person takes for no wait. */
export const INSTANT_MS = 100;

/** Runs `act` in the page once for each input, and times it up to the end of the frame that shows it. */
export function frames(window, act, inputs) {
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

export function reportInstant(figure, times) {
  report(figure, spread(times), `each ${INSTANT_MS} ms`, Math.max(...times) <= INSTANT_MS);
}

export const typing = (text) =>
  [...text, ...text].map((_, at) => text.slice(0, text.length - Math.abs(text.length - at - 1)));
export const counting = (count) => Array.from({ length: count }, (_, index) => index);

/** Only the rows in view are drawn, so this goes down the list until the agent's row is. */
const SCROLL_TO = `const [name, done] = arguments, list = document.querySelector("[aria-label=Agents]").parentElement;
  list.scrollTop = 0;
  const look = () => document.querySelector("[data-agent='" + name + "']") ? done()
    : (list.scrollTop += list.clientHeight, requestAnimationFrame(() => setTimeout(look)));
  requestAnimationFrame(() => setTimeout(look))`;

/** `search` is typed into the search. Each of the `changing` agents, `{ name, setStatus }`, begins a turn. */
export async function timeListOfAgents(window, { count, search, changing }) {
  await window.open("Agents");
  await window.shows("main", new RegExp(`${count.toLocaleString("en")} agents`));

  const scroll = `find("[aria-label=Agents]").parentElement.scrollTop = (input * 997) % ${30 * count}`;
  reportInstant(`${count} agents: a scroll`, await frames(window, scroll, counting(ROUNDS)));
  const arrow = `if (input === 0) find("[data-control=open]").focus();
    document.activeElement.dispatchEvent(new KeyboardEvent("keydown", { key: "ArrowDown", bubbles: true }))`;
  reportInstant(`${count} agents: an arrow key`, await frames(window, arrow, counting(ROUNDS)));
  reportInstant(`${count} agents: a key in the search`, await frames(window, "type(input)", typing(search)));
  const selectAll = `find("[aria-label='Select all']").click()`;
  reportInstant(`${count} agents: selecting all`, await frames(window, selectAll, counting(10)));

  await frames(window, "type(input)", [""]);
  const delays = [];
  for (const { name, setStatus } of changing) {
    await window.evaluateAsync(SCROLL_TO, name);
    await window.shows(`[data-agent='${name}']`, /Idle/);
    const watch = `const row = document.querySelector(arguments[0]);
      window.shown = new Promise((done) => new MutationObserver((_, self) => {
        if (!row.textContent.includes("Working")) return;
        self.disconnect();
        requestAnimationFrame(() => setTimeout(() => done(Date.now())));
      }).observe(row, { childList: true, characterData: true, subtree: true }))`;
    await window.evaluate(watch, `[data-agent='${name}']`);
    // Each change comes alone, after the app has dealt with the last.
    await sleep(1000);
    const changedAt = Date.now();
    setStatus("busy");
    delays.push((await window.evaluateAsync("shown.then(arguments[0])")) - changedAt);
  }
  report(`${count} agents: a change of status is on screen`, spread(delays), "each 300 ms", Math.max(...delays) <= 300);
}
