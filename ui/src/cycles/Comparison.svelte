<!-- What was compared after a restart, and how each aspect came out. -->
<script lang="ts">
  import type { Finding } from "../bindings/Finding";
  import type { Likeness } from "../bindings/Likeness";
  import Badge from "../components/Badge.svelte";
  import { type BadgeContent, sentence } from "../words";

  const { findings }: { findings: Finding[] } = $props();

  const BADGES: Record<Likeness, BadgeContent> = {
    same: { label: "Same", tone: "good" },
    different: { label: "Different", tone: "bad" },
    loss_accepted: { label: "Loss accepted", tone: "attention" },
    not_compared: { label: "Not compared", tone: "quiet" },
  };
</script>

<dl>
  {#each findings as { aspect, likeness, detail } (aspect)}
    <dt>{sentence(aspect.replace("_", " "))}</dt>
    <dd><Badge status={BADGES[likeness]} /></dd>
    <dd class="muted small">{detail}</dd>
  {/each}
</dl>

<style>
  dl {
    display: grid;
    grid-template-columns: max-content max-content 1fr;
    align-items: baseline;
    gap: 3px 12px;
  }
</style>
