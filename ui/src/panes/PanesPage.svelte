<script lang="ts">
  import type { PaneSummary } from "../bindings/PaneSummary";
  import Empty from "../components/Empty.svelte";
  import Split from "../components/Split.svelte";
  import { latest } from "../latest.svelte";
  import { matchesSearch, view } from "../view.svelte";
  import { agentKey, hasAgentOrBinding } from "./pane";
  import PaneDetail from "./PaneDetail.svelte";
  import PaneRow from "./PaneRow.svelte";

  /** Only three ranks, so that rows do not jump about whenever an agent starts or stops working. */
  function rank(pane: PaneSummary): number {
    if (pane.status.urgency === "needs_you") return 0;
    return hasAgentOrBinding(pane) ? 1 : 2;
  }

  const ranked = $derived(latest.panes.toSorted((a, b) => rank(a) - rank(b)));
  const found = $derived(
    ranked.filter((it) =>
      matchesSearch(it.id, it.name, it.title, it.place, it.binding?.cwd, it.status.text, it.outdated[0] && "outdated"),
    ),
  );
  /** The panes by workspace. Workspaces are in the order of their most urgent panes. */
  const groups = $derived.by(() => {
    const groups: Record<string, { first: PaneSummary; panes: PaneSummary[] }> = {};
    for (const pane of found)
      (groups[`${pane.mux} ${pane.workspace ?? ""}`] ??= { first: pane, panes: [] }).panes.push(pane);
    return Object.entries(groups);
  });
  const picked = $derived(ranked.find(({ key }) => key === view.pane) ?? ranked[0]);

  // Store the default pick, so that the details do not switch to another pane when the order changes.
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
        <Empty title="No pane matches">Search looks at names, titles, folders, workspaces, states and ids.</Empty>
      {/each}
    {/snippet}
    <!-- A new agent in the same pane must not inherit choices such as "now". -->
    {#key `${picked.key} ${agentKey(picked)}`}
      <PaneDetail pane={picked} />
    {/key}
  </Split>
{:else if latest.fleet?.problems.length}
  <Empty title="No panes in reach">They appear here once the problem above is mended.</Empty>
{:else if latest.fleet}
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
