// What a person can ask for. Running calls and failures are kept for each agent, so that agents do not affect each other.

import { SvelteMap } from "svelte/reactivity";

import type { ArmRequest } from "./bindings/ArmRequest";
import type { CycleMode } from "./bindings/CycleMode";
import type { CycleSummary } from "./bindings/CycleSummary";
import { engine } from "./bindings/engine";
import type { Failure } from "./bindings/Failure";
import type { Outcome } from "./bindings/Outcome";
import type { PaneSummary } from "./bindings/PaneSummary";
import { asFailure } from "./failure";
import { latest } from "./latest.svelte";
import { agentKey, paneName } from "./panes/pane";
import { beforeHastyRestart, beforeLosing, beforeProceeding, type QuestionText } from "./questions";
import { SWEEP_PROMPT, view } from "./view.svelte";

export interface Question extends QuestionText {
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

type ArmOptions = Partial<Pick<ArmRequest, "when" | "trust_binding" | "focus" | "checkpoint" | "checkpoint_id">>;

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
  async act(target: Target, call: () => Promise<unknown>, question?: QuestionText): Promise<boolean> {
    const entry = { ...target };
    this.running = [...this.running, entry];
    const isConfirmed = !question || (await this.#ask(question));
    const succeeded = isConfirmed && (await this.attempt(target, call));
    this.running = this.running.filter((other) => other !== entry);
    return succeeded;
  }

  async #ask(question: QuestionText): Promise<boolean> {
    const yes = await new Promise<boolean>((answer) => (this.question = { ...question, answer }));
    this.question = undefined;
    return yes;
  }

  /** `pane` is the pane as the person saw it. The engine refuses if the pane has another agent by now. */
  async arm(pane: PaneSummary, mode: CycleMode, options: ArmOptions = {}): Promise<boolean> {
    const key = agentKey(pane);
    const prompt = mode === "pause" ? null : (view.prompts[key] ?? null);
    const defaults = {
      when: "safe",
      trust_binding: false,
      focus: null,
      checkpoint: false,
      checkpoint_id: null,
    } as const;
    const request: ArmRequest = {
      ...defaults,
      ...options,
      mode,
      pane: pane.id,
      agent: pane.agent_id,
      prompt,
      accepted_losses: [],
    };
    let isArmed = false;
    await this.act(paneTarget(pane), async () => {
      const confirmed = await this.#confirmed(request, paneName(pane));
      if (!confirmed) return;
      Object.assign(view, { pane: pane.key, paneTab: "cycle" });
      await engine.arm({ request: confirmed });
      isArmed = true;
      // The box is cleared only after success, and only if the person has typed nothing more.
      if (view.prompts[key] === prompt) view.prompts[key] = "";
      view.cycle = null;
    });
    return isArmed;
  }

  /** Asks about whatever a refresh would lose or end. Returns the request to arm, or nothing if the person said no. */
  async #confirmed(request: ArmRequest, name: string): Promise<ArmRequest | undefined> {
    if (request.mode !== "refresh") return request;
    try {
      const { would_end } = await engine.preview_arm({ request });
      const goesAhead = request.when === "safe" || (await this.#ask(beforeHastyRestart(name, request.when, would_end)));
      return goesAhead ? request : undefined;
    } catch (error) {
      const { losses } = asFailure(error);
      if (losses.length === 0) throw error;
      if (!(await this.#ask(beforeLosing(name, losses)))) return undefined;
      const accepted_losses = [...request.accepted_losses, ...losses.map((loss) => loss.name)];
      return this.#confirmed({ ...request, accepted_losses }, name);
    }
  }

  setExempt(pane: PaneSummary, exempt: boolean): Promise<boolean> {
    return this.act(paneTarget(pane), () => engine.exempt({ pane: pane.id, agent: pane.agent_id, exempt }));
  }

  /** `id` is a cycle's or a sweep's. */
  abort(target: Target, id: string): Promise<boolean> {
    return this.act(target, () => engine.abort({ selection: { id } }).then(requireEffect));
  }

  proceed(cycle: CycleSummary): Promise<boolean> {
    const call = () => engine.proceed({ selection: { id: cycle.id } }).then(requireEffect);
    // Other cycles only add text to the agent's queue, so they cut nothing off.
    return this.act(cycleTarget(cycle), call, cycle.mode === "refresh" ? beforeProceeding(cycle) : undefined);
  }
}

/** The engine answers an abort or a proceed that came too late with an outcome, not with an error. */
function requireEffect(outcomes: Outcome[]): void {
  const missed = outcomes.find(({ ok }) => !ok);
  if (missed) throw Object.assign(new Error(), { refusal: null, losses: [], message: missed.message });
}

export const actions = new Actions();
