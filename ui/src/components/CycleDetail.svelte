<script lang="ts">
  import type { CycleSummary } from "../bindings/CycleSummary";
  import type { Board } from "../board.svelte";
  import { CYCLE, folderName, sentence } from "../words";
  import Badge from "./Badge.svelte";
  import Log from "./Log.svelte";

  const { board, cycle }: { board: Board; cycle: CycleSummary } = $props();

  let confirming = $state(false);

  function stopWaiting() {
    // A send only joins the agent's queue, and cuts nothing off.
    confirming = cycle.mode === "refresh" && !confirming;
    if (!confirming) void board.proceed(cycle);
  }
</script>

<section class="card" aria-label="Cycle">
  <header>
    <div class="line">
      <h2 class="clip">{sentence(cycle.mode)} {folderName(cycle.binding.cwd)}</h2>
      <Badge status={CYCLE[cycle.state]} />
      <code class="clip grow muted">{cycle.id}</code>
      {#if cycle.can_proceed && !confirming}
        <button class="button" onclick={stopWaiting}>Stop waiting</button>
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
    <p role="status">{sentence(cycle.reason)}</p>
    {#if cycle.prompt}
      <p class="clip muted" title={cycle.prompt}>Prompt: {cycle.prompt}</p>
    {/if}
    {#if cycle.can_proceed && confirming}
      <div class="line confirm">
        <strong class="grow">Restarting now cuts off whatever the cycle is waiting for.</strong>
        <button class="button" onclick={() => (confirming = false)}>Keep waiting</button>
        <button class="button danger" onclick={stopWaiting}>Restart now</button>
      </div>
    {/if}
  </header>
  <Log events={board.events} />
</section>

<style>
  section {
    display: flex;
    flex: 1;
    flex-direction: column;
    min-height: 260px;
    overflow: hidden;
  }

  header {
    display: grid;
    gap: 2px;
    padding: 10px 16px 12px;
    border-bottom: 1px solid var(--line);
    overflow-wrap: anywhere;
  }

  .line {
    min-height: 31px;
  }

  h2 {
    font-size: 14px;
  }

  .confirm {
    margin-top: 6px;
  }
</style>
