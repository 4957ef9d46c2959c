<script lang="ts">
  import type { SweepSummary } from "../bindings/SweepSummary";
  import Badge from "../components/Badge.svelte";
  import Answer from "../components/Answer.svelte";
  import { abort } from "../jobs/running";
  import { latest } from "../latest.svelte";
  import { showAgent } from "../view.svelte";
  import { author, CYCLE_BADGES, shortTime, sentence } from "../words";

  const { sweep, expanded }: { sweep: SweepSummary; expanded: boolean } = $props();
</script>

<section class="card" aria-label="Sweep">
  <div class="line">
    <h3>{sentence(sweep.kind)} sweep</h3>
    <Badge status={CYCLE_BADGES[sweep.state]} />
    <span class="muted small clip grow">
      {shortTime(sweep.armed_at)}{sweep.armed_by ? ` · by ${author(sweep.armed_by)}` : ""}
    </span>
    {#if sweep.ended_at === null}
      <button class="button danger" onclick={() => abort(sweep.id, sweep.id)}>Abort</button>
    {/if}
  </div>
  {#if sweep.ended_at === null}
    <progress aria-label="Progress" max={sweep.panes.length} value={sweep.ended}></progress>
  {/if}
  <Answer target={sweep.id} />
  <details open={expanded}>
    <summary>{sentence(sweep.reason)}</summary>
    <ul>
      {#each sweep.panes as { key, name, cycle, state, reason } (key)}
        <li>
          {const agent = $derived(latest.cycles.find(({ id }) => id === cycle)?.agent_id)}
          <button class="row" disabled={!agent} onclick={() => agent && showAgent(agent, cycle)}>
            <span class="line">
              <strong class="clip">{name}</strong>
              <Badge status={state ? CYCLE_BADGES[state] : { label: "In line", tone: "quiet" }} />
            </span>
            <span class="muted small">{sentence(reason)}</span>
          </button>
        </li>
      {/each}
      {#each sweep.skipped as { name, why } (name)}
        <li>
          <button class="row" disabled>
            <span class="line">
              <strong class="clip">{name}</strong>
              <Badge status={{ label: "Skipped", tone: "quiet" }} />
            </span>
            <span class="muted small">{sentence(why)}</span>
          </button>
        </li>
      {/each}
    </ul>
  </details>
</section>

<style>
  section {
    display: grid;
    gap: 8px;
    padding: 12px 16px;
    overflow-wrap: anywhere;
  }

  h3 {
    flex: none;
    font-size: 13px;
  }

  summary {
    cursor: pointer;
  }

  ul {
    margin: 4px -12px -6px;
  }

  .row {
    padding-block: 5px;
  }

  .row:disabled {
    background: none;
    color: inherit;
    cursor: default;
  }
</style>
