// The panes and cycles, kept current from the engine, and what a person can do with them.

import type { Chain } from "./bindings/Chain";
import type { CycleSummary } from "./bindings/CycleSummary";
import type { Failure } from "./bindings/Failure";
import type { Fleet } from "./bindings/Fleet";
import type { CycleMode } from "./bindings/CycleMode";
import type { Outcome } from "./bindings/Outcome";
import type { PaneSummary } from "./bindings/PaneSummary";
import type { Request } from "./bindings/Request";
import type { AppStatus } from "./bindings/AppStatus";
import type { When } from "./bindings/When";
import { asFailure, engine, follow } from "./engine";
import { go, SWEEP_PROMPT, view } from "./view.svelte";
import { folderName } from "./words";

export interface Question {
  title: string;
  detail: string;
  action: string;
  answer: (yes: boolean) => void;
}

class Board {
  /** Null until the first answer. */
  fleet = $state.raw<Fleet | null>(null);
  cycles = $state.raw<CycleSummary[]>([]);
  chains = $state.raw<Chain[]>([]);
  standing = $state.raw<AppStatus>();
  /** What went wrong with the last thing that the person asked for. */
  failure = $state.raw<Failure>();
  /** Why the window cannot keep itself current. */
  outage = $state.raw<Failure>();
  question = $state.raw<Question>();
  acting = $state(false);

  readonly panes = $derived(this.fleet?.panes ?? []);
  readonly openCycles = $derived(this.cycles.filter((cycle) => cycle.ended_at === null));

  /** What a relaunch would cut into. A prompt for a pane that has gone is on no screen, and holds nothing up. */
  readonly occupied = $derived.by(() => {
    if (this.question) return "an answer to the open question";
    if (view.prompts[SWEEP_PROMPT]?.trim()) return "the sweep's prompt to be sent or cleared";
    if (this.acting) return "the last click to take effect";
    if (Object.keys(view.edits).length > 0) return "the changed settings to be saved or reverted";
    const unsent = this.panes.find(({ key }) => view.prompts[key]?.trim());
    return unsent ? `the prompt for ${this.name(unsent)} to be sent or cleared` : null;
  });

  readonly report = (failure?: Failure) => (this.outage = failure);

  /** Starts following the engine, and returns how to stop. */
  follow(): () => void {
    const readers = {
      fleet: async () => (this.fleet = await engine.fleet()),
      journal: async () => ([this.cycles, this.chains] = [await engine.cycles(), await engine.chains()]),
      standing: async () => (this.standing = await engine.standing()),
      destination: () => engine.destination().then((destination) => destination && go(destination)),
    };
    const stops = (["standing", "destination", "fleet", "journal"] as const).map((topic) =>
      follow(topic, readers[topic], (failure) => (failure || topic === "journal") && this.report(failure)),
    );
    return () => stops.forEach((stop) => stop());
  }

  openCycle(pane: PaneSummary, mode?: CycleMode): CycleSummary | undefined {
    return this.openCycles.find((cycle) => cycle.pane_key === pane.key && (!mode || cycle.mode === mode));
  }

  /** Esc runs no hook, so a chain can outlast its turn. */
  chain({ agent, binding }: PaneSummary): Chain | undefined {
    const chain = this.chains.find(({ session_id }) => session_id === binding?.session_id);
    return chain && agent && (chain.waiting > 0 || agent.state !== "idle") ? chain : undefined;
  }

  stopChain({ session_id }: Chain): Promise<void> {
    return this.act(() => engine.stopChain(session_id));
  }

  needsPerson(pane: PaneSummary): boolean {
    const open = this.openCycle(pane);
    return pane.agent?.state === "waiting" || open?.state === "needs_person" || (pane.lost !== null && !open);
  }

  /** The folder tells agents apart better than their titles, and a restart does not change it. */
  name(pane: PaneSummary): string {
    const binding = pane.binding ?? this.openCycle(pane)?.binding;
    return binding ? folderName(binding.cwd) : pane.title || pane.place;
  }

  fromHome(path: string): string {
    const home = this.standing?.home;
    return home && `${path}/`.startsWith(`${home}/`) ? `~${path.slice(home.length)}` : path;
  }

  /** Why the pane cannot be refreshed now, if it cannot. */
  obstacle(pane: PaneSummary): string | undefined {
    return this.openCycle(pane, "refresh") ? "a refresh is under way" : (pane.refusal ?? undefined);
  }

  async arm(pane: PaneSummary, mode: CycleMode, options: Partial<Request> = {}): Promise<void> {
    const loss = lossOf(pane, options.when ?? "safe");
    const title = `Restart ${this.name(pane)} without waiting?`;
    const question = loss === undefined ? undefined : { title, detail: loss, action: "Restart" };
    await this.act(async () => {
      Object.assign(view, { pane: pane.key, paneTab: "cycle" });
      const prompt = mode === "pause" ? null : (view.prompts[pane.key] ?? null);
      const plain = { when: "safe", trust_binding: false, focus: null, checkpoint: false } as const;
      await engine.arm({ ...plain, mode, pane: pane.id, prompt, ...options });
      // Only now, so that a refusal leaves the prompt to try again with.
      if (view.prompts[pane.key] === prompt) view.prompts[pane.key] = "";
      view.cycle = null;
    }, question);
  }

  abort({ id }: { id: string }): Promise<void> {
    return this.act(async () => this.#tell(await engine.abort(id)));
  }

  async proceed({ id, mode, reason, binding }: CycleSummary): Promise<void> {
    const title = `Restart ${folderName(binding.cwd)} now?`;
    const detail = `The refresh is ${reason}. Restarting now cuts that off.`;
    // Any other only joins the agent's queue, and cuts nothing off.
    await this.act(
      async () => this.#tell(await engine.proceed(id)),
      mode === "refresh" ? { title, detail, action: "Restart now" } : undefined,
    );
  }

  async attempt(action: () => Promise<unknown>): Promise<void> {
    this.failure = undefined;
    await action().catch((error: unknown) => (this.failure = asFailure(error)));
  }

  #tell(outcomes: Outcome[]): void {
    const missed = outcomes.find(({ ok }) => !ok);
    if (missed) this.failure = { refused: false, message: missed.message };
  }

  /** For what a relaunch must not cut into. */
  async act(action: () => Promise<unknown>, question?: Omit<Question, "answer">): Promise<void> {
    this.acting = true;
    const yes = !question || (await new Promise<boolean>((answer) => (this.question = { ...question, answer })));
    this.question = undefined;
    if (yes) await this.attempt(action);
    this.acting = false;
  }
}

/** What a refresh would cut off, if anything. The list does not show drafts or jobs, so they may be there. */
function lossOf({ agent }: PaneSummary, when: When): string | undefined {
  if (when === "safe") return undefined;
  if (!agent) return "This ends whatever is running in the pane.";
  return when === "now"
    ? "This cuts off any turn, draft, background task or other job in the pane."
    : "This kills any background task or other job in the pane, once the turn has ended.";
}

export const board = new Board();
