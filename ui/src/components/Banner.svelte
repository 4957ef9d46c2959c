<script lang="ts">
  const { text, dismiss }: { text: string; dismiss?: () => void } = $props();
</script>

<div class="card line" role="alert">
  <p class="grow">{text}</p>
  {#if dismiss}
    <button class="button" onclick={dismiss}>Dismiss</button>
  {/if}
</div>

<style>
  div {
    padding: 9px 16px;
    border-color: color-mix(in srgb, var(--bad) 40%, var(--surface));
    background: color-mix(in srgb, var(--bad) 8%, var(--surface));
  }

  p {
    overflow-wrap: anywhere;
    white-space: pre-wrap;
  }
</style>
