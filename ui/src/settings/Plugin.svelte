<script lang="ts">
  import { actions } from "../actions.svelte";
  import { engine } from "../bindings/engine";
  import type { SetupReport } from "../bindings/SetupReport";
  import type { SetupState } from "../bindings/SetupState";
  import Answer from "../components/Answer.svelte";
  import Badge from "../components/Badge.svelte";
  import ReadFailure from "../components/ReadFailure.svelte";
  import { latest } from "../latest.svelte";
  import { resource } from "../resource.svelte";
  import type { BadgeContent } from "../words";

  const PLUGIN = "plugin";
  const BADGES: Record<SetupState, BadgeContent> = {
    missing: { label: "Not installed", tone: "quiet" },
    outdated: { label: "Out of date", tone: "attention" },
    current: { label: "Installed", tone: "good" },
  };

  const plugin = resource("journal", engine.plugin_state);
  let notOurs = $state.raw<string[]>([]);

  function change(call: () => Promise<SetupReport>, answer: string) {
    return actions.act(PLUGIN, async () => {
      notOurs = (await call()).not_ours;
      return answer;
    });
  }

  const install = () => change(engine.install_plugin, "The plugin is installed");
  const remove = () => change(engine.remove_plugin, "The plugin is removed");
</script>

<svelte:window onfocus={plugin.reload} />

<h2 class="caption">Claude Code and Codex</h2>
<div class="card" role="group" aria-label="Plugin">
  <div class="line wrap">
    Skills and hook
    {#if plugin.value}<Badge status={BADGES[plugin.value]} />{/if}
    <span class="grow"></span>
    {#if plugin.value && plugin.value !== "missing"}
      <button class="button" type="button" onclick={remove}>Remove</button>
    {/if}
    {#if plugin.value && plugin.value !== "current"}
      <button class="button primary" type="button" onclick={install}>
        {plugin.value === "missing" ? "Install" : "Update"}
      </button>
    {/if}
  </div>
  <p class="muted small">A plugin that teaches agents to refresh, compact, hand off, message and pause themselves.</p>
  <Answer target={PLUGIN} />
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
