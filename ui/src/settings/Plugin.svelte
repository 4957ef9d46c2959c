<script lang="ts">
  import { actions } from "../actions.svelte";
  import { engine } from "../bindings/engine";
  import type { SetupState } from "../bindings/SetupState";
  import Badge from "../components/Badge.svelte";
  import ReadFailure from "../components/ReadFailure.svelte";
  import { latest } from "../latest.svelte";
  import { resource } from "../resource.svelte";
  import type { BadgeContent } from "../words";

  const PLUGIN = { key: "plugin" };
  const BADGES: Record<SetupState, BadgeContent> = {
    missing: { label: "Not installed", tone: "quiet" },
    outdated: { label: "Out of date", tone: "attention" },
    current: { label: "Installed", tone: "good" },
  };

  const plugin = resource("journal", engine.plugin_state);
  const isActing = $derived(actions.isActing(PLUGIN));
  let notOurs = $state.raw<string[]>([]);

  const install = () => actions.act(PLUGIN, async () => (notOurs = (await engine.install_plugin()).not_ours));
  const remove = () => actions.act(PLUGIN, async () => (notOurs = (await engine.remove_plugin()).not_ours));
</script>

<h2 class="caption">Claude Code</h2>
<div class="card" role="group" aria-label="Plugin">
  <div class="line wrap">
    Skills and hook
    {#if plugin.value}<Badge status={BADGES[plugin.value]} />{/if}
    <span class="grow"></span>
    {#if plugin.value && plugin.value !== "missing"}
      <button class="button" type="button" disabled={isActing} onclick={remove}>Remove</button>
    {/if}
    {#if plugin.value && plugin.value !== "current"}
      <button class="button primary" type="button" disabled={isActing} onclick={install}>
        {plugin.value === "missing" ? "Install" : "Update"}
      </button>
    {/if}
  </div>
  <p class="muted small">A plugin that teaches agents to refresh, compact, hand off, message and pause themselves.</p>
  <ReadFailure failure={plugin.failure} />
  {#each notOurs as file (file)}
    <p class="small">Left alone, because it is not ours: <code>{latest.shortPath(file)}</code></p>
  {/each}
</div>

<style>
  h2 {
    padding: 20px 16px 6px;
  }

  .card {
    padding: 10px 16px 12px;
    overflow-wrap: anywhere;
  }

  .line {
    min-height: 31px;
  }
</style>
