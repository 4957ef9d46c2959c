// A job with its agents and its choices, and the engine's requests for it.

import type { AgentRow } from "../bindings/AgentRow";
import type { ArmRequest } from "../bindings/ArmRequest";
import type { SweepRequest } from "../bindings/SweepRequest";
import type { When } from "../bindings/When";
import type { WindowOptions } from "../bindings/WindowOptions";
import { job, type JobName } from "./jobs";

export interface Order {
  job: JobName;
  /** As the person saw them. The engine refuses if a pane has another agent by now. */
  agents: AgentRow[];
  when: When | "pause";
  trustBinding: boolean;
  checkpointId: string | null;
  options: WindowOptions;
}

/** What the person has typed for an order. */
export interface Texts {
  prompt: string;
  focus: string;
}

export const NO_TEXTS: Texts = { prompt: "", focus: "" };

export function newOrder(name: JobName, agents: AgentRow[]): Order {
  const changes = { check: null, add_flags: [], drop_flags: [], model: null, effort: null, fresh_env: false };
  const options = { ...changes, is_command: name === "command", goes_back: name === "back" };
  return { job: name, agents, when: "safe", trustBinding: false, checkpointId: null, options };
}

/** The key in `view.prompts` of the order's box. One agent has the box of its own page. */
export function boxOf({ job: name, agents }: Order): string {
  const [only, ...others] = agents;
  if (!only || others.length > 0) return `${name} several`;
  return name === "command" ? `command ${only.key}` : only.key;
}

function shared({ job: name, when }: Order, { prompt }: Texts, accepted_losses: string[]) {
  return {
    prompt: job(name).prompt && prompt.trim() ? prompt : null,
    when: when === "pause" ? "safe" : when,
    checkpoint: when === "pause",
    accepted_losses,
  };
}

/** Nothing if the order needs a sweep. */
export function armRequest(order: Order, texts: Texts, acceptedLosses: string[]): ArmRequest | undefined {
  const { mode } = job(order.job);
  const [agent, ...others] = order.agents;
  // A sweep finds another pane for an agent whose own is in use.
  const needsOtherPane = order.job === "restore" && agent?.pane?.refusal_kind === "pane_in_use";
  if (!mode || !agent?.pane || others.length > 0 || needsOtherPane) return undefined;
  return {
    ...shared(order, texts, acceptedLosses),
    mode,
    pane: agent.pane.id,
    agent: agent.id,
    trust_binding: order.trustBinding,
    focus: order.job === "compact" && texts.focus.trim() ? texts.focus : null,
    checkpoint_id: order.checkpointId,
  };
}

export function sweepRequest(order: Order, texts: Texts, acceptedLosses: string[]): SweepRequest {
  const kind = job(order.job).sweep;
  if (!kind) throw new Error("this needs one agent that has a pane");
  const agents = order.agents.flatMap(({ id }) => id ?? []);
  return { ...shared(order, texts, acceptedLosses), kind, pick: { agents }, outdated: false, except: [] };
}
