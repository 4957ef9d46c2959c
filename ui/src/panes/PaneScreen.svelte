<script lang="ts">
  import { asFailure, engine } from "../engine";
  import { sentence } from "../words";

  const { id }: { id: string } = $props();

  /** A screen sends no events. */
  const LOOK_EVERY_MS = 1000;

  let text = $state("");
  let problem = $state<string>();

  $effect(() => {
    const pane = id;
    let timer: number | undefined;
    let stopped = false;
    const look = async () => {
      try {
        if (!document.hidden) [text, problem] = [await engine.screen(pane), undefined];
      } catch (error) {
        problem = asFailure(error).message;
      }
      if (!stopped) timer = setTimeout(() => void look(), LOOK_EVERY_MS);
    };
    void look();
    return () => {
      stopped = true;
      clearTimeout(timer);
    };
  });
</script>

<section class="card" aria-label="Screen">
  {#if problem}
    <p class="muted">{sentence(problem)}.</p>
  {:else}
    <pre>{text.replace(/\n{3,}/g, "\n\n")}</pre>
  {/if}
</section>

<style>
  section {
    flex: 1 0 auto;
    padding: 12px 16px;
    overflow-x: auto;
    background: var(--sunken);
  }

  pre {
    font-size: 11px;
    line-height: 1.25;
  }
</style>
