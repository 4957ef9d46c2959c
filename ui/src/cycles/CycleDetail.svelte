<script lang="ts">
  import type { AgentRow } from "../bindings/AgentRow";
  import type { CycleSummary } from "../bindings/CycleSummary";
  import { engine } from "../bindings/engine";
  import type { LogEvent } from "../bindings/LogEvent";
  import ReadFailure from "../components/ReadFailure.svelte";
  import { retry } from "../jobs/form.svelte";
  import { WHOLE_LOG } from "../log/paged-log.svelte";
  import { splitId } from "../hosts";
  import { resource } from "../resource.svelte";
  import { view } from "../view.svelte";
  import { author, sentence } from "../words";
  import Comparison from "./Comparison.svelte";
  import LoadedServers from "./LoadedServers.svelte";
  import Steps from "./Steps.svelte";

  const { id, agent }: { id: string; agent: AgentRow } = $props();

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
    const { host, own } = splitId(id);
    Object.assign(view, { page: "log", log: { agent: null, host, level: "info", text: own } });
  }
</script>

<ReadFailure failure={details.failure} />
<!-- A long quotation scrolls, so the keyboard must be able to reach it. -->
<!-- svelte-ignore a11y_no_noninteractive_tabindex -->
{#if details.value}
  {const { cycle, events } = $derived(details.value)}
  <div role="group" aria-label="Cycle">
    <div class="part">
      <p role="status">{sentence(cycle.reason)}.</p>
      {#if cycle.changes.length > 0}
        <p class="muted small">The change that was asked for: {cycle.changes.join("; ")}</p>
      {/if}
      {#if cycle.armed_by}
        <p class="muted small">Armed by {author(cycle.armed_by)}</p>
      {/if}
      {#if cycle.handoff && cycle.compared.length > 0}
        <p class="muted small">
          From conversation <code>{cycle.handoff.from}</code> to <code>{cycle.handoff.to}</code>
        </p>
      {/if}
      {#if agent.pane && cycle.ended_at !== null && cycle.state !== "done"}
        <button class="button small" onclick={() => retry(cycle, agent)}>Try again…</button>
      {/if}
    </div>

    {#if cycle.proof}
      <div class="part" role="group" aria-label="Proof">
        <h4 class="caption">The prompt, as the transcript has it</h4>
        <p class="quote prose" tabindex="0">{cycle.proof.prompt}</p>
        {#if cycle.proof.reply !== null}
          <h4 class="caption">The start of the reply</h4>
          <p class="quote prose" tabindex="0">{cycle.proof.reply || "(it began by thinking)"}</p>
        {/if}
      </div>
    {:else if cycle.prompt}
      <div class="part">
        <h4 class="caption">Prompt</h4>
        <p class="quote prose" tabindex="0">{cycle.prompt}</p>
      </div>
    {/if}

    {#if cycle.loaded}
      <div class="part" role="group" aria-label="Loaded">
        <h4 class="caption">What the restart loaded</h4>
        <p>
          Version {cycle.loaded.version ?? "unknown"}, with
          {cycle.loaded.servers.length > 0 ? "these MCP servers:" : "no MCP server."}
        </p>
        {#if cycle.loaded.servers.length > 0}<LoadedServers servers={cycle.loaded.servers} />{/if}
      </div>
    {/if}

    {#if cycle.compared.length > 0}
      {const same = $derived(cycle.compared.filter(({ likeness }) => likeness === "same").length)}
      <details aria-label="Comparison" open={same < cycle.compared.length}>
        <summary>The same agent, in {same} of {cycle.compared.length} respects</summary>
        <div class="part"><Comparison findings={cycle.compared} /></div>
      </details>
    {/if}

    <details open={cycle.state !== "done"}>
      <summary>Steps</summary>
      <div class="part">
        <Steps {events} open={cycle.ended_at === null} />
        <p class="line small">
          <code class="muted">{cycle.id}</code><button class="link" onclick={showLog}>Show in the log</button>
        </p>
      </div>
    </details>
  </div>
{/if}

<style>
  .part {
    display: grid;
    gap: 5px;
    padding-bottom: 12px;
    overflow-wrap: anywhere;
  }

  summary {
    padding-bottom: 6px;
    color: var(--muted);
  }

  .button {
    justify-self: start;
  }
</style>
