// What the window shows, and the text that the person has not sent yet.
// The app keeps this view while the window is closed, and across a relaunch.

import type { AgentRow } from "./bindings/AgentRow";
import type { ConfigEdit } from "./bindings/ConfigEdit";
import type { Destination } from "./bindings/Destination";
import type { LogFilter } from "./bindings/LogFilter";

export const PAGES = ["agents", "report", "log", "settings"] as const;
export type Page = (typeof PAGES)[number];

/** How many sent prompts are kept, so that a cycle can be tried again. */
const MOST_SENT = 50;

export interface View {
  page: Page;
  /** The key of the agent whose page is shown in place of the list. */
  agent: string | null;
  /** The id of the cycle that the timeline has unfolded. With null, that is the newest cycle. */
  cycle: string | null;
  search: string;
  /** The keys of the selected agents. */
  selected: string[];
  log: Pick<LogFilter, "agent" | "host" | "level" | "text">;
  /** Unsent text: by an agent's key, or by what else it is for. */
  prompts: Record<string, string>;
  /** What was sent, by the id of its cycle. The journal has only a redacted copy. */
  sent: Record<string, string>;
  /** Unsaved settings, by `table.key`. */
  edits: Record<string, ConfigEdit>;
}

export function defaultView(): View {
  return {
    page: "agents",
    agent: null,
    cycle: null,
    search: "",
    selected: [],
    log: { agent: null, host: null, level: "info", text: "" },
    prompts: {},
    sent: {},
    edits: {},
  };
}

export const view = $state(defaultView());

export function showPage(page: Page): void {
  Object.assign(view, { page, agent: null });
}

export function showAgent(agent: string, cycle: string | null = null): void {
  Object.assign(view, { page: "agents", agent, cycle });
}

export function goTo(destination: Destination): void {
  if (destination.page === "agent") showAgent(destination.agent, destination.cycle);
  else showPage(destination.page);
}

/** Empties the box, unless the person has typed more since `text` was taken from it. */
export function markSent(box: string, text: string, cycle?: string): void {
  if (view.prompts[box] === text) view.prompts[box] = "";
  if (cycle) view.sent = Object.fromEntries([...Object.entries(view.sent).slice(1 - MOST_SENT), [cycle, text]]);
}

/** Returns a prompt to its box, after anything that is there. */
export function putBack(box: string, prompt: string): void {
  const typed = view.prompts[box] ?? "";
  if (!typed.includes(prompt)) view.prompts[box] = [typed, prompt].filter(Boolean).join("\n\n");
}

/** An agent goes by its pane's key until it has an id. What was kept under that key then moves to the id. */
export function followNewIds(agents: AgentRow[]): void {
  for (const { id, pane } of agents) {
    if (!id || !pane) continue;
    if (view.agent === pane.key) view.agent = id;
    const prompt = view.prompts[pane.key];
    if (prompt === undefined) continue;
    view.prompts[id] = [view.prompts[id], prompt].filter(Boolean).join("\n\n");
    Reflect.deleteProperty(view.prompts, pane.key);
  }
}

export function hasEveryWord(search: string, ...texts: (string | null | undefined)[]): boolean {
  const searched = texts.join("\n").toLowerCase();
  const words = search.toLowerCase().split(/\s+/);
  return words.every((word) => searched.includes(word));
}
