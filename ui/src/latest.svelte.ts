// The latest state of the engine that several pages show.

import type { AgentRow } from "./bindings/AgentRow";
import { app } from "./bindings/app";
import type { Chain } from "./bindings/Chain";
import type { CycleSummary } from "./bindings/CycleSummary";
import { engine } from "./bindings/engine";
import type { QueueEntry } from "./bindings/QueueEntry";
import type { Roster } from "./bindings/Roster";
import { resource } from "./resource.svelte";

type VersionedRoster = Roster & { version: number };

/** How many ended cycles a list shows. */
export const MOST_CYCLES = 300;
const MOST_SWEEPS = 5;
/** Times on screen are in whole minutes. */
const TICK_MS = 15_000;

/** The app sends only the rows that have changed. */
async function readRoster(previous?: VersionedRoster | null): Promise<VersionedRoster | null> {
  const update = await app.roster({ known: previous?.version ?? null });
  if (!update) return null;
  const { version, keys, roster } = update;
  const rows = Object.fromEntries([...(previous?.agents ?? []), ...roster.agents].map((row) => [row.key, row]));
  return { ...roster, version, agents: keys.flatMap((key) => rows[key] ?? []) };
}

function createResources() {
  return {
    roster: resource("fleet", readRoster),
    cycles: resource("journal", () => engine.cycles({ agent: null, most: MOST_CYCLES })),
    sweeps: resource("journal", () => engine.sweeps({ most: MOST_SWEEPS })),
    queue: resource("journal", () => engine.queue({ agent: null })),
    chains: resource("journal", engine.chains),
    status: resource("status", app.status),
    home: resource("status", app.home),
  };
}

function byAgent<Item extends { agent_id: string }>(items: Item[] = []): Record<string, Item[] | undefined> {
  const groups: Record<string, Item[]> = {};
  for (const item of items) (groups[item.agent_id] ??= []).push(item);
  return groups;
}

class Latest {
  #resources = $state.raw<ReturnType<typeof createResources>>();
  now = $state(Date.now());

  /** Null until the service has listed the panes once. */
  readonly roster = $derived(this.#resources?.roster.value ?? null);
  readonly agents = $derived(this.roster?.agents ?? []);
  readonly cycles = $derived(this.#resources?.cycles.value ?? []);
  readonly sweeps = $derived(this.#resources?.sweeps.value ?? []);
  readonly status = $derived(this.#resources?.status.value);
  /** Why some of this state may be out of date. */
  readonly failure = $derived(Object.values(this.#resources ?? {}).find(({ failure }) => failure)?.failure);

  readonly #cyclesByAgent = $derived(byAgent(this.cycles));
  readonly #queues = $derived(byAgent(this.#resources?.queue.value));

  /** Keeps the state up to date while the calling component is on screen. */
  follow(): void {
    this.#resources = createResources();
    $effect(() => {
      const timer = setInterval(() => (this.now = Date.now()), TICK_MS);
      return () => clearInterval(timer);
    });
  }

  agent(key: string): AgentRow | undefined {
    return this.agents.find((agent) => agent.key === key);
  }

  /** Newest first. */
  cyclesOf({ key }: AgentRow): CycleSummary[] {
    return this.#cyclesByAgent[key] ?? [];
  }

  /** Oldest first. */
  openCycles(agent: AgentRow): CycleSummary[] {
    return this.cyclesOf(agent)
      .filter((cycle) => cycle.ended_at === null)
      .reverse();
  }

  queueOf({ key }: AgentRow): QueueEntry[] {
    return this.#queues[key] ?? [];
  }

  /** The agent's chain, while that chain is still going. */
  chain({ pane, binding }: AgentRow): Chain | undefined {
    const chain = this.#resources?.chains.value?.find(({ session_id }) => session_id === binding?.session_id);
    if (!chain) return undefined;
    // An agent in a loop of cycles is often idle, or between two processes.
    if (chain.stopped_at !== null || (chain.has_cycles && chain.depth > 1)) return chain;
    // A turn that was ended with Esc runs no hook, so the journal can still have a chain for an idle agent.
    return pane?.agent && (chain.waiting > 0 || pane.agent.state !== "idle") ? chain : undefined;
  }

  /** Writes the home folder as `~`. */
  shortPath(path: string): string {
    const home = this.#resources?.home.value;
    return home && `${path}/`.startsWith(`${home}/`) ? `~${path.slice(home.length)}` : path;
  }
}

export const latest = new Latest();
