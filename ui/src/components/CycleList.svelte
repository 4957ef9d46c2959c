<script lang="ts">
  import type { Board } from "../board.svelte";
  import { CYCLE, folderName, moment, sentence } from "../words";
  import Badge from "./Badge.svelte";

  const { board }: { board: Board } = $props();
</script>

{#if board.cycles.length > 0}
  <section aria-label="Cycles">
    <h2 class="caption">Cycles</h2>
    <ol>
      {#each board.cycles as cycle (cycle.id)}
        <li data-cycle={cycle.id}>
          <button class="row" aria-current={cycle.id === board.cycle?.id} onclick={() => board.pickCycle(cycle)}>
            <span class="line">
              <time class="muted">{moment(cycle.armed_at)}</time>
              <span class="clip grow">{sentence(cycle.mode)} <strong>{folderName(cycle.binding.cwd)}</strong></span>
              <Badge status={CYCLE[cycle.state]} />
            </span>
          </button>
        </li>
      {/each}
    </ol>
  </section>
{/if}

<style>
  section {
    display: flex;
    flex: 1 0 30%;
    flex-direction: column;
    min-height: 0;
    border-top: 1px solid var(--line);
  }

  h2 {
    padding: 14px 20px 6px;
  }

  ol {
    padding: 0 8px 8px;
    overflow-y: auto;
  }

  .row {
    padding-block: 6px;
  }

  time {
    flex: none;
    font-variant-numeric: tabular-nums;
  }
</style>
