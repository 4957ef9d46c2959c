<script lang="ts">
  import { onMount } from "svelte";

  import icon from "../../icons/icon.svg";
  import { board } from "./board.svelte";
  import Banners from "./components/Banners.svelte";
  import Confirm from "./components/Confirm.svelte";
  import CyclesPage from "./cycles/CyclesPage.svelte";
  import { engine } from "./engine";
  import FleetPage from "./fleet/FleetPage.svelte";
  import { MODIFIER, shortcut } from "./keys";
  import LogPage from "./log/LogPage.svelte";
  import PanesPage from "./panes/PanesPage.svelte";
  import SettingsPage from "./settings/SettingsPage.svelte";
  import { PAGES, show, view } from "./view.svelte";
  import { sentence } from "./words";

  const PAGE = { panes: PanesPage, fleet: FleetPage, cycles: CyclesPage, log: LogPage, settings: SettingsPage };
  const Page = $derived(PAGE[view.page]);
  const needed = $derived(board.panes.filter((pane) => board.needsPerson(pane)).length);

  onMount(() => board.follow());
  $effect(() => void engine.remember(JSON.stringify(view), board.occupied));
</script>

<svelte:window onkeydown={shortcut} />

<div class="window">
  <header class="line">
    <img src={icon} alt="" width="26" height="26" />
    <h1>Selfcycle</h1>
    <nav class="line" aria-label="Pages">
      {#each PAGES as page, index (page)}
        <button class="tab" title="{MODIFIER}{index + 1}" aria-current={page === view.page} onclick={() => show(page)}>
          {sentence(page)}
          {#if page === "panes" && needed > 0}
            <span class="count" role="img" aria-label="{needed} in need of you">{needed}</span>
          {/if}
        </button>
      {/each}
    </nav>
  </header>
  <Banners />
  <main><Page /></main>
</div>

{#if board.question}
  <Confirm question={board.question} />
{/if}

<style>
  .window {
    display: flex;
    flex-direction: column;
    height: 100vh;
  }

  header {
    padding: 8px 16px;
    border-bottom: 1px solid var(--line);
    background: var(--surface);
  }

  img {
    flex: none;
  }

  h1 {
    margin-right: 16px;
    font-size: 15px;
  }

  nav {
    gap: 2px;
  }

  .count {
    padding: 0 6px;
    border-radius: 99px;
    background: var(--attention);
    color: var(--surface);
    font-size: 11px;
  }

  main {
    flex: 1;
    min-height: 0;
  }

  @media (width < 560px) {
    img,
    h1 {
      position: absolute;
      clip-path: inset(50%);
    }

    .tab {
      padding-inline: 7px;
    }
  }
</style>
