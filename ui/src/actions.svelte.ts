// What a person can ask for. Running calls and failures are kept for each agent, so that agents do not affect each other.

import { SvelteMap } from "svelte/reactivity";

import type { ArmRequest } from "./bindings/ArmRequest";
import type { CycleMode } from "./bindings/CycleMode";
import type { CycleSummary } from "./bindings/CycleSummary";
import { engine } from "./bindings/engine";
import type { Failure } from "./bindings/Failure";
import type { Outcome } from "./bindings/Outcome";
import type { PaneSummary } from "./bindings/PaneSummary";
import type { When } from "./bindings/When";
import { asFailure } from "./failure";
import { latest } from "./latest.svelte";
import { agentKey, paneName } from "./panes/pane";
import { SWEEP_PROMPT, view } from "./view.svelte";

export interface Question {
  title: string;
  detail: string;
  /** The label of the button that says yes. */
  action: string;
  answer: (yes: boolean) => void;
}

/** What an action is aimed at: an agent, or a part of the app such as the settings. */
export interface Target {
  key: string;
  /** An agent's name, to show with a failure. */
  name?: string;
}

export const paneTarget = (pane: PaneSummary): Target => ({ key: agentKey(pane), name: paneName(pane) });
export const cycleTarget = (cycle: CycleSummary): Target => ({ key: cycle.agent_id, name: cycle.name });

type ArmOptions = Partial<Pick<ArmRequest, "when" | "trust_binding" | "focus" | "checkpoint">>;

class Actions {
  /** The question that is on screen. */
  question = $state.raw<Question>();
  /** How the last action on each target failed, by the target's key. */
  readonly failures = new SvelteMap<string, Failure & Target>();
  /** The target of each action that has not ended yet. */
  running = $state.raw<Target[]>([]);

  /** What a relaunch of the app would interrupt, as words that can follow "waiting for". */
  readonly relaunchBlocker = $derived.by(() => {
    if (this.question) return "an answer to the open question";
    if (view.prompts[SWEEP_PROMPT]?.trim()) return "the sweep's prompt to be sent or cleared";
    if (this.running.length > 0) return "the last click to take effect";
    if (Object.keys(view.edits).length > 0) return "the changed settings to be saved or reverted";
    // The person cannot clear the prompt of an agent that is no longer listed, so that prompt does not count.
    const unsent = latest.panes.find((pane) => view.prompts[agentKey(pane)]?.trim());
    return unsent ? `the prompt for ${paneName(unsent)} to be sent or cleared` : null;
  });

  isActing(target: Target): boolean {
    return this.running.some(({ key }) => key === target.key);
  }

  /** Makes a call that a relaunch may interrupt, and keeps its failure. Returns whether the call succeeded. */
  async attempt(target: Target, call: () => Promise<unknown>): Promise<boolean> {
    this.failures.delete(target.key);
    try {
      await call();
      return true;
    } catch (error) {
      this.failures.set(target.key, { ...asFailure(error), ...target });
      return false;
    }
  }

  /** Like `attempt`, but a relaunch waits for the call, and the target's buttons are disabled meanwhile. */
  async act(target: Target, call: () => Promise<unknown>, question?: Omit<Question, "answer">): Promise<boolean> {
    const entry = { ...target };
    this.running = [...this.running, entry];
    const isConfirmed = !question || (await this.#ask(question));
    const succeeded = isConfirmed && (await this.attempt(target, call));
    this.running = this.running.filter((other) => other !== entry);
    return succeeded;
  }

  async #ask(question: Omit<Question, "answer">): Promise<boolean> {
    const yes = await new Promise<boolean>((answer) => (this.question = { ...question, answer }));
    this.question = undefined;
    return yes;
  }

  /** `pane` is the pane as the person saw it. The engine refuses if the pane has another agent by now. */
  arm(pane: PaneSummary, mode: CycleMode, options: ArmOptions = {}): Promise<boolean> {
    const key = agentKey(pane);
    const detail = workCutOff(pane, options.when ?? "safe");
    const title = `Restart ${paneName(pane)} without waiting?`;
    const call = async () => {
      Object.assign(view, { pane: pane.key, paneTab: "cycle" });
      const prompt = mode === "pause" ? null : (view.prompts[key] ?? null);
      const defaults = { when: "safe", trust_binding: false, focus: null, checkpoint: false } as const;
      await engine.arm({ request: { ...defaults, ...options, mode, pane: pane.id, agent: pane.agent_id, prompt } });
      // The box is cleared only after success, and only if the person has typed nothing more.
      if (view.prompts[key] === prompt) view.prompts[key] = "";
      view.cycle = null;
    };
    return this.act(paneTarget(pane), call, detail ? { title, detail, action: "Restart" } : undefined);
  }

  setExempt(pane: PaneSummary, exempt: boolean): Promise<boolean> {
    return this.act(paneTarget(pane), () => engine.exempt({ pane: pane.id, agent: pane.agent_id, exempt }));
  }

  /** `id` is a cycle's or a sweep's. */
  abort(target: Target, id: string): Promise<boolean> {
    return this.act(target, () => engine.abort({ selection: { id } }).then(requireEffect));
  }

  proceed(cycle: CycleSummary): Promise<boolean> {
    const question = {
      title: `Restart ${cycle.name} now?`,
      detail: `The refresh is ${cycle.reason}. Restarting now cuts that off.`,
      action: "Restart now",
    };
    const call = () => engine.proceed({ selection: { id: cycle.id } }).then(requireEffect);
    // Other cycles only add text to the agent's queue, so they cut nothing off.
    return this.act(cycleTarget(cycle), call, cycle.mode === "refresh" ? question : undefined);
  }
}

/** The engine answers an abort or a proceed that came too late with an outcome, not with an error. */
function requireEffect(outcomes: Outcome[]): void {
  const missed = outcomes.find(({ ok }) => !ok);
  if (missed) throw Object.assign(new Error(), { refusal: null, message: missed.message });
}

/** What a refresh may cut off. The list of panes does not show drafts or jobs, so the warning always names them. */
function workCutOff({ agent }: PaneSummary, when: When): string | undefined {
  if (when === "safe") return undefined;
  if (!agent) return "This ends whatever is running in the pane.";
  return when === "now"
    ? "This cuts off any turn, draft, background task or other job in the pane."
    : "This kills any background task or other job in the pane, once the turn has ended.";
}

export const actions = new Actions();
