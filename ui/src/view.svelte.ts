// Where the person is, and what they have begun. The app keeps it while the window is closed, and across a relaunch.

import type { ConfigEdit } from "./bindings/ConfigEdit";
import type { Destination } from "./bindings/Destination";
import type { SweepKind } from "./bindings/SweepKind";
import { engine, type LogFilter } from "./engine";

export const PAGES = ["panes", "fleet", "cycles", "log", "settings"] as const;
export const PANE_TABS = ["cycle", "screen", "checkpoints", "messages", "history"] as const;

/** Its key among the unsent prompts. */
export const SWEEP_PROMPT = "sweep";

/** A kind of sweep, or the refresh of only those that need it. */
export type Job = SweepKind | "outdated";

interface View {
  page: (typeof PAGES)[number];
  search: string;
  /** A pane's key. */
  pane: string | null;
  paneTab: (typeof PANE_TABS)[number];
  /** With none picked, the newest is shown. */
  cycle: string | null;
  /** In a narrow window, the details take the list's place. */
  inDetail: boolean;
  job: Job;
  log: LogFilter;
  /** Unsent prompts, by pane key. */
  prompts: Record<string, string>;
  /** Unsaved settings, by `table.key`. */
  edits: Record<string, ConfigEdit>;
}

export const view = $state<View>({
  page: "panes",
  search: "",
  pane: null,
  paneTab: "cycle",
  cycle: null,
  inDetail: false,
  job: "outdated",
  log: { pane: null, level: "info", text: "" },
  prompts: {},
  edits: {},
});

export async function recall(): Promise<void> {
  Object.assign(view, JSON.parse((await engine.recall()) ?? "{}"));
}

export function show(page: View["page"]): void {
  Object.assign(view, { page, search: "", inDetail: false });
}

export function go(destination: Destination): void {
  show(destination.page);
  if (destination.page === "cycles") Object.assign(view, { cycle: destination.cycle, inDetail: true });
}

export function matchesSearch(...texts: (string | null | undefined)[]): boolean {
  const whole = texts.join("\n").toLowerCase();
  return view.search
    .toLowerCase()
    .split(/\s+/)
    .every((word) => whole.includes(word));
}
