<script lang="ts">
  import type { Check } from "../bindings/Check";
  import Badge from "./Badge.svelte";

  const { checks }: { checks: Check[] } = $props();
</script>

<dl class="checks">
  {#each checks as { name, ok, detail }, index (index)}
    <dt><Badge status={{ label: `${name}: ${ok ? "fine" : "failed"}`, tone: ok ? "good" : "bad" }} /></dt>
    <dd class="small">{detail}</dd>
  {/each}
</dl>

<style>
  dl {
    display: grid;
    grid-template-columns: fit-content(40%) 1fr;
    align-items: baseline;
    gap: 4px 14px;
    overflow-wrap: anywhere;
  }
</style>
