// What the window shows, kept current from the engine.

import type { CycleSummary } from "./bindings/CycleSummary";
import type { Failure } from "./bindings/Failure";
import type { Fleet } from "./bindings/Fleet";
import type { LogEvent } from "./bindings/LogEvent";
import type { Mode } from "./bindings/Mode";
import type { Outcome } from "./bindings/Outcome";
import type { PaneSummary } from "./bindings/PaneSummary";
import type { When } from "./bindings/When";
import { asFailure, engine } from "./engine";
import { folderName } from "./words";

/** tmux sends no events, and cmux none for an agent's state, so panes are polled as well. */
const LIST_EVERY_MS = 1500;

export class Board {
  /** Undefined until the first answer. */
  fleet = $state.raw<Fleet>();
  cycles = $state.raw<CycleSummary[]>([]);
  /** What went wrong with the last thing that the person asked for. */
  failure = $state.raw<Failure>();
  /** Why the window cannot keep itself current. */
  outage = $state.raw<Failure>();
  /** Unsent prompts, by pane key. */
  prompts = $state<Record<string, string>>({});
  arming = $state(false);

  #pickedPane = $state.raw<PaneSummary>();
  /** With none picked, the log follows the newest cycle. */
  #pickedCycle = $state<string>();
  #log = $state.raw<{ cycle?: string; events: LogEvent[] }>({ events: [] });

  /** Those with a conversation first. A pane keeps its place while a cycle restarts its agent. */
  readonly panes = $derived.by(() => {
    const rank = (pane: PaneSummary) => (pane.agent || pane.tracked || this.openCycle(pane) ? 0 : 1);
    return this.fleet?.panes.toSorted((a, b) => rank(a) - rank(b)) ?? [];
  });
  readonly pane = $derived(this.panes.find(({ key }) => key === this.#pickedPane?.key));
  readonly cycle = $derived(this.cycles.find(({ id }) => id === this.#pickedCycle) ?? this.cycles[0]);
  readonly events = $derived(this.#log.cycle === this.cycle?.id ? this.#log.events : []);

  #readFleet = this.#oneAtATime(async () => {
    this.fleet = await engine.list();
    this.#pickedPane = this.pane ?? this.panes[0];
  });

  #readJournal = this.#oneAtATime(async () => {
    const cycles = await engine.cycles();
    const countOpen = (list: CycleSummary[]) => list.filter((cycle) => cycle.ended_at === null).length;
    // A cycle that has ended leaves a new agent behind.
    if (countOpen(cycles) < countOpen(this.cycles)) this.fleet = await engine.list();
    this.cycles = cycles;
    const [cycle, known] = [this.cycle?.id, this.events];
    if (cycle) this.#log = { cycle, events: [...known, ...(await engine.events(cycle, known.at(-1)?.id ?? 0))] };
  });

  /** Starts following the engine, and returns how to stop. */
  follow(): () => void {
    const listening = engine.onJournalChange(this.#readJournal);
    void listening.then(this.#readJournal);
    const hearing = engine.onPanesChange(this.#readFleet);
    this.#readFleet();
    const timer = setInterval(() => {
      if (!document.hidden) this.#readFleet();
    }, LIST_EVERY_MS);
    return () => {
      clearInterval(timer);
      for (const subscription of [listening, hearing]) void subscription.then((stop) => stop());
    };
  }

  openCycle(pane: PaneSummary, mode?: Mode): CycleSummary | undefined {
    const open = this.cycles.filter((cycle) => cycle.pane_key === pane.key && cycle.ended_at === null);
    return open.find((cycle) => !mode || cycle.mode === mode);
  }

  /** The folder tells agents apart better than their titles, and a restart does not change it. */
  name(pane: PaneSummary): string {
    const binding = pane.binding ?? this.openCycle(pane)?.binding;
    if (binding) return folderName(binding.cwd);
    return pane.type === "terminal" ? pane.place : pane.title;
  }

  /** Why the pane cannot be refreshed now, if it cannot. */
  obstacle(pane: PaneSummary): string | undefined {
    return this.openCycle(pane, "refresh") ? "a refresh is under way" : (pane.refusal ?? undefined);
  }

  pickPane(pane: PaneSummary): void {
    this.#pickedPane = pane;
    const latest = this.cycles.find((cycle) => cycle.pane_key === pane.key);
    if (latest) this.pickCycle(latest);
  }

  pickCycle({ id }: CycleSummary): void {
    this.#pickedCycle = id === this.cycles[0]?.id ? undefined : id;
    this.#readJournal();
  }

  async arm(pane: PaneSummary, mode: Mode, when: When = "safe", trustBinding = false): Promise<void> {
    this.arming = true;
    this.#pickedPane = pane;
    const prompt = this.prompts[pane.key] ?? null;
    await this.#attempt(async () => {
      await engine.arm({ mode, pane: pane.id, prompt, when, trust_binding: trustBinding });
      // Only now, so that a refusal leaves the prompt to try again with.
      if (this.prompts[pane.key] === prompt) this.prompts[pane.key] = "";
      this.#pickedCycle = undefined;
    });
    this.arming = false;
  }

  focus({ id }: PaneSummary): Promise<void> {
    return this.#attempt(() => engine.focus(id));
  }

  abort({ id }: CycleSummary): Promise<void> {
    return this.#attempt(async () => this.#report(await engine.abort(id)));
  }

  proceed({ id }: CycleSummary): Promise<void> {
    return this.#attempt(async () => this.#report(await engine.proceed(id)));
  }

  #report(outcomes: Outcome[]): void {
    const missed = outcomes.find(({ ok }) => !ok);
    if (missed) this.failure = { refused: false, message: missed.message };
  }

  async #attempt(action: () => Promise<unknown>): Promise<void> {
    this.failure = undefined;
    await action().catch((error: unknown) => (this.failure = asFailure(error)));
    this.#readJournal();
  }

  /** Calls made during a read become one more read after it, so answers never land out of order. */
  #oneAtATime(read: () => Promise<void>): () => void {
    let wanted = 0;
    const drain = async () => {
      while (wanted > 0) {
        wanted = 1;
        this.outage = await read().then(() => undefined, asFailure);
        wanted -= 1;
      }
    };
    return () => {
      if (wanted++ === 0) void drain();
    };
  }
}
