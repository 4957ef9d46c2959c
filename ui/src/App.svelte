<script lang="ts">
  import { onMount } from "svelte";

  import icon from "../../icons/icon.svg";
  import { Board } from "./board.svelte";
  import Banner from "./components/Banner.svelte";
  import CycleDetail from "./components/CycleDetail.svelte";
  import CycleList from "./components/CycleList.svelte";
  import Empty from "./components/Empty.svelte";
  import PaneDetail from "./components/PaneDetail.svelte";
  import PaneList from "./components/PaneList.svelte";
  import { sentence } from "./words";

  const board = new Board();
  onMount(() => board.follow());
</script>

<div class="window">
  <aside>
    <header class="line">
      <img src={icon} alt="" width="28" height="28" />
      <h1>Selfcycle</h1>
    </header>
    <PaneList {board} />
    <CycleList {board} />
  </aside>

  <main>
    {#if board.outage}
      <Banner text={sentence(board.outage.message)} />
    {/if}
    {#each board.fleet?.problems ?? [] as problem (problem)}
      <Banner text="Some panes may be missing: {problem}" />
    {/each}
    {#if board.failure}
      {const { refused, message } = $derived(board.failure)}
      <Banner
        text={refused ? `Nothing was touched: ${message}` : sentence(message)}
        dismiss={() => (board.failure = undefined)}
      />
    {/if}

    {#if board.pane}
      {#key board.pane.key}
        <PaneDetail {board} pane={board.pane} />
      {/key}
    {:else if board.fleet}
      <Empty title="No panes yet">
        Run <code>claude</code> in cmux, or in a <code>tmux</code> pane. It appears here by itself.
      </Empty>
    {/if}

    {#if board.cycle}
      {#key board.cycle.id}
        <CycleDetail {board} cycle={board.cycle} />
      {/key}
    {:else if board.pane}
      <Empty title="No cycles yet">
        Click Refresh, or have an agent run <code>selfcycle refresh</code>. Each step shows here as it happens.
      </Empty>
    {/if}
  </main>
</div>

<style>
  .window {
    display: grid;
    grid-template: 100vh / clamp(270px, 31%, 380px) 1fr;
  }

  aside,
  main {
    display: flex;
    flex-direction: column;
  }

  aside {
    border-right: 1px solid var(--line);
    background: var(--surface);
  }

  header {
    padding: 14px 18px 6px;
  }

  h1 {
    font-size: 16px;
  }

  main {
    gap: 14px;
    padding: 16px;
    overflow-y: auto;
  }
</style>
