// How states, times and paths read on screen.

import type { AgentState } from "./bindings/AgentState";
import type { PaneSummary } from "./bindings/PaneSummary";
import type { State } from "./bindings/State";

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

export const CYCLE: Record<State, Status> = {
  holding: { label: "Holding", tone: "active" },
  running: { label: "Running", tone: "active" },
  needs_person: { label: "Needs you", tone: "attention" },
  done: { label: "Done", tone: "good" },
  unanswered: { label: "Unanswered", tone: "attention" },
  failed: { label: "Failed", tone: "bad" },
  aborted: { label: "Aborted", tone: "quiet" },
};

export function paneStatus({ agent, type, refusal }: PaneSummary): Status {
  if (agent) return AGENT[agent.state];
  if (type !== "terminal") return { label: sentence(type), tone: "quiet" };
  return refusal === null ? { label: "Resumable", tone: "attention" } : { label: "No agent", tone: "quiet" };
}

/** A surface's id is a UUID, which tells a person nothing. */
export function whereabouts({ mux, id, workspace }: PaneSummary): string {
  if (mux === "tmux") return id;
  return workspace === null ? mux : `${mux}: ${workspace}`;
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

/** The time of day for today, and the date as well for anything older. */
export function moment(milliseconds: number): string {
  const date = new Date(milliseconds);
  const time = clockTime(milliseconds).slice(0, 5);
  return date.toDateString() === new Date().toDateString() ? time : `${date.toDateString().slice(4, 10)} ${time}`;
}
