<script lang="ts">
  import type { LogEvent } from "../bindings/LogEvent";
  import { clockTime, CYCLE_BADGES, duration, sentence } from "../words";

  const { events, open }: { events: LogEvent[]; open: boolean } = $props();

  const TICK_MS = 1000;

  let now = $state(Date.now());
  /** The cycle's steps, along with its warnings, errors and excerpts. */
  const steps = $derived(events.filter((event) => event.state ?? event.excerpt ?? event.level !== "info"));

  $effect(() => {
    const timer = open ? setInterval(() => (now = Date.now()), TICK_MS) : undefined;
    return () => clearInterval(timer);
  });

  function stepDuration(step: LogEvent): string {
    const until = steps.find((later) => later.state && later.id > step.id)?.at ?? (open ? now : undefined);
    return step.state && until !== undefined ? duration(until - step.at) : "";
  }
</script>

<ol aria-label="Steps">
  {#each steps as step (step.id)}
    {const tone = $derived(
      step.state && (step.state !== "running" || step === steps.at(-1)) ? CYCLE_BADGES[step.state].tone : "edge",
    )}
    <li style:--dot="var(--{tone})">
      <div class="line">
        <p class="grow" data-level={step.level} title={step.seen && `Seen: ${step.seen}`}>{sentence(step.message)}</p>
        <span class="numeric small">{stepDuration(step)}</span>
        <time class="numeric small muted">{clockTime(step.at)}</time>
      </div>
      {#if step.excerpt}
        <details>
          <summary class="muted small">What it showed</summary>
          <pre class="quote">{step.excerpt}</pre>
        </details>
      {/if}
    </li>
  {/each}
</ol>

<style>
  li {
    position: relative;
    padding: 0 0 7px 20px;
  }

  li::before,
  li:not(:last-child)::after {
    content: "";
    position: absolute;
  }

  li::before {
    top: 5px;
    left: 0;
    width: 9px;
    height: 9px;
    border-radius: 50%;
    background: var(--dot);
  }

  li:not(:last-child)::after {
    inset: 16px auto -3px 4px;
    border-left: 1px solid var(--line);
  }

  .line {
    align-items: baseline;
    gap: 12px;
  }

  summary {
    cursor: pointer;
  }

  pre {
    margin-top: 4px;
    font-size: 11px;
    line-height: 1.3;
  }
</style>
