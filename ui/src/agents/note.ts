// The one line that a row has for its agent: whatever matters most.

import { actions } from "../actions.svelte";
import type { AgentRow } from "../bindings/AgentRow";
import { latest } from "../latest.svelte";
import { CYCLE_BADGES, cycleName, describeChain, plainTitle, sentence, statusBadge, type Tone } from "../words";

export interface Note {
  text: string;
  tone: Tone;
}

/** An agent that has changed its status this long after a failure has got past the failure. */
const FAILURE_LASTS_MS = 60_000;

const RESTING: Record<string, string | undefined> = {
  paused: "Only your own prompts reach it",
  parked: "A prompt wakes it",
};

export function noteFor(agent: AgentRow): Note {
  const { pane, detail } = agent;
  const answer = actions.answers.get(agent.key);
  if (answer?.isFailure && answer.at > (pane?.since ?? 0)) return { text: sentence(answer.text), tone: "bad" };

  if (pane?.last_status) return { text: `Last seen: ${pane.last_status.text}`, tone: "quiet" };

  const open = latest.openCycles(agent);
  if (detail !== null && (pane?.asks ?? open.length === 0))
    return { text: sentence(detail), tone: statusBadge(agent.status).tone };
  if (open.length > 0)
    return { text: open.map((cycle) => `${cycleName(cycle)}: ${cycle.reason}`).join(" · "), tone: "active" };

  const isInLine = ({ name, state }: { name: string; state: unknown }) => name === agent.name && state === null;
  const sweep = latest.sweeps.find(({ ended_at, panes }) => ended_at === null && panes.some(isInLine));
  if (sweep) return { text: `In line for the ${sweep.kind}`, tone: "active" };

  const [server] = pane?.agent?.failed_servers ?? [];
  if (server) return { text: `MCP server ${server.name} failed`, tone: "bad" };
  const [last] = latest.cyclesOf(agent);
  const hasFailed = last?.state === "failed" || last?.state === "unanswered";
  if (hasFailed && (pane?.since ?? 0) < (last.ended_at ?? 0) + FAILURE_LASTS_MS) {
    return { text: `${cycleName(last)} ${last.state}: ${last.reason}`, tone: CYCLE_BADGES[last.state].tone };
  }
  if (pane?.unreadable) return { text: "May be outdated: its settings cannot be read", tone: "bad" };
  const chain = latest.chain(agent);
  if (chain) return { text: describeChain(chain), tone: "active" };
  const text =
    RESTING[agent.status.kind] ?? pane?.agent?.last_said?.replaceAll("**", "") ?? plainTitle(pane?.title ?? "");
  return { text, tone: "quiet" };
}
