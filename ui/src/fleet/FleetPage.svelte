<script lang="ts">
  import { engine } from "../bindings/engine";
  import ReadFailure from "../components/ReadFailure.svelte";
  import { resource } from "../resource.svelte";
  import { view } from "../view.svelte";
  import { JOB_NAMES, JOBS } from "./jobs";
  import Picker from "./Picker.svelte";
  import SweepCard from "./SweepCard.svelte";

  const MOST_SWEEPS = 5;

  const sweeps = resource("journal", () => engine.sweeps({ most: MOST_SWEEPS }));
  const open = $derived(sweeps.value?.filter((sweep) => sweep.ended_at === null) ?? []);
  const ended = $derived(sweeps.value?.filter((sweep) => sweep.ended_at !== null) ?? []);
  const isSweeping = $derived(open.some((sweep) => sweep.kind === JOBS[view.job].kind));
</script>

<div class="page">
  <div class="column">
    <nav class="line wrap" aria-label="Jobs">
      {#each JOB_NAMES as job (job)}
        <button class="tab" aria-current={job === view.job} onclick={() => (view.job = job)}>{JOBS[job].tab}</button>
      {/each}
    </nav>
    <ReadFailure failure={sweeps.failure} />
    {#each open as sweep (sweep.id)}
      <SweepCard {sweep} expanded />
    {/each}
    <!-- A sweep that starts or ends changes which agents are on offer. -->
    {#key `${view.job} ${open.length.toString()}`}
      <Picker job={view.job} {isSweeping} />
    {/key}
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
