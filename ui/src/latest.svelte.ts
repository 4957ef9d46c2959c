// The latest state of the engine that several pages show: the panes, the cycles and the service's own status.

import { app } from "./bindings/app";
import type { Chain } from "./bindings/Chain";
import type { CycleMode } from "./bindings/CycleMode";
import type { CycleSummary } from "./bindings/CycleSummary";
import { engine } from "./bindings/engine";
import type { PaneSummary } from "./bindings/PaneSummary";
import { resource } from "./resource.svelte";

/** How many ended cycles a list shows. */
export const MOST_CYCLES = 300;

function createResources() {
  return {
    fleet: resource("fleet", app.fleet),
    cycles: resource("journal", () => engine.cycles({ agent: null, most: MOST_CYCLES })),
    chains: resource("journal", engine.chains),
    status: resource("status", app.status),
    home: resource("status", app.home),
  };
}

class Latest {
  #resources = $state.raw<ReturnType<typeof createResources>>();

  /** Null until the service has listed the panes once. */
  readonly fleet = $derived(this.#resources?.fleet.value ?? null);
  readonly panes = $derived(this.fleet?.panes ?? []);
  readonly cycles = $derived(this.#resources?.cycles.value ?? []);
  readonly status = $derived(this.#resources?.status.value);
  /** Why some of this state may be out of date. */
  readonly failure = $derived(Object.values(this.#resources ?? {}).find(({ failure }) => failure)?.failure);
  readonly #openCycles = $derived(this.cycles.filter((cycle) => cycle.ended_at === null));

  /** Keeps the state up to date while the calling component is on screen. */
  follow(): void {
    this.#resources = createResources();
  }

  /** The open cycles of the pane's agent, newest first. */
  openCycles(pane: PaneSummary): CycleSummary[] {
    return this.#openCycles.filter((cycle) => cycle.agent_id === pane.agent_id);
  }

  isUnderWay(pane: PaneSummary, mode: CycleMode): boolean {
    return this.openCycles(pane).some((cycle) => cycle.mode === mode);
  }

  whyNoRefresh(pane: PaneSummary): string | undefined {
    return this.isUnderWay(pane, "refresh") ? "a refresh is under way" : (pane.refusal ?? undefined);
  }

  /** The agent's chain, while that chain is still going. */
  chain({ agent, binding }: PaneSummary): Chain | undefined {
    const chain = this.#resources?.chains.value?.find(({ session_id }) => session_id === binding?.session_id);
    if (!chain) return undefined;
    // An agent in a loop of cycles is often idle, or between two processes.
    if (chain.stopped_at !== null || (chain.has_cycles && chain.depth > 1)) return chain;
    // A turn that was ended with Esc runs no hook, so the journal can still have a chain for an idle agent.
    return agent && (chain.waiting > 0 || agent.state !== "idle") ? chain : undefined;
  }

  /** Writes the home folder as `~`. */
  shortPath(path: string): string {
    const home = this.#resources?.home.value;
    return home && `${path}/`.startsWith(`${home}/`) ? `~${path.slice(home.length)}` : path;
  }
}

export const latest = new Latest();
