<script lang="ts">
  import { actions, cycleTarget } from "../actions.svelte";
  import type { CycleSummary } from "../bindings/CycleSummary";
  import { engine } from "../bindings/engine";
  import type { LogEvent } from "../bindings/LogEvent";
  import Badge from "../components/Badge.svelte";
  import ReadFailure from "../components/ReadFailure.svelte";
  import { WHOLE_LOG } from "../log/paged-log.svelte";
  import { resource } from "../resource.svelte";
  import { view } from "../view.svelte";
  import { author, CYCLE_BADGES, sentence } from "../words";
  import Comparison from "./Comparison.svelte";
  import LoadedServers from "./LoadedServers.svelte";
  import Timeline from "./Timeline.svelte";

  const { id }: { id: string } = $props();

  const MOST_EVENTS = 500;

  const cycleId = $derived(id);
  const details = resource("journal", async (previous?: { cycle: CycleSummary; events: LogEvent[] }) => {
    // An ended cycle does not change, and its prompt can be long, so it is read only once.
    if (previous?.cycle.ended_at) return previous;
    const cycle = await engine.cycle({ id: cycleId });
    const filter = { ...WHOLE_LOG, cycle: cycle.id };
    return { cycle, events: await engine.last_events({ filter, before: null, most: MOST_EVENTS }) };
  });

  function showLog() {
    Object.assign(view, { page: "log", log: { agent: null, level: "info", text: id } });
  }
</script>

<ReadFailure failure={details.failure} />
{#if details.value}
  {const { cycle, events } = $derived(details.value)}
  <section class="card" aria-label="Cycle">
    <header>
      <div class="line wrap">
        <div class="line title">
          <h2 class="clip">{sentence(cycle.mode)} {cycle.name}</h2>
          <Badge status={CYCLE_BADGES[cycle.state]} />
        </div>
        <div class="line">
          {#if cycle.can_proceed}
            <button class="button" onclick={() => actions.proceed(cycle)}>Proceed</button>
          {/if}
          {#if cycle.ended_at === null}
            <button
              class="button danger"
              title={cycle.can_abort ? "The prompt will not be sent" : "Too late: the cycle has committed"}
              disabled={!cycle.can_abort}
              onclick={() => actions.abort(cycleTarget(cycle), cycle.id)}
            >
              Abort
            </button>
          {/if}
        </div>
      </div>
      <p role="status">{sentence(cycle.reason)}.</p>
      {#if cycle.changes.length > 0}
        <p class="muted small">The change that was asked for: {cycle.changes.join("; ")}</p>
      {/if}
      {#if cycle.armed_by}
        <p class="muted small">Armed by {author(cycle.armed_by)}</p>
      {/if}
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

    {#if cycle.loaded}
      <div class="part" role="group" aria-label="Loaded">
        <h3 class="caption">What the restart loaded</h3>
        <p>
          Version {cycle.loaded.version ?? "unknown"}, with
          {cycle.loaded.servers.length > 0 ? "these MCP servers:" : "no MCP server."}
        </p>
        {#if cycle.loaded.servers.length > 0}<LoadedServers servers={cycle.loaded.servers} />{/if}
      </div>
    {/if}

    {#if cycle.compared.length > 0}
      <div class="part" role="group" aria-label="Comparison">
        <h3 class="caption">The new agent, compared with the old</h3>
        <Comparison findings={cycle.compared} />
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
