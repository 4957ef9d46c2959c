// The app's commands, typed by the Rust that implements them.

import { invoke } from "@tauri-apps/api/core";
import { listen } from "@tauri-apps/api/event";

import type { Armed } from "./bindings/Armed";
import type { CycleSummary } from "./bindings/CycleSummary";
import type { Failure } from "./bindings/Failure";
import type { Fleet } from "./bindings/Fleet";
import type { LogEvent } from "./bindings/LogEvent";
import type { Outcome } from "./bindings/Outcome";
import type { Request } from "./bindings/Request";

export const engine = {
  list: () => invoke<Fleet>("list"),
  cycles: () => invoke<CycleSummary[]>("cycles"),
  events: (cycle: string, after: number) => invoke<LogEvent[]>("events", { cycle, after }),
  arm: (request: Request) => invoke<Armed>("arm", { request }),
  focus: (pane: string) => invoke<string>("focus", { pane }),
  abort: (cycle: string) => invoke<Outcome[]>("abort", { cycle }),
  proceed: (cycle: string) => invoke<Outcome[]>("proceed", { cycle }),
  onJournalChange: (handler: () => void) => listen("journal-changed", handler),
  onPanesChange: (handler: () => void) => listen("panes-changed", handler),
};

/** The engine rejects with a `Failure`, and Tauri itself with a string. */
export function asFailure(error: unknown): Failure {
  const ours = typeof error === "object" && error !== null && "refused" in error;
  return ours ? (error as Failure) : { refused: false, message: String(error) };
}
