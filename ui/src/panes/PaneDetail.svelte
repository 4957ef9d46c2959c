<script lang="ts">
  import type { CycleSummary } from "../bindings/CycleSummary";
  import type { PaneSummary } from "../bindings/PaneSummary";
  import { board } from "../board.svelte";
  import Badge from "../components/Badge.svelte";
  import Empty from "../components/Empty.svelte";
  import CycleDetail from "../cycles/CycleDetail.svelte";
  import CycleList from "../cycles/CycleList.svelte";
  import { engine, follow } from "../engine";
  import { go, PANE_TABS, view } from "../view.svelte";
  import { paneStatus, sentence } from "../words";
  import PaneActions from "./PaneActions.svelte";
  import PaneCheckpoints from "./PaneCheckpoints.svelte";
  import PaneFacts from "./PaneFacts.svelte";
  import PaneMessages from "./PaneMessages.svelte";
  import PaneScreen from "./PaneScreen.svelte";

  const { pane }: { pane: PaneSummary } = $props();

  let history = $state.raw<CycleSummary[]>();
  const key = $derived(pane.key);
  const current = $derived(history?.find((cycle) => cycle.ended_at === null) ?? history?.[0]);

  $effect(() => {
    const pane = key;
    return follow("journal", async () => (history = await engine.cycles(pane)), board.report);
  });
</script>

<section class="card" aria-label="Pane">
  <header class="line">
    <h2 class="clip">{board.name(pane)}</h2>
    <Badge status={paneStatus(pane)} />
    <span class="grow"></span>
    <button
      class="button"
      title="Bring it into view in {pane.mux}"
      onclick={() => board.attempt(() => engine.focus(pane.id))}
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
{:else if history && !current}
  <Empty title="No cycles here yet">
    Click Refresh, or have the agent run <code>selfcycle refresh</code>. Each step shows here as it happens.
  </Empty>
{:else if history && view.paneTab === "history"}
  <section class="card history" aria-label="History">
    <CycleList cycles={history} open={({ id }: CycleSummary) => go({ page: "cycles", cycle: id })} />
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
