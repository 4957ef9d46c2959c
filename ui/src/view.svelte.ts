// What the window shows, and the text that the person has not sent yet.
// The app keeps this view while the window is closed, and across a relaunch.

import type { ConfigEdit } from "./bindings/ConfigEdit";
import type { Destination } from "./bindings/Destination";
import type { LogFilter } from "./bindings/LogFilter";
import type { PaneSummary } from "./bindings/PaneSummary";
import type { Job } from "./fleet/jobs";
import { hasAgentOrBinding } from "./panes/pane";

export const PAGES = ["panes", "fleet", "cycles", "log", "settings"] as const;
export const PANE_TABS = ["cycle", "screen", "checkpoints", "messages", "history"] as const;

/** The key of the sweep's prompt in `View.prompts`. */
export const SWEEP_PROMPT = "sweep";

export interface View {
  page: (typeof PAGES)[number];
  search: string;
  /** The key of the picked pane. */
  pane: string | null;
  paneTab: (typeof PANE_TABS)[number];
  /** The id of the picked cycle. With none picked, the newest cycle is shown. */
  cycle: string | null;
  /** A narrow window shows the details in place of the list. */
  inDetail: boolean;
  job: Job;
  log: Pick<LogFilter, "agent" | "level" | "text">;
  /** Unsent prompts, by `agentKey`. */
  prompts: Record<string, string>;
  /** Unsaved settings, by `table.key`. */
  edits: Record<string, ConfigEdit>;
}

export function defaultView(): View {
  return {
    page: "panes",
    search: "",
    pane: null,
    paneTab: "cycle",
    cycle: null,
    inDetail: false,
    job: "outdated",
    log: { agent: null, level: "info", text: "" },
    prompts: {},
    edits: {},
  };
}

export const view = $state(defaultView());

export function showPage(page: View["page"]): void {
  Object.assign(view, { page, search: "", inDetail: false });
}

export function goTo(destination: Destination): void {
  showPage(destination.page);
  if (destination.page === "cycles") Object.assign(view, { cycle: destination.cycle, inDetail: true });
}

/**
 * Moves each prompt that is kept under a pane's key to that pane's agent.
 * Such a prompt was typed before the agent had an id, or was saved by an earlier version of the app.
 */
export function movePromptsToAgents(panes: PaneSummary[]): void {
  for (const pane of panes) {
    const prompt = view.prompts[pane.key];
    if (prompt === undefined) continue;
    if (pane.agent_id !== null) {
      view.prompts[pane.agent_id] = [view.prompts[pane.agent_id], prompt].filter(Boolean).join("\n\n");
    }
    // In an empty pane the prompt's agent has gone, and the next agent there must not inherit the prompt.
    if (pane.agent_id !== null || !hasAgentOrBinding(pane)) Reflect.deleteProperty(view.prompts, pane.key);
  }
}

export function matchesSearch(...texts: (string | null | undefined)[]): boolean {
  const searched = texts.join("\n").toLowerCase();
  const words = view.search.toLowerCase().split(/\s+/);
  return words.every((word) => searched.includes(word));
}
