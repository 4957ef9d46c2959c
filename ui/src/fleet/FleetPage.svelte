<script lang="ts">
  import { onMount } from "svelte";

  import type { SweepSummary } from "../bindings/SweepSummary";
  import { board } from "../board.svelte";
  import { engine, follow } from "../engine";
  import { type Job, view } from "../view.svelte";
  import { JOBS } from "./jobs";
  import Picker from "./Picker.svelte";
  import SweepCard from "./SweepCard.svelte";

  let sweeps = $state.raw<SweepSummary[]>([]);
  onMount(() => follow("journal", async () => (sweeps = await engine.sweeps()), board.report));

  const open = $derived(sweeps.filter((sweep) => sweep.ended_at === null));
  const ended = $derived(sweeps.filter((sweep) => sweep.ended_at !== null));
  const isRunning = $derived(open.some((sweep) => sweep.kind === JOBS[view.job].kind && sweep.rule === null));
</script>

<div class="page">
  <div class="column">
    <nav class="line wrap" aria-label="Jobs">
      {#each Object.entries(JOBS) as [job, { tab }] (job)}
        <button class="tab" aria-current={job === view.job} onclick={() => (view.job = job as Job)}>{tab}</button>
      {/each}
    </nav>
    {#if !isRunning}
      {#key view.job}
        <Picker job={view.job} />
      {/key}
    {/if}
    {#each open as sweep (sweep.id)}
      <SweepCard {sweep} expanded />
    {/each}
    {#if ended.length > 0}
      <h2 class="caption">Earlier sweeps</h2>
    {/if}
    {#each ended as sweep, at (sweep.id)}
      <SweepCard {sweep} expanded={at === 0} />
    {/each}
  </div>
</div>

<style>
  .page {
    height: 100%;
    padding: 14px 16px 20px;
    overflow-y: auto;
  }

  .column {
    display: grid;
    gap: 12px;
    max-width: 820px;
    margin: auto;
  }

  nav {
    gap: 2px;
  }

  h2 {
    padding: 8px 16px 0;
  }
</style>
