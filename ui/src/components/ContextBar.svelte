<script lang="ts">
  import type { AgentSummary } from "../bindings/AgentSummary";
  import { tokens } from "../words";

  const { agent }: { agent: AgentSummary | null | undefined } = $props();

  const NEARLY_FULL = 0.75;

  const used = $derived(agent?.context_tokens);
  const size = $derived(agent?.context_window);
</script>

{#if used && size}
  {const label = $derived(`Context: ${tokens(used)} of ${tokens(size)} tokens`)}
  <span class="bar" role="img" aria-label={label} title={label}>
    <span class={{ full: used / size >= NEARLY_FULL }} style:width="{Math.min(100, (100 * used) / size)}%"></span>
  </span>
{:else}
  <span></span>
{/if}

<style>
  .bar {
    height: 4px;
    overflow: hidden;
    border-radius: 2px;
    background: var(--line);
  }

  .bar span {
    display: block;
    height: 100%;
    min-width: 2px;
    background: var(--muted);
  }

  .bar .full {
    background: var(--attention);
  }
</style>
