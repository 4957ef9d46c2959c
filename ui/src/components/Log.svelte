<script lang="ts">
  import type { LogEvent } from "../bindings/LogEvent";
  import { clockTime, sentence } from "../words";

  const { events }: { events: LogEvent[] } = $props();

  /** How near the end still counts as being there. */
  const SLACK_PX = 24;

  let list: HTMLElement;
  let following = true;

  $effect(() => {
    if (events.length > 0 && following) list.scrollTop = list.scrollHeight;
  });

  function onscroll() {
    following = list.scrollHeight - list.scrollTop - list.clientHeight < SLACK_PX;
  }
</script>

<div role="log" aria-label="Log" bind:this={list} {onscroll}>
  {#each events as event (event.id)}
    <time class="muted">{clockTime(event.at)}</time>
    <article>
      <p class={event.level}>{sentence(event.message)}</p>
      {#if event.seen}
        <p class="seen muted">Seen: {event.seen}</p>
      {/if}
      {#if event.excerpt}
        <details>
          <summary class="muted">Excerpt</summary>
          <pre>{event.excerpt}</pre>
        </details>
      {/if}
    </article>
  {/each}
</div>

<style>
  div {
    display: grid;
    flex: 1 1 0;
    grid-template-columns: max-content 1fr;
    align-content: start;
    align-items: baseline;
    gap: 6px 14px;
    padding: 12px 16px;
    overflow-y: auto;
    background: var(--sunken);
    overflow-wrap: anywhere;
  }

  time {
    font: 11.5px var(--mono);
  }

  .warn {
    color: var(--attention);
  }

  .error {
    color: var(--bad);
  }

  .seen,
  summary {
    font-size: 12px;
  }

  summary {
    cursor: pointer;
  }

  pre {
    margin-top: 4px;
    padding: 8px 10px;
    overflow-x: auto;
    border: 1px solid var(--line);
    border-radius: 8px;
    background: var(--surface);
    font-size: 11px;
  }
</style>
