// What can be done to an agent, or to several at once.

import type { AgentRow } from "../bindings/AgentRow";
import type { CycleMode } from "../bindings/CycleMode";
import type { SweepKind } from "../bindings/SweepKind";

export interface Job {
  verb: string;
  about: string;
  /** The cycle for one agent in its pane. */
  mode?: CycleMode;
  /** The sweep for several agents, or for an agent that has no pane. */
  sweep?: SweepKind;
  /** The label of its prompt's box, if it takes a prompt. */
  prompt?: string;
  fits: (agent: AgentRow) => boolean;
}

export const isUnreachable = ({ status }: AgentRow) => status.kind === "unreachable";
const isLive = (agent: AgentRow) => agent.id !== null && agent.pane?.agent?.teammate === false && !isUnreachable(agent);
const isPaused = ({ pane }: AgentRow) => pane?.agent?.paused === true;
const isAbsent = ({ status }: AgentRow) => status.kind === "lost" || status.kind === "parked";

/** The pane has no agent, and only its multiplexer's record says how to resume one. */
export const hasOnlyBinding = (agent: AgentRow) =>
  Boolean(agent.pane?.tracked) && !agent.pane?.agent && !isAbsent(agent) && !isUnreachable(agent);

const NEXT_PROMPT = "Next prompt (optional)";

export const JOBS = {
  refresh: {
    verb: "Refresh",
    about:
      "Restarts an agent on its conversation. Of several, one goes first, and if that fails the rest are left alone.",
    mode: "refresh",
    sweep: "refresh",
    prompt: NEXT_PROMPT,
    fits: (agent) => isLive(agent) || hasOnlyBinding(agent),
  },
  send: {
    verb: "Prompt",
    about: "Types the prompt into an agent, once its turn has ended.",
    mode: "send",
    sweep: "send",
    prompt: "Prompt",
    fits: isLive,
  },
  command: {
    verb: "Run a command in",
    about: "Runs a slash command, such as /reload-plugins.",
    mode: "send",
    prompt: "Slash command",
    fits: isLive,
  },
  compact: {
    verb: "Compact",
    about: "Has the agent sum up its conversation, to free its context.",
    mode: "compact",
    prompt: NEXT_PROMPT,
    fits: isLive,
  },
  handoff: {
    verb: "Hand off",
    about: "The agent writes a note, and restarts on a fresh conversation that begins with that note.",
    mode: "handoff",
    prompt: NEXT_PROMPT,
    fits: isLive,
  },
  back: {
    verb: "Undo the hand-off of",
    about: "Restarts the agent on the conversation that its last hand-off left.",
    mode: "handoff",
    prompt: NEXT_PROMPT,
    fits: isLive,
  },
  pause: {
    verb: "Pause",
    about: "An agent stops at a clean point. Until it is resumed, only your own prompts reach it.",
    mode: "pause",
    sweep: "pause",
    fits: (agent) => isLive(agent) && !isPaused(agent),
  },
  resume: {
    verb: "Resume",
    about: "A paused agent goes back to what it was doing.",
    mode: "resume",
    sweep: "resume",
    prompt: "Newer instructions (optional)",
    fits: isPaused,
  },
  continue: {
    verb: "Continue",
    about: "An agent that has stopped on an API error is told to carry on.",
    sweep: "continue",
    prompt: "What to tell it instead (optional)",
    fits: ({ pane }) => Boolean(pane?.agent?.stopped_on),
  },
  park: {
    verb: "Park",
    about: "Stops an agent to free its memory. A prompt, or Enter in its pane, wakes it.",
    mode: "park",
    sweep: "park",
    fits: isLive,
  },
  restore: {
    verb: "Restore",
    about: "A lost or parked agent comes back on its conversation, in a new pane if its own has gone.",
    mode: "refresh",
    sweep: "restore",
    fits: isAbsent,
  },
} satisfies Record<string, Job>;

export type JobName = keyof typeof JOBS;
export const JOB_NAMES = Object.keys(JOBS) as JobName[];
export const job = (name: JobName): Job => JOBS[name];

/** What one click does to the agent, and what that is called. */
export function quickJob(agent: AgentRow): { name: JobName; verb: string } {
  if (!isAbsent(agent)) return { name: "refresh", verb: "Refresh" };
  return { name: "restore", verb: agent.status.kind === "parked" ? "Wake" : "Restore" };
}
