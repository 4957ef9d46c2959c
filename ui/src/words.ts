// How states, times and paths read on screen.

import type { AgentState } from "./bindings/AgentState";
import type { Chain } from "./bindings/Chain";
import type { PaneSummary } from "./bindings/PaneSummary";
import type { CycleState } from "./bindings/CycleState";

export type Tone = "good" | "active" | "attention" | "bad" | "quiet";

export interface Status {
  label: string;
  tone: Tone;
}

const AGENT: Record<AgentState, Status> = {
  starting: { label: "Starting", tone: "active" },
  idle: { label: "Idle", tone: "good" },
  busy: { label: "Working", tone: "active" },
  background: { label: "Background task", tone: "active" },
  waiting: { label: "Needs you", tone: "attention" },
  suspended: { label: "Suspended", tone: "quiet" },
};

export const CYCLE: Record<CycleState, Status> = {
  holding: { label: "Holding", tone: "active" },
  running: { label: "Running", tone: "active" },
  needs_person: { label: "Needs you", tone: "attention" },
  done: { label: "Done", tone: "good" },
  unanswered: { label: "Unanswered", tone: "attention" },
  failed: { label: "Failed", tone: "bad" },
  aborted: { label: "Aborted", tone: "quiet" },
};

export function paneStatus({ agent, type, refusal, lost }: PaneSummary): Status {
  if (lost !== null) return { label: "Lost", tone: "bad" };
  if (agent?.stopped_on) return { label: "API error", tone: "bad" };
  if (agent?.paused && agent.state === "idle") return { label: "Paused", tone: "quiet" };
  if (agent) return AGENT[agent.state];
  if (type !== "terminal") return { label: sentence(type), tone: "quiet" };
  return refusal === null ? { label: "Resumable", tone: "attention" } : { label: "No agent", tone: "quiet" };
}

export function folderName(path: string): string {
  return path.split("/").findLast((part) => part !== "") ?? path;
}

export function sentence(text: string): string {
  // Their names have no capital, wherever they stand.
  if (/^[ct]mux\b/.test(text)) return text;
  return text.charAt(0).toUpperCase() + text.slice(1);
}

export function clockTime(milliseconds: number): string {
  return new Date(milliseconds).toTimeString().slice(0, 8);
}

export function day(milliseconds: number): string {
  return new Date(milliseconds).toDateString().slice(4, 10);
}

/** The time of day for today, and the date as well for anything older. */
export function moment(milliseconds: number): string {
  const date = new Date(milliseconds);
  const time = clockTime(milliseconds).slice(0, 5);
  return date.toDateString() === new Date().toDateString() ? time : `${day(milliseconds)} ${time}`;
}

export function duration(milliseconds: number): string {
  const seconds = Math.max(0, milliseconds) / 1000;
  const whole = (count: number) => Math.floor(count).toString();
  if (seconds < 1) return `${whole(seconds * 1000)} ms`;
  if (seconds < 10) return `${seconds.toFixed(1)} s`;
  if (seconds < 60) return `${whole(seconds)} s`;
  const rest = (count: number, unit: string) => (count < 1 ? "" : ` ${whole(count)} ${unit}`);
  if (seconds < 3600) return `${whole(seconds / 60)} min${rest(seconds % 60, "s")}`;
  return `${whole(seconds / 3600)} h${rest((seconds % 3600) / 60, "min")}`;
}

export function chainStanding({ depth, max_depth, waiting, stopped_at }: Chain): string {
  if (stopped_at !== null) return "Its chain of messages is stopped";
  const kept = `${waiting.toString()} ${waiting === 1 ? "message waits" : "messages wait"} for a turn's end`;
  return depth === 0 ? kept : `Messaging itself: ${depth.toString()} of at most ${max_depth.toString()}`;
}

export function tokens(count: number): string {
  return count < 1000 ? count.toString() : `${Math.round(count / 1000).toString()}k`;
}

/** A working agent spins a symbol at the start of its title. */
export function plainTitle(title: string): string {
  return title.replace(/^[^\p{L}\p{N}!-~]+/u, "");
}
