// The order whose form is open.

import type { AgentRow } from "../bindings/AgentRow";
import type { CycleSummary } from "../bindings/CycleSummary";
import { view } from "../view.svelte";
import { type JobName, quickJob } from "./jobs";
import { boxOf, newOrder, type Order } from "./order";

export const form = $state<{ order?: Order }>({});

export function openForm(name: JobName, agents: AgentRow[], choices: Partial<Order> = {}): void {
  form.order = { ...newOrder(name, agents), ...choices };
}

/** Opens the cycle's form again. Its prompt goes back into the box, after anything that is there. */
export function retry(cycle: CycleSummary, agent: AgentRow): void {
  const restart = cycle.mode === "refresh" ? quickJob(agent).name : undefined;
  const name = restart ?? (cycle.handoff?.goes_back ? "back" : cycle.mode);
  const box = boxOf(newOrder(name, [agent]));
  const prompt = view.sent[cycle.id] ?? cycle.prompt ?? "";
  const typed = view.prompts[box] ?? "";
  if (!typed.includes(prompt)) view.prompts[box] = [typed, prompt].filter(Boolean).join("\n\n");
  openForm(name, [agent]);
}
