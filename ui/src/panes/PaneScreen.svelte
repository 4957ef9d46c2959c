<script lang="ts">
  import { engine } from "../bindings/engine";
  import { asFailure } from "../failure";
  import { sentence } from "../words";

  const { id }: { id: string } = $props();

  /** Nothing announces a change of a pane's screen, so we poll. */
  const POLL_MS = 1000;

  let text = $state("");
  let problem = $state<string>();

  $effect(() => {
    const pane = id;
    let timer: number | undefined;
    let stopped = false;
    const poll = async () => {
      try {
        if (!document.hidden) [text, problem] = [await engine.screen({ pane }), undefined];
      } catch (error) {
        problem = asFailure(error).message;
      }
      if (!stopped) timer = setTimeout(() => void poll(), POLL_MS);
    };
    void poll();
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
