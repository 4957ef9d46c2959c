// What can be done to many agents at once.

import type { SweepKind } from "../bindings/SweepKind";
import type { Job } from "../view.svelte";

interface Described {
  kind: SweepKind;
  tab: string;
  about: string;
  /** When it is for no agent. */
  none: string;
}

const ONE_FIRST = "Each restarts when that is safe. One goes first, and if it fails the rest are left alone.";

export const JOBS: Record<Job, Described> = {
  outdated: { kind: "refresh", tab: "Refresh outdated", about: ONE_FIRST, none: "Every agent is up to date." },
  refresh: { kind: "refresh", tab: "Refresh all", about: ONE_FIRST, none: "No agent is running." },
  pause: {
    kind: "pause",
    tab: "Pause",
    about: "Each stops at a clean point, and leaves a checkpoint if it has unfinished work.",
    none: "No agent has work to pause.",
  },
  resume: { kind: "resume", tab: "Resume", about: "Each goes on from its checkpoint.", none: "No agent is paused." },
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
