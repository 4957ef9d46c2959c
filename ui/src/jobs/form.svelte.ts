// The order whose form is open.

import type { AgentRow } from "../bindings/AgentRow";
import type { CycleSummary } from "../bindings/CycleSummary";
import { putBack, view } from "../view.svelte";
import { type JobName, quickJob } from "./jobs";
import { boxOf, newOrder, type Order } from "./order";
import { sentOrders } from "./running";

export const form = $state<{ order?: Order }>({});

export function openForm(name: JobName, agents: AgentRow[], choices: Partial<Order> = {}): void {
  form.order = { ...newOrder(name, agents), ...choices };
}

/** Opens the cycle's form again, with its prompt, and with its choices if it was armed here. */
export function retry(cycle: CycleSummary, agent: AgentRow): void {
  const id = cycle.sweep ?? cycle.id;
  const sent = sentOrders[id];
  const restart = cycle.mode === "refresh" ? quickJob(agent).name : undefined;
  const name = restart ?? sent?.job ?? (cycle.handoff?.goes_back ? "back" : cycle.mode);
  putBack(boxOf(newOrder(name, [agent])), view.sent[id] ?? cycle.prompt ?? "");
  openForm(name, [agent], sent?.job === name ? structuredClone({ when: sent.when, options: sent.options }) : {});
}
