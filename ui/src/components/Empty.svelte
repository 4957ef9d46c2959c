<script lang="ts">
  import type { Snippet } from "svelte";

  const { title, children }: { title: string; children: Snippet } = $props();
</script>

<section>
  <h2>{title}</h2>
  <p class="muted">{@render children()}</p>
</section>

<style>
  section {
    display: grid;
    flex: 1;
    place-content: center;
    gap: 4px;
    height: 100%;
    padding: 32px 24px;
    text-align: center;
  }

  h2 {
    font-size: 15px;
  }

  p {
    max-width: 46ch;
  }
</style>
