<script lang="ts">
  import { actions, paneTarget } from "../actions.svelte";
  import type { CycleSummary } from "../bindings/CycleSummary";
  import { engine } from "../bindings/engine";
  import type { PaneSummary } from "../bindings/PaneSummary";
  import Badge from "../components/Badge.svelte";
  import Empty from "../components/Empty.svelte";
  import ReadFailure from "../components/ReadFailure.svelte";
  import CycleDetail from "../cycles/CycleDetail.svelte";
  import CycleList from "../cycles/CycleList.svelte";
  import { MOST_CYCLES } from "../latest.svelte";
  import { resource } from "../resource.svelte";
  import { goTo, PANE_TABS, view } from "../view.svelte";
  import { sentence, statusBadge } from "../words";
  import { paneName } from "./pane";
  import PaneActions from "./PaneActions.svelte";
  import PaneCheckpoints from "./PaneCheckpoints.svelte";
  import PaneFacts from "./PaneFacts.svelte";
  import PaneMessages from "./PaneMessages.svelte";
  import PaneScreen from "./PaneScreen.svelte";

  const { pane }: { pane: PaneSummary } = $props();

  const agent = $derived(pane.agent_id);
  // To the engine, a null agent means every agent.
  const cycles = resource("journal", async () => (agent ? await engine.cycles({ agent, most: MOST_CYCLES }) : []));
  const history = $derived(cycles.value);
  /** The cycle that the Cycle tab shows. */
  const current = $derived(
    history?.find(({ state }) => state === "needs_person") ??
      history?.find(({ ended_at }) => ended_at === null) ??
      history?.[0],
  );
</script>

<section class="card" aria-label="Pane">
  <header class="line">
    <h2 class="clip">{paneName(pane)}</h2>
    <Badge status={statusBadge(pane.status)} />
    <span class="grow"></span>
    <button
      class="button"
      title="Bring it into view in {pane.mux}"
      onclick={() => actions.attempt(paneTarget(pane), () => engine.focus({ pane: pane.id }))}
    >
      Go to pane
    </button>
  </header>
  <PaneFacts {pane} />
  <PaneActions {pane} />
</section>

<nav class="line wrap" aria-label="Pane's details">
  {#each PANE_TABS as tab (tab)}
    <button class="tab" aria-current={tab === view.paneTab} onclick={() => (view.paneTab = tab)}>
      {sentence(tab)}
    </button>
  {/each}
</nav>

{#if view.paneTab === "screen"}
  <PaneScreen id={pane.id} />
{:else if view.paneTab === "checkpoints"}
  <PaneCheckpoints {pane} />
{:else if view.paneTab === "messages"}
  <PaneMessages {pane} />
{:else if cycles.failure}
  <ReadFailure failure={cycles.failure} />
{:else if history && !current}
  <Empty title="No cycles here yet">
    Click Refresh, or have the agent run <code>selfcycle refresh</code>. Each step shows here as it happens.
  </Empty>
{:else if history && view.paneTab === "history"}
  <section class="card history" aria-label="History">
    <CycleList cycles={history} open={({ id }: CycleSummary) => goTo({ page: "cycles", cycle: id })} />
  </section>
{:else if current}
  {#key current.id}
    <CycleDetail id={current.id} />
  {/key}
{/if}

<style>
  section {
    display: grid;
    gap: 12px;
    padding: 14px 16px 16px;
  }

  h2 {
    font-size: 17px;
  }

  nav {
    gap: 2px;
    margin-bottom: -4px;
  }

  .history {
    padding: 6px;
  }

  @media (width < 560px) {
    .tab {
      padding-inline: 6px;
    }
  }
</style>
