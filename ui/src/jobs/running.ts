// Carrying out an order, after whatever questions it needs.

import { actions, describeOutcomes } from "../actions.svelte";
import type { AgentRow } from "../bindings/AgentRow";
import type { CycleSummary } from "../bindings/CycleSummary";
import { engine } from "../bindings/engine";
import type { Loss } from "../bindings/Loss";
import { asFailure } from "../failure";
import { latest } from "../latest.svelte";
import { beforeForgetting, beforeHastyRestart, beforeLosing, beforeProceeding } from "../questions";
import { markSent, view } from "../view.svelte";
import { counted, listed } from "../words";
import { job, type JobName, quickJob } from "./jobs";
import { armRequest, boxOf, newOrder, NO_TEXTS, type Order, sweepRequest, type Texts } from "./order";

/** The target of what is done to several agents. */
export const SEVERAL = "several agents";

/** The choices of each order that this window has carried out, by the id of its cycle or sweep. */
export const sentOrders: Record<string, Order | undefined> = {};

const namesOf = (losses: Loss[]) => losses.map(({ name }) => name);

/** Returns what to tell the person, or nothing if the person said no. */
export async function carryOut(order: Order, texts: Texts, accepted: string[] = []): Promise<string | undefined> {
  // The engine can tell only by an id whether a pane still has its agent.
  if (order.agents.some(({ id, key }) => id === null && !latest.agent(key))) {
    throw new Error("Nothing was touched: another agent has come to that pane");
  }
  const request = armRequest(order, texts, accepted);
  if (!request) return startSweep(order, texts);
  const { options } = order;
  const name = order.agents[0]?.name ?? "";
  try {
    const readWork = async () => (await engine.preview_arm({ request, options })).would_end;
    const question = (work: string[]) => beforeHastyRestart(name, request.when, work, request.prompt !== null);
    if (request.when !== "safe" && !(await actions.askAboutWork(readWork, question))) return undefined;
    const armed = await engine.arm({ request, options });
    if (request.prompt !== null) markSent(boxOf(order), request.prompt, armed.cycle);
    sentOrders[armed.cycle] = order;
    view.cycle = null;
    return `Armed. It waits for ${armed.waiting_for}`;
  } catch (error) {
    const { losses, refusal } = asFailure(error);
    // A sweep opens another pane.
    if (order.job === "restore" && (refusal === "no_such_pane" || refusal === "pane_in_use"))
      return startSweep(order, texts);
    if (losses.length === 0) throw error;
    if (!(await actions.ask(beforeLosing(name, losses)))) return undefined;
    return carryOut(order, texts, [...accepted, ...namesOf(losses)]);
  }
}

async function startSweep(order: Order, texts: Texts): Promise<string | undefined> {
  const { options } = order;
  const choices = await engine.preview_sweep({ request: sweepRequest(order, texts, []), options });
  const losing = choices.filter(({ losses }) => losses.length > 0);
  const losses = losing.flatMap((choice) => choice.losses);
  if (losses.length > 0 && !(await actions.ask(beforeLosing(listed(losing.map(({ name }) => name)), losses)))) return;
  const request = sweepRequest(order, texts, namesOf(losses));
  const names = counted(order.agents.length, "agent");
  const question = (work: string[]) => beforeHastyRestart(names, request.when, work, request.prompt !== null);
  const readWork = () => workOfEach(order, request.accepted_losses);
  if (request.when !== "safe" && !(await actions.askAboutWork(readWork, question))) return;

  const { sweep, chosen } = await engine.start_sweep({ request, options });
  if (sweep === null)
    throw new Error(`Nothing was done: ${chosen.map(({ name, why }) => `${name}: ${why}`).join("; ")}`);
  if (request.prompt !== null) markSent(boxOf(order), request.prompt, sweep);
  sentOrders[sweep] = order;
  const begun = `Begun, for ${counted(chosen.filter(({ verdict }) => verdict === "goes").length, "agent")}`;
  const missed = chosen.filter(({ agent_id, pane }) => agent_id === null && pane === null);
  if (missed.length > 0) throw new Error(`${begun}, but ${missed.map(({ why }) => why).join("; ")}`);
  return begun;
}

async function workOfEach(order: Order, acceptedLosses: string[]): Promise<string[]> {
  const workOf = async (agent: AgentRow) => {
    const request = armRequest({ ...order, agents: [agent] }, NO_TEXTS, acceptedLosses);
    // An agent that would be refused loses no work.
    const dryRun = request && (await engine.preview_arm({ request, options: order.options }).catch(() => undefined));
    return dryRun?.would_end.map((work) => `${work} (${agent.name})`) ?? [];
  };
  return (await Promise.all(order.agents.map(workOf))).flat();
}

/** With no prompt and no choice, whatever has been typed or chosen elsewhere. */
export function runPlainly(agent: AgentRow, name: JobName = quickJob(agent).name): Promise<boolean> {
  return actions.act(agent.key, () => carryOut(newOrder(name, [agent]), NO_TEXTS));
}

export const needsForm = (name: JobName) => job(name).prompt !== undefined;

export function proceed(cycle: CycleSummary): Promise<boolean> {
  return actions.act(cycle.agent_id, async () => {
    const readWork = async () => (await engine.cycle({ id: cycle.id })).would_end;
    // Other cycles only add text to the agent's queue, so they cut nothing off.
    const stopsAgent = ["refresh", "handoff", "park"].includes(cycle.mode);
    if (stopsAgent && !(await actions.askAboutWork(readWork, (work) => beforeProceeding(cycle, work)))) return;
    return describeOutcomes(await engine.proceed({ selection: { id: cycle.id } }));
  });
}

/** `id` is a cycle's or a sweep's. */
export function abort(target: string, id: string): Promise<boolean> {
  return actions.act(target, () => engine.abort({ selection: { id } }).then(describeOutcomes));
}

export function forget(agent: AgentRow): Promise<boolean> {
  return actions.act(agent.key, async () => {
    if (!agent.binding || !(await actions.ask(beforeForgetting(agent)))) return;
    await engine.forget_lost({ sessions: [agent.binding.session_id] });
    return "Forgotten";
  });
}

export function goToPane(target: string, pane: string): Promise<boolean> {
  return actions.attempt(target, () => engine.focus({ pane }).then(() => "Its pane is now the one in view"));
}
