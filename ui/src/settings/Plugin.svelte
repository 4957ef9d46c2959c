<script lang="ts">
  import { onMount } from "svelte";

  import type { SetupState } from "../bindings/SetupState";
  import { board } from "../board.svelte";
  import Badge from "../components/Badge.svelte";
  import { engine, follow } from "../engine";
  import type { Status } from "../words";

  const STATUS: Record<SetupState, Status> = {
    missing: { label: "Not installed", tone: "quiet" },
    outdated: { label: "Out of date", tone: "attention" },
    current: { label: "Installed", tone: "good" },
  };

  let standing = $state<SetupState>();
  let notOurs = $state.raw<string[]>([]);

  onMount(() => follow("journal", async () => (standing = await engine.setupState()), board.report));

  const set = (remove: boolean) => board.act(async () => (notOurs = (await engine.setup(remove)).not_ours));
</script>

<h2 class="caption">Claude Code</h2>
<div class="card" role="group" aria-label="Plugin">
  <div class="line wrap">
    Skills and hook
    {#if standing}<Badge status={STATUS[standing]} />{/if}
    <span class="grow"></span>
    {#if standing && standing !== "missing"}
      <button class="button" type="button" disabled={board.acting} onclick={() => set(true)}>Remove</button>
    {/if}
    {#if standing && standing !== "current"}
      <button class="button primary" type="button" disabled={board.acting} onclick={() => set(false)}>
        {standing === "missing" ? "Install" : "Update"}
      </button>
    {/if}
  </div>
  <p class="muted small">A plugin that teaches agents to refresh, compact, message and pause themselves.</p>
  {#each notOurs as file (file)}
    <p class="small">Left alone, because it is not ours: <code>{board.fromHome(file)}</code></p>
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
