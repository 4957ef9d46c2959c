<!-- Shown while there is no agent: what to do, and what is missing for that. -->
<script lang="ts">
  import { engine } from "../bindings/engine";
  import CheckList from "../components/CheckList.svelte";
  import Empty from "../components/Empty.svelte";
  import { latest } from "../latest.svelte";
  import { resource } from "../resource.svelte";

  const report = resource("status", engine.doctor);
  const failed = $derived(report.value?.checks.filter(({ ok }) => !ok) ?? []);
</script>

<div class="first-run">
  {#if latest.roster?.problems.length}
    <Empty title="No agent is in reach">Agents appear here once the problem below is mended.</Empty>
  {:else}
    <Empty title="No agents yet">
      Run <code>claude</code> or <code>codex</code> in cmux, or in a <code>tmux</code> pane. It appears here by itself.
    </Empty>
    {#if failed.length > 0}
      <section class="card" aria-label="What is missing">
        <h2 class="caption">What is missing</h2>
        <CheckList checks={failed} />
        <button class="button" onclick={report.reload}>Look again</button>
      </section>
    {/if}
  {/if}
</div>

<style>
  .first-run {
    display: grid;
    justify-items: center;
    padding: 12vh 16px 16px;
  }

  section {
    display: grid;
    justify-items: start;
    gap: 8px;
    max-width: 560px;
    padding: 14px 16px;
  }
</style>
