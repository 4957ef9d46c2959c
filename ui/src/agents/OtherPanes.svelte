<script lang="ts">
  import type { PaneSummary } from "../bindings/PaneSummary";
  import Answer from "../components/Answer.svelte";
  import { goToPane } from "../jobs/running";
  import { counted } from "../words";

  const { panes }: { panes: PaneSummary[] } = $props();

  let isOpen = $state(false);
</script>

{#if panes.length > 0}
  <details bind:open={isOpen}>
    <summary class="muted small">{counted(panes.length, "pane")} with no agent</summary>
    {#if isOpen}
      <ul aria-label="Panes with no agent">
        {#each panes as { key, id, title, place, status, mux } (key)}
          <li data-pane={id}>
            <div class="line">
              <span class="clip">{title || place}</span>
              <span class="clip grow muted small">{status.text} · {place} in {mux}</span>
              <button class="link small" onclick={() => goToPane(key, id)}>Go to pane</button>
            </div>
            <Answer target={key} />
          </li>
        {/each}
      </ul>
    {/if}
  </details>
{/if}

<style>
  details {
    padding: 8px 16px 8px 42px;
  }

  li {
    padding-top: 6px;
  }
</style>
