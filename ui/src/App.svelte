<script lang="ts">
  import { Tabs } from "bits-ui";
  import { untrack } from "svelte";

  import icon from "../../icons/icon.svg";
  import { actions } from "./actions.svelte";
  import AgentPage from "./agent/AgentPage.svelte";
  import AgentsPage from "./agents/AgentsPage.svelte";
  import { app } from "./bindings/app";
  import Banners from "./components/Banners.svelte";
  import Confirm from "./components/Confirm.svelte";
  import Palette from "./components/Palette.svelte";
  import { form } from "./jobs/form.svelte";
  import JobDialog from "./jobs/JobDialog.svelte";
  import { handleShortcut, MODIFIER } from "./keys";
  import { latest } from "./latest.svelte";
  import LogPage from "./log/LogPage.svelte";
  import ReportPage from "./report/ReportPage.svelte";
  import { resource } from "./resource.svelte";
  import SettingsPage from "./settings/SettingsPage.svelte";
  import { followNewIds, goTo, PAGES, showPage, view } from "./view.svelte";
  import { sentence } from "./words";

  const PAGE = { agents: AgentsPage, report: ReportPage, log: LogPage, settings: SettingsPage };

  let isFinding = $state(false);

  const Page = $derived(PAGE[view.page]);
  const shownAgent = $derived(view.page === "agents" ? view.agent : null);
  const needingYou = $derived(latest.agents.filter(({ status }) => status.urgency === "needs_you").length);

  /** What a relaunch of the app would interrupt, as words that can follow "waiting for". */
  const relaunchBlocker = $derived.by(() => {
    if (actions.question ?? form.order) return "an answer to the open question";
    if (actions.running.length > 0) return "the last click to take effect";
    if (Object.keys(view.edits).length > 0) return "the changed settings to be saved or reverted";
    // A prompt that is out of sight outlasts a relaunch, and the person is not typing it.
    const isWriting = shownAgent !== null && view.prompts[shownAgent]?.trim();
    return isWriting ? `the prompt for ${latest.agent(shownAgent)?.name ?? "this agent"} to be sent or cleared` : null;
  });

  latest.follow();

  resource("destination", async () => {
    const destination = await app.take_destination();
    if (destination) goTo(destination);
  });

  $effect(() => {
    const { agents } = latest;
    untrack(() => followNewIds(agents));
  });

  $effect(() => {
    // Saving fails only if the engine could not start, and a banner already says that.
    app.save_view({ view: JSON.stringify(view), relaunch_blocker: relaunchBlocker }).catch(() => undefined);
  });
</script>

<svelte:window onkeydown={(event: KeyboardEvent) => handleShortcut(event, () => (isFinding = true))} />

<Tabs.Root class="window" activationMode="manual" value={view.page}>
  <header class="line">
    <img src={icon} alt="" width="22" height="22" />
    <h1>Selfcycle</h1>
    <Tabs.List class="line tabs" aria-label="Pages">
      {#each PAGES as page, index (page)}
        <Tabs.Trigger
          class="tab line"
          value={page}
          title="{MODIFIER}{index + 1}"
          onclick={() => showPage(page)}
          onkeydown={({ key }: KeyboardEvent) => (key === "Enter" || key === " ") && showPage(page)}
        >
          {sentence(page)}
        </Tabs.Trigger>
      {/each}
    </Tabs.List>
    <span class="grow"></span>
    {#if needingYou > 0}
      <span class="count">{needingYou} {needingYou === 1 ? "needs" : "need"} you</span>
    {/if}
    <button class="button quiet" onclick={() => (isFinding = true)}>Find <kbd>{MODIFIER}K</kbd></button>
  </header>
  <main>
    {#key view.page}
      <Tabs.Content class="page" value={view.page} tabindex={-1}>
        {#if shownAgent}
          {#key shownAgent}<AgentPage key={shownAgent} />{/key}
        {:else}
          <Page />
        {/if}
      </Tabs.Content>
    {/key}
  </main>
  <footer><Banners /></footer>
</Tabs.Root>

{#if isFinding}<Palette close={() => (isFinding = false)} />{/if}
{#if form.order}
  {#key form.order}<JobDialog bind:order={form.order} close={() => (form.order = undefined)} />{/key}
{/if}
{#if actions.question}
  {#key actions.question}<Confirm question={actions.question} />{/key}
{/if}

<style>
  header {
    flex: none;
    height: 44px;
    padding: 0 16px;
    border-bottom: 1px solid var(--line);
  }

  img {
    flex: none;
  }

  h1 {
    margin-right: 14px;
    font-size: 14px;
  }

  .count {
    flex: none;
    color: var(--attention);
    font-weight: 600;
  }

  main {
    flex: 1;
    min-height: 0;
  }

  @media (width < 700px) {
    h1 {
      position: absolute;
      clip-path: inset(50%);
    }
  }

  @media (width < 560px) {
    img,
    .count {
      display: none;
    }
  }
</style>
