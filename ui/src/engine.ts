// The app's commands, typed by the Rust that implements them.

import { invoke } from "@tauri-apps/api/core";
import { listen } from "@tauri-apps/api/event";

import type { Armed } from "./bindings/Armed";
import type { Chain } from "./bindings/Chain";
import type { CheckpointSummary } from "./bindings/CheckpointSummary";
import type { Choice } from "./bindings/Choice";
import type { ConfigEdit } from "./bindings/ConfigEdit";
import type { CycleSummary } from "./bindings/CycleSummary";
import type { Destination } from "./bindings/Destination";
import type { Failure } from "./bindings/Failure";
import type { Fleet } from "./bindings/Fleet";
import type { Level } from "./bindings/Level";
import type { LogEvent } from "./bindings/LogEvent";
import type { Message } from "./bindings/Message";
import type { Outcome } from "./bindings/Outcome";
import type { Request } from "./bindings/Request";
import type { Settings } from "./bindings/Settings";
import type { SetupReport } from "./bindings/SetupReport";
import type { SetupState } from "./bindings/SetupState";
import type { AppStatus } from "./bindings/AppStatus";
import type { SweepRequest } from "./bindings/SweepRequest";
import type { SweepSummary } from "./bindings/SweepSummary";

export interface LogFilter {
  /** A pane's key. */
  pane: string | null;
  level: Level;
  text: string;
}

export const engine = {
  fleet: () => invoke<Fleet | null>("fleet"),
  screen: (pane: string) => invoke<string>("screen", { pane }),
  focus: (pane: string) => invoke<string>("focus", { pane }),
  cycles: (pane?: string) => invoke<CycleSummary[]>("cycles", { pane }),
  cycle: (cycle: string) => invoke<CycleSummary>("cycle", { cycle }),
  events: (span: { cycle?: string; after?: number; before?: number }, most: number) =>
    invoke<LogEvent[]>("events", { ...span, after: span.after ?? 0, most }),
  arm: (request: Request) => invoke<Armed>("arm", { request }),
  abort: (cycle: string) => invoke<Outcome[]>("abort", { cycle }),
  proceed: (cycle: string) => invoke<Outcome[]>("proceed", { cycle }),
  sweeps: () => invoke<SweepSummary[]>("sweeps"),
  choose: (request: SweepRequest) => invoke<Choice[]>("choose", { request }),
  sweep: (request: SweepRequest) => invoke<string | null>("sweep", { request }),
  forgetLost: (sessions: string[]) => invoke<null>("forget_lost", { sessions }),
  exempt: (pane: string, exempt: boolean) => invoke<null>("exempt", { pane, exempt }),
  checkpoints: (pane: string) => invoke<CheckpointSummary[]>("checkpoints", { pane }),
  chains: () => invoke<Chain[]>("chains"),
  messages: (session: string) => invoke<Message[]>("messages", { session }),
  stopChain: (session: string) => invoke<null>("stop_chain", { session }),
  setupState: () => invoke<SetupState>("setup_state"),
  setup: (remove: boolean) => invoke<SetupReport>("setup", { remove }),
  exportLog: (filter: LogFilter) => invoke<string>("export_log", { ...filter }),
  settings: () => invoke<Settings>("settings"),
  saveSettings: (edits: ConfigEdit[]) => invoke<null>("save_settings", { edits }),
  doctor: () => invoke<string>("doctor"),
  standing: () => invoke<AppStatus>("standing"),
  relaunch: () => invoke<null>("relaunch"),
  recall: () => invoke<string | null>("recall"),
  remember: (view: string, occupied: string | null) => invoke<null>("remember", { view, occupied }),
  destination: () => invoke<Destination | null>("destination"),
  close: () => invoke<null>("close"),
};

/** The engine rejects with a `Failure`, and Tauri itself with a string. */
export function asFailure(error: unknown): Failure {
  const ours = typeof error === "object" && error !== null && "refused" in error;
  return ours ? (error as Failure) : { refused: false, message: String(error) };
}

/**
 * Calls `read` now, and whenever the app announces `topic`. Returns how to stop.
 * Announcements during a read become one more read after it, so answers never land out of order.
 */
export function follow(
  topic: "fleet" | "journal" | "standing" | "destination",
  read: () => Promise<unknown>,
  report: (failure?: Failure) => unknown,
): () => void {
  let wanted = 0;
  let stopped = false;
  const drain = async () => {
    while (wanted > 0 && !stopped) {
      wanted = 1;
      report(await read().then(() => undefined, asFailure));
      wanted -= 1;
    }
  };
  const ask = () => {
    if (wanted++ === 0) void drain();
  };
  const listening = listen(topic, ask);
  void listening.then(ask);
  return () => {
    stopped = true;
    void listening.then((stop) => stop());
  };
}
