<script lang="ts">
  import type { CycleSummary } from "../bindings/CycleSummary";
  import Empty from "../components/Empty.svelte";
  import Split from "../components/Split.svelte";
  import { latest } from "../latest.svelte";
  import { matchesSearch, view } from "../view.svelte";
  import { CYCLE_BADGES } from "../words";
  import CycleDetail from "./CycleDetail.svelte";
  import CycleList from "./CycleList.svelte";

  const picked = $derived(view.cycle ?? latest.cycles[0]?.id);
  const found = $derived(
    latest.cycles.filter((it) =>
      matchesSearch(
        it.id,
        it.name,
        it.mode,
        it.pane,
        it.binding.cwd,
        it.prompt,
        it.reason,
        CYCLE_BADGES[it.state].label,
      ),
    ),
  );
</script>

{#if picked}
  <Split label="Cycles">
    {#snippet list()}
      {#if found.length > 0}
        <CycleList
          cycles={found}
          {picked}
          pick={({ id }: CycleSummary) => (view.cycle = id)}
          open={({ id }: CycleSummary) => Object.assign(view, { cycle: id, inDetail: true })}
        />
      {:else}
        <Empty title="No cycle matches">Search looks at names, folders, prompts, states, reasons and ids.</Empty>
      {/if}
    {/snippet}
    {#key picked}
      <CycleDetail id={picked} />
    {/key}
  </Split>
{:else}
  <Empty title="No cycles yet">
    Refresh an agent under Panes, or have one run <code>selfcycle refresh</code>. Each step shows here as it happens.
  </Empty>
{/if}
