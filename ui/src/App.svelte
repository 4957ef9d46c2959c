<script lang="ts">
  import { untrack } from "svelte";

  import icon from "../../icons/icon.svg";
  import { actions } from "./actions.svelte";
  import { app } from "./bindings/app";
  import Banners from "./components/Banners.svelte";
  import Confirm from "./components/Confirm.svelte";
  import CyclesPage from "./cycles/CyclesPage.svelte";
  import FleetPage from "./fleet/FleetPage.svelte";
  import { handleShortcut, MODIFIER } from "./keys";
  import { latest } from "./latest.svelte";
  import LogPage from "./log/LogPage.svelte";
  import PanesPage from "./panes/PanesPage.svelte";
  import { resource } from "./resource.svelte";
  import SettingsPage from "./settings/SettingsPage.svelte";
  import { goTo, movePromptsToAgents, PAGES, showPage, view } from "./view.svelte";
  import { sentence } from "./words";

  const PAGE = { panes: PanesPage, fleet: FleetPage, cycles: CyclesPage, log: LogPage, settings: SettingsPage };
  const Page = $derived(PAGE[view.page]);
  const needingYou = $derived(latest.panes.filter(({ status }) => status.urgency === "needs_you").length);

  latest.follow();
  resource("destination", async () => {
    const destination = await app.take_destination();
    if (destination) goTo(destination);
  });

  $effect(() => {
    const { panes } = latest;
    untrack(() => movePromptsToAgents(panes));
  });

  $effect(() => {
    // Saving fails only if the engine could not start, and a banner already says that.
    app.save_view({ view: JSON.stringify(view), relaunch_blocker: actions.relaunchBlocker }).catch(() => undefined);
  });
</script>

<svelte:window onkeydown={handleShortcut} />

<div class="window">
  <header class="line">
    <img src={icon} alt="" width="26" height="26" />
    <h1>Selfcycle</h1>
    <nav class="line" aria-label="Pages">
      {#each PAGES as page, index (page)}
        <button
          class="tab"
          title="{MODIFIER}{index + 1}"
          aria-current={page === view.page}
          onclick={() => showPage(page)}
        >
          {sentence(page)}
          {#if page === "panes" && needingYou > 0}
            <span class="count" role="img" aria-label="{needingYou} in need of you">{needingYou}</span>
          {/if}
        </button>
      {/each}
    </nav>
  </header>
  <Banners />
  <main><Page /></main>
</div>

{#if actions.question}
  <Confirm question={actions.question} />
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
