// Small facts about a pane's summary that several components need.

import type { PaneSummary } from "../bindings/PaneSummary";

/** The engine names only agents. A pane without an agent goes by its title or its place. */
export function paneName(pane: PaneSummary): string {
  return pane.name ?? (pane.title || pane.place);
}

/** Whether the pane has an agent, or a record from which an agent could be resumed. */
export function hasAgentOrBinding(pane: PaneSummary): boolean {
  return pane.name !== null || pane.tracked !== null;
}

/** The key for an unsent prompt, a running call or a failure. It is the agent's id, so none passes to another agent. */
export function agentKey(pane: PaneSummary): string {
  return pane.agent_id ?? pane.key;
}

/** What a refresh of the pane is called, which depends on what became of its agent. */
export function refreshVerb(pane: PaneSummary): string {
  if (pane.status.kind === "parked") return "Wake";
  return pane.lost === null ? "Refresh" : "Restore";
}
