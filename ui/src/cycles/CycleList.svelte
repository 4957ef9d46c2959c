<script lang="ts">
  import type { CycleSummary } from "../bindings/CycleSummary";
  import Badge from "../components/Badge.svelte";
  import { author, CYCLE_BADGES, shortTime, sentence } from "../words";

  interface Props {
    cycles: CycleSummary[];
    picked?: string;
    /** Called when a row gets the focus. */
    pick?: (cycle: CycleSummary) => unknown;
    open: (cycle: CycleSummary) => unknown;
  }
  const { cycles, picked, pick, open }: Props = $props();
</script>

<ol class={{ spaced: pick }}>
  {#each cycles as cycle (cycle.id)}
    <li data-cycle={cycle.id}>
      <button
        class="row"
        aria-current={cycle.id === picked}
        tabindex={!pick || cycle.id === picked ? 0 : -1}
        onfocus={() => pick?.(cycle)}
        onclick={() => open(cycle)}
      >
        <span class="line">
          <span class="clip grow">{sentence(cycle.mode)} <strong>{cycle.name}</strong></span>
          <Badge status={CYCLE_BADGES[cycle.state]} />
        </span>
        <span class="line muted small">
          <time class="numeric">{shortTime(cycle.armed_at)}</time>
          <span class="clip">
            {cycle.armed_by && cycle.armed_by.kind !== "person" ? `By ${author(cycle.armed_by)} · ` : ""}{sentence(
              cycle.reason,
            )}
          </span>
        </span>
      </button>
    </li>
  {/each}
</ol>

<style>
  .spaced {
    padding-top: 6px;
  }

  .row {
    padding-block: 7px;
  }
</style>
