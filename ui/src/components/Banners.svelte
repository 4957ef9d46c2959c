<script lang="ts">
  import { board } from "../board.svelte";
  import { view } from "../view.svelte";
  import { sentence } from "../words";

  const homeless = $derived(board.fleet?.lost.filter(({ pane }) => pane === null).length ?? 0);
</script>

{#if board.outage}
  <p class="banner bad" role="alert">{sentence(board.outage.message)}</p>
{/if}
{#if board.standing?.config_problem}
  <div class="banner bad" role="alert">
    <strong>The config file has a mistake, so the app keeps the settings that it had.</strong>
    <pre>{board.standing.config_problem.replace(/^bad config: /, "")}</pre>
  </div>
{/if}
{#if board.standing?.relaunch_problem}
  <p class="banner bad" role="alert">
    <strong>The app could not relaunch, and keeps the settings that it had.</strong>
    {sentence(board.standing.relaunch_problem)}. Mend that, then choose Relaunch.
  </p>
{/if}
{#if board.standing?.relaunch_waits_for}
  <p class="banner active" role="status">
    The app will relaunch. It is waiting for {board.standing.relaunch_waits_for}.
  </p>
{/if}
{#each board.fleet?.problems ?? [] as problem (problem)}
  <p class="banner attention" role="alert"><strong>Some panes are out of reach.</strong> {sentence(problem)}.</p>
{/each}
{#if view.page === "panes" && homeless > 0}
  <div class="banner attention line" role="status">
    <p class="grow">
      {homeless === 1 ? "One agent is" : `${homeless.toString()} agents are`} lost, with no pane to go back to.
    </p>
    <button class="button" onclick={() => Object.assign(view, { page: "fleet", job: "restore" })}>Restore…</button>
  </div>
{/if}
{#if board.failure}
  {const { refused, message } = $derived(board.failure)}
  <div class="banner bad line" role="alert">
    <p class="grow">{refused ? `Nothing was touched: ${message}` : sentence(message)}</p>
    <button class="button" onclick={() => (board.failure = undefined)}>Dismiss</button>
  </div>
{/if}

<style>
  .banner {
    flex: none;
    max-height: 30vh;
    padding: 8px 16px;
    overflow-y: auto;
    border-bottom: 1px solid color-mix(in srgb, var(--tone) 35%, var(--surface));
    background: color-mix(in srgb, var(--tone) 9%, var(--surface));
    overflow-wrap: anywhere;
  }

  .bad {
    --tone: var(--bad);
  }

  .attention {
    --tone: var(--attention);
  }

  .active {
    --tone: var(--active);
  }

  pre,
  .grow {
    white-space: pre-wrap;
  }
</style>
