// How states, times and paths read on screen.

import type { ArmedBy } from "./bindings/ArmedBy";
import type { Chain } from "./bindings/Chain";
import type { CycleMode } from "./bindings/CycleMode";
import type { CycleState } from "./bindings/CycleState";
import type { Handoff } from "./bindings/Handoff";
import type { Status } from "./bindings/Status";
import type { StatusKind } from "./bindings/StatusKind";

/** The name of a colour in theme.css. */
export type Tone = "good" | "active" | "attention" | "bad" | "quiet";

export interface BadgeContent {
  label: string;
  tone: Tone;
}

const STATUS_TONES: Record<StatusKind, Tone> = {
  needs_you: "attention",
  lost: "bad",
  api_error: "bad",
  usage_limit: "quiet",
  restarting: "active",
  starting: "active",
  working: "active",
  background: "active",
  paused: "quiet",
  idle: "quiet",
  suspended: "quiet",
  parked: "quiet",
  unreachable: "quiet",
  teammate: "quiet",
  resumable: "attention",
  no_agent: "quiet",
};

export const CYCLE_BADGES: Record<CycleState, BadgeContent> = {
  holding: { label: "Holding", tone: "active" },
  running: { label: "Running", tone: "active" },
  needs_person: { label: "Needs you", tone: "attention" },
  done: { label: "Done", tone: "good" },
  unanswered: { label: "Unanswered", tone: "attention" },
  failed: { label: "Failed", tone: "bad" },
  aborted: { label: "Aborted", tone: "quiet" },
};

/** The words are the engine's. The window only adds a colour. */
export function statusBadge({ kind, text }: Status): BadgeContent {
  return { label: sentence(text), tone: STATUS_TONES[kind] };
}

/** Gives the text a capital, since the engine's texts start in lower case. */
export function sentence(text: string): string {
  // "tmux" and "cmux" are never written with a capital.
  if (/^[ct]mux\b/.test(text)) return text;
  return text.charAt(0).toUpperCase() + text.slice(1);
}

/** Joins "a", "b" and "c" as a sentence would. */
export function listed(items: string[]): string {
  return new Intl.ListFormat("en-GB").format(items);
}

export function clockTime(milliseconds: number): string {
  return new Date(milliseconds).toTimeString().slice(0, 8);
}

export function day(milliseconds: number): string {
  return new Date(milliseconds).toDateString().slice(4, 10);
}

/** The time of day for today, and the date as well for anything older. */
export function shortTime(milliseconds: number): string {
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

/** Words that can follow "by". */
export function author(armedBy: ArmedBy): string {
  if (armedBy.kind === "person") return "a person";
  return armedBy.kind === "rule" ? `the rule ${armedBy.rule}` : `the agent ${armedBy.name}`;
}

export function describeChain({ depth, max_depth, waiting, stopped_at, has_cycles }: Chain): string {
  if (stopped_at !== null) return "Its chain is stopped until you speak to it";
  if (depth === 0) return `${waiting.toString()} ${waiting === 1 ? "message waits" : "messages wait"} for a turn's end`;
  return `${has_cycles ? "Kept going by agents" : "Messaging itself"}: ${depth.toString()} of at most ${max_depth.toString()}`;
}

export function tokens(count: number): string {
  return count < 1000 ? count.toString() : `${Math.round(count / 1000).toString()}k`;
}

/** Removes the spinning symbol that a working agent puts at the start of its title. */
export function plainTitle(title: string): string {
  return title.replace(/^[^\p{L}\p{N}!-~]+/u, "");
}

export function counted(count: number, noun: string): string {
  return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
}

/** A length of time in its largest unit, for a narrow column. */
export function age(milliseconds: number): string {
  const minutes = Math.floor(milliseconds / 60_000);
  if (minutes < 1) return "<1m";
  if (minutes < 60) return `${minutes.toString()}m`;
  return minutes < 48 * 60 ? `${Math.floor(minutes / 60).toString()}h` : `${Math.floor(minutes / 1440).toString()}d`;
}

export function cycleName({
  mode,
  handoff,
  revives,
}: {
  mode: CycleMode;
  handoff?: Handoff | null;
  revives?: boolean;
}): string {
  if (revives) return "Restore";
  if (mode !== "handoff") return sentence(mode);
  return handoff?.goes_back ? "Return from a hand-off" : "Hand-off";
}
