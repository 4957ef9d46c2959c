<script lang="ts">
  import type { BadgeContent } from "../words";

  const { status }: { status: BadgeContent } = $props();
</script>

<span class="badge" style:color="var(--{status.tone})"><span class="clip">{status.label}</span></span>

<style>
  .badge {
    display: inline-flex;
    flex: none;
    align-items: center;
    gap: 6px;
    font-size: 12px;
    font-weight: 500;
  }

  .badge::before {
    content: "";
    flex: none;
    width: 7px;
    height: 7px;
    border-radius: 50%;
    background: currentColor;
  }
</style>
