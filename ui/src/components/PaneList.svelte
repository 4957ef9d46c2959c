<script lang="ts">
  import type { Board } from "../board.svelte";
  import { paneStatus, sentence, whereabouts } from "../words";
  import Badge from "./Badge.svelte";

  const { board }: { board: Board } = $props();
</script>

<section aria-label="Panes">
  <h2 class="caption">Panes</h2>
  <ul>
    {#each board.panes as pane (pane.key)}
      {const obstacle = $derived(board.obstacle(pane))}
      {const open = $derived(board.openCycle(pane))}
      <li data-pane={pane.id}>
        <button class="row" aria-current={pane.key === board.pane?.key} onclick={() => board.pickPane(pane)}>
          <span class="line">
            <strong class="clip">{board.name(pane)}</strong>
            <Badge status={paneStatus(pane)} />
          </span>
          <span class="clip muted">
            {open ? sentence(open.reason) : [whereabouts(pane), pane.title].filter(Boolean).join(" · ")}
          </span>
        </button>
        {#if pane.agent ?? pane.tracked}
          <button
            class="button"
            aria-label="Refresh {board.name(pane)}"
            title={obstacle ? sentence(obstacle) : "Restart this agent once it is safe"}
            disabled={board.arming || obstacle !== undefined}
            onclick={() => board.arm(pane, "refresh")}
          >
            Refresh
          </button>
        {/if}
      </li>
    {/each}
  </ul>
</section>

<style>
  section {
    display: flex;
    flex: 0 1 auto;
    flex-direction: column;
    min-height: 0;
  }

  h2 {
    padding: 10px 20px 6px;
  }

  ul {
    padding: 0 8px 8px;
    overflow-y: auto;
  }

  li {
    position: relative;
  }

  .row {
    padding-right: 92px;
  }

  .button {
    position: absolute;
    top: 50%;
    right: 10px;
    padding: 3px 9px;
    transform: translateY(-50%);
    font-size: 12px;
  }
</style>
