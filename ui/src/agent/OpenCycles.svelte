<!-- Each cycle that is under way, and the agent's chain. -->
<script lang="ts">
  import { actions } from "../actions.svelte";
  import type { AgentRow } from "../bindings/AgentRow";
  import { engine } from "../bindings/engine";
  import Badge from "../components/Badge.svelte";
  import { abort, proceed } from "../jobs/running";
  import { latest } from "../latest.svelte";
  import { steadyList } from "../steady-list.svelte";
  import { CYCLE_BADGES, cycleName, describeChain, sentence } from "../words";

  const { agent }: { agent: AgentRow } = $props();

  const open = steadyList(
    () => latest.openCycles(agent),
    ({ id }) => id,
  );
  const chain = $derived(latest.chain(agent));

  const stopChain = (session: string) =>
    actions.act(agent.key, () =>
      engine.stop_chain({ session }).then(() => "Its chain is stopped. Its turn goes on to its end"),
    );
</script>

{#if open.entries.length > 0 || chain}
  <ul class="card entries" aria-label="Under way" {@attach open.holdUnderPointer}>
    {#each open.entries as { item, key, isGone } (key)}
      {const cycle = $derived(latest.cyclesOf(agent).find(({ id }) => id === key) ?? item)}
      <li data-cycle={key}>
        <div class="line title">
          <strong>{cycleName(cycle)}</strong>
          <Badge status={CYCLE_BADGES[cycle.state]} />
          <span class="grow"></span>
          {#if !isGone && cycle.can_proceed}<button class="button small" onclick={() => proceed(cycle)}>
              Proceed
            </button>{/if}
          {#if !isGone && cycle.can_abort}
            <button class="button small danger" onclick={() => abort(agent.key, key)}>Abort</button>
          {/if}
        </div>
        <p class="reason" title={cycle.reason}>{sentence(cycle.reason)}.</p>
      </li>
    {/each}
    {#if chain}
      <li>
        <div class="line title">
          <span class="grow">{describeChain(chain)}</span>
          {#if chain.stopped_at === null}
            <button class="button small danger" onclick={() => stopChain(chain.session_id)}>Stop the chain</button>
          {/if}
        </div>
      </li>
    {/if}
  </ul>
{/if}

<style>
  .title {
    min-height: 26px;
  }

  /* Two lines, so that the next cycle's buttons hold still as this reason changes. The timeline has it whole. */
  .reason {
    height: 2.9em;
    overflow: hidden;
  }
</style>
