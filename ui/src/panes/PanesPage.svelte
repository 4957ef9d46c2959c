<script lang="ts">
  import type { PaneSummary } from "../bindings/PaneSummary";
  import { board } from "../board.svelte";
  import Empty from "../components/Empty.svelte";
  import Split from "../components/Split.svelte";
  import { matchesSearch, view } from "../view.svelte";
  import { paneStatus } from "../words";
  import PaneDetail from "./PaneDetail.svelte";
  import PaneRow from "./PaneRow.svelte";

  /** A pane keeps its place while a cycle restarts its agent. */
  function rank(pane: PaneSummary): number {
    if (board.needsPerson(pane)) return 0;
    return (pane.agent ?? pane.tracked ?? board.openCycle(pane)) ? 1 : 2;
  }

  const ranked = $derived(board.panes.toSorted((a, b) => rank(a) - rank(b)));
  const found = $derived(
    ranked.filter((it) =>
      matchesSearch(it.id, it.title, it.place, it.binding?.cwd, paneStatus(it).label, it.outdated[0] && "outdated"),
    ),
  );
  /** Each workspace stands where its most pressing pane would. */
  const groups = $derived.by(() => {
    const groups: Record<string, { first: PaneSummary; panes: PaneSummary[] }> = {};
    for (const pane of found)
      (groups[`${pane.mux} ${pane.workspace ?? ""}`] ??= { first: pane, panes: [] }).panes.push(pane);
    return Object.entries(groups);
  });
  const picked = $derived(ranked.find(({ key }) => key === view.pane) ?? ranked[0]);

  // Once shown, a pane stays picked when others overtake it.
  $effect(() => {
    if (picked) view.pane = picked.key;
  });
</script>

{#if picked}
  <Split label="Panes">
    {#snippet list()}
      {#each groups as [key, { first, panes }] (key)}
        <h2 class="line">
          <span class="caption clip">{first.workspace ?? "Workspace unknown"}</span>
          <span class="muted small">{first.mux}</span>
        </h2>
        <ul>
          {#each panes as pane (pane.key)}
            <PaneRow {pane} picked={pane.key === picked.key} />
          {/each}
        </ul>
      {:else}
        <Empty title="No pane matches">Search looks at titles, folders, workspaces, states and ids.</Empty>
      {/each}
    {/snippet}
    {#key picked.key}
      <PaneDetail pane={picked} />
    {/key}
  </Split>
{:else if board.fleet}
  <Empty title="No panes yet">
    Run <code>claude</code> in cmux, or in a <code>tmux</code> pane. It appears here by itself.
  </Empty>
{/if}

<style>
  h2 {
    justify-content: space-between;
    padding: 12px 12px 3px;
    font-weight: 400;
  }

  .small {
    flex: none;
  }
</style>
