<script lang="ts">
  import type { CycleSummary } from "../bindings/CycleSummary";
  import type { LogEvent } from "../bindings/LogEvent";
  import { board } from "../board.svelte";
  import Badge from "../components/Badge.svelte";
  import { engine, follow } from "../engine";
  import { view } from "../view.svelte";
  import { CYCLE, folderName, sentence } from "../words";
  import Timeline from "./Timeline.svelte";

  const { id }: { id: string } = $props();

  const MOST_EVENTS = 500;

  let shown = $state.raw<{ cycle: CycleSummary; events: LogEvent[] }>();
  let problem = $state<string>();

  $effect(() => {
    const cycle = id;
    const read = async () => {
      // An ended cycle changes no more, and its prompt can be long.
      if (shown?.cycle.ended_at) return;
      shown = { cycle: await engine.cycle(cycle), events: await engine.events({ cycle }, MOST_EVENTS) };
    };
    return follow("journal", read, (failure) => (problem = failure?.message));
  });

  function showLog() {
    Object.assign(view, { page: "log", log: { pane: null, level: "info", text: id } });
  }
</script>

{#if shown}
  {const { cycle, events } = $derived(shown)}
  <section class="card" aria-label="Cycle">
    <header>
      <div class="line wrap">
        <div class="line title">
          <h2 class="clip">{sentence(cycle.mode)} {folderName(cycle.binding.cwd)}</h2>
          <Badge status={CYCLE[cycle.state]} />
        </div>
        <div class="line">
          {#if cycle.can_proceed}
            <button class="button" onclick={() => board.proceed(cycle)}>Stop waiting</button>
          {/if}
          {#if cycle.ended_at === null}
            <button
              class="button danger"
              title={cycle.can_abort ? "The prompt will not be sent" : "Too late: the cycle has committed"}
              disabled={!cycle.can_abort}
              onclick={() => board.abort(cycle)}
            >
              Abort
            </button>
          {/if}
        </div>
      </div>
      <p role="status">{sentence(cycle.reason)}.</p>
    </header>

    {#if cycle.proof}
      <div class="part" role="group" aria-label="Proof">
        <h3 class="caption">The prompt, as the transcript has it</h3>
        <p class="quote prose">{cycle.proof.prompt}</p>
        {#if cycle.proof.reply !== null}
          <h3 class="caption">The start of the reply</h3>
          <p class="quote prose">{cycle.proof.reply || "(it began by thinking)"}</p>
        {/if}
      </div>
    {:else if cycle.prompt}
      <div class="part">
        <h3 class="caption">Prompt</h3>
        <p class="quote prose">{cycle.prompt}</p>
      </div>
    {/if}

    <div class="part">
      <div class="line">
        <h3 class="caption grow">Steps</h3>
        <code class="muted">{cycle.id}</code>
        <button class="link small" onclick={showLog}>Show in the log</button>
      </div>
      <Timeline {events} open={cycle.ended_at === null} />
    </div>
  </section>
{:else if problem}
  <p class="muted">{sentence(problem)}.</p>
{/if}

<style>
  header,
  .part {
    display: grid;
    gap: 6px;
    padding: 12px 16px;
    overflow-wrap: anywhere;
  }

  header {
    gap: 4px;
  }

  .title {
    flex: auto;
    min-height: 31px;
  }

  header .wrap {
    row-gap: 0;
  }

  .part {
    border-top: 1px solid var(--line);
  }

  h2 {
    font-size: 15px;
  }

  p + h3 {
    margin-top: 4px;
  }
</style>
