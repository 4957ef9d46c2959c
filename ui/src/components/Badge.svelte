<script lang="ts">
  import type { BadgeContent } from "../words";

  const { status }: { status: BadgeContent } = $props();
</script>

<span class="badge" style:color="var(--{status.tone})">{status.label}</span>

<style>
  .badge {
    display: inline-flex;
    flex: none;
    align-items: center;
    gap: 5px;
    padding: 1px 8px;
    border-radius: 99px;
    background: color-mix(in srgb, currentColor 11%, transparent);
    font-size: 11.5px;
    font-weight: 600;
  }

  .badge::before {
    content: "";
    width: 6px;
    height: 6px;
    border-radius: 50%;
    background: currentColor;
  }
</style>
