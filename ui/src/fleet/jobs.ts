// What can be done to many agents at once.

import type { SweepKind } from "../bindings/SweepKind";

/** The tabs of the Fleet page. Each is a kind of sweep, except `outdated`: a refresh of only the agents that need one. */
export const JOB_NAMES = ["outdated", "refresh", "pause", "resume", "continue", "restore"] as const;
export type Job = (typeof JOB_NAMES)[number];

interface JobDescription {
  kind: SweepKind;
  tab: string;
  about: string;
  /** Shown when the sweep has no agent to act on. */
  none: string;
}

const ONE_FIRST = "Each restarts when that is safe. One goes first, and if it fails the rest are left alone.";

export const JOBS: Record<Job, JobDescription> = {
  outdated: { kind: "refresh", tab: "Refresh outdated", about: ONE_FIRST, none: "Every agent is up to date." },
  refresh: { kind: "refresh", tab: "Refresh all", about: ONE_FIRST, none: "No agent is running." },
  pause: {
    kind: "pause",
    tab: "Pause",
    about:
      "Each stops at a clean point, and an idle one spends no turn. Until it is resumed, only your own prompts reach it.",
    none: "No agent is left to pause.",
  },
  resume: { kind: "resume", tab: "Resume", about: "Each goes back to what it was doing.", none: "No agent is paused." },
  continue: {
    kind: "continue",
    tab: "Continue",
    about: "Each agent that stopped on an API error is told to carry on.",
    none: "No agent has stopped on an API error.",
  },
  restore: {
    kind: "restore",
    tab: "Restore",
    about: "Each lost agent comes back on its conversation, in a new pane if its own has gone.",
    none: "No agent is lost.",
  },
};
