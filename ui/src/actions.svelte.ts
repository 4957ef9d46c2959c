// Running what a person asks for: its question, its call and its answer.
// Each has a target, such as an agent's key, so that agents do not affect each other.

import { SvelteMap } from "svelte/reactivity";

import type { Outcome } from "./bindings/Outcome";
import { asFailure } from "./failure";
import type { QuestionText } from "./questions";

/** Good news goes by itself. A failure stays until it is dismissed, or until the target's next action. */
const GOOD_NEWS_MS = 8000;

export interface Question extends QuestionText {
  answer: (yes: boolean) => void;
}

export interface Answer {
  text: string;
  isFailure: boolean;
  /** Milliseconds since the Unix epoch. */
  at: number;
}

/** Returns what to tell the person, if anything. */
type Call = () => Promise<string | null | undefined>;

class Actions {
  questions = $state.raw<Question[]>([]);
  /** The question that is on screen. */
  readonly question = $derived(this.questions[0]);
  /** How the last action on each target went. */
  readonly answers = new SvelteMap<string, Answer>();
  /** The target of each action that has not ended yet. */
  running = $state.raw<string[]>([]);

  isActing(target: string): boolean {
    return this.running.includes(target);
  }

  /** Makes a call that a relaunch may interrupt, and keeps its answer. Returns whether the call succeeded. */
  async attempt(target: string, call: Call): Promise<boolean> {
    this.answers.delete(target);
    try {
      const text = await call();
      if (text) this.tell(target, text);
      return true;
    } catch (error) {
      const { refusal, message } = asFailure(error);
      this.answers.set(target, {
        text: refusal ? `Nothing was touched: ${message}` : message,
        isFailure: true,
        at: Date.now(),
      });
      return false;
    }
  }

  /** Like `attempt`, but a relaunch waits for the call, and a second click meanwhile does nothing. */
  async act(target: string, call: Call): Promise<boolean> {
    if (this.isActing(target)) return false;
    this.running = [...this.running, target];
    const succeeded = await this.attempt(target, call);
    this.running = this.running.filter((other) => other !== target);
    return succeeded;
  }

  tell(target: string, text: string): void {
    const answer = { text, isFailure: false, at: Date.now() };
    this.answers.set(target, answer);
    setTimeout(() => this.answers.get(target) === answer && this.answers.delete(target), GOOD_NEWS_MS);
  }

  /** A question waits for those before it. */
  async ask(text: QuestionText): Promise<boolean> {
    const yes = await new Promise<boolean>((answer) => (this.questions = [...this.questions, { ...text, answer }]));
    this.questions = this.questions.slice(1);
    return yes;
  }

  /** Asks about the work that `read` names. If there is more by the time of the yes, it asks again. */
  async askAboutWork(read: () => Promise<string[]>, question: (work: string[]) => QuestionText): Promise<boolean> {
    let named = await read();
    while (await this.ask(question(named))) {
      const current = await read();
      const isKnown = (work: string) => named.includes(work);
      if (current.every(isKnown)) return true;
      named = current;
    }
    return false;
  }
}

/** The engine answers a request that came too late with an outcome, not with an error. */
export function describeOutcomes(outcomes: Outcome[]): string {
  const missed = outcomes.find(({ ok }) => !ok);
  if (missed) throw Object.assign(new Error(), { refusal: null, losses: [], message: missed.message });
  return outcomes.map(({ message }) => message).join("; ");
}

export const actions = new Actions();
