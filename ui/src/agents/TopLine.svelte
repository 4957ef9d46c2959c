<!-- What can be done to the selected agents, how a sweep is going, or what is due. Its height never changes. -->
<script lang="ts">
  import { actions } from "../actions.svelte";
  import type { AgentRow } from "../bindings/AgentRow";
  import { openForm } from "../jobs/form.svelte";
  import { job, JOB_NAMES, type JobName } from "../jobs/jobs";
  import { abort, SEVERAL } from "../jobs/running";
  import { latest } from "../latest.svelte";
  import { steadyList } from "../steady-list.svelte";
  import { showPage, view } from "../view.svelte";
  import { counted, sentence } from "../words";

  const { selected }: { selected: AgentRow[] } = $props();

  /** For this long, the line says how the last sweep ended. */
  const SWEEP_IS_NEWS_MS = 5 * 60_000;

  const DUE: { name: JobName; state: string; isDue: (agent: AgentRow) => boolean }[] = [
    { name: "restore", state: "lost", isDue: ({ status }) => status.kind === "lost" },
    { name: "continue", state: "on an error", isDue: ({ status }) => status.kind === "api_error" },
    { name: "refresh", state: "outdated", isDue: ({ pane }) => Boolean(pane?.outdated.length) },
    { name: "resume", state: "paused", isDue: ({ status }) => status.kind === "paused" },
  ];

  const offers = $derived(
    DUE.map((due) => ({ ...due, agents: latest.agents.filter(due.isDue) })).filter(({ agents }) => agents.length > 0),
  );
  const jobs = $derived(JOB_NAMES.filter((name) => job(name).sweep && selected.some(job(name).fits)));
  const openSweeps = steadyList(
    () => latest.sweeps.filter(({ ended_at }) => ended_at === null).reverse(),
    ({ id }) => id,
  );
  const shownSweep = $derived(openSweeps.entries[0]);
  const openSweep = $derived(shownSweep && (latest.sweeps.find(({ id }) => id === shownSweep.key) ?? shownSweep.item));
  const endedSweep = $derived(latest.sweeps.find(({ ended_at }) => latest.now - (ended_at ?? 0) < SWEEP_IS_NEWS_MS));
  const answer = $derived(actions.answers.get(SEVERAL));
</script>

<div class="line top" role="group" aria-label="Several agents">
  {#if selected.length > 0}
    <strong class="numeric">{selected.length} selected</strong>
    {#each jobs as name (name)}
      <button class="button small" onclick={() => openForm(name, selected.filter(job(name).fits))}>
        {job(name).verb}…
      </button>
    {/each}
    <button class="link" onclick={() => (view.selected = [])}>Clear</button>
  {:else}
    {#each offers as { name, state, agents } (name)}
      <button class="button small offer" onclick={() => openForm(name, agents)}>
        {agents.length}
        {state}<span class="advice">: <strong>{name} {agents.length === 1 ? "it" : "them"}</strong></span>
      </button>
    {:else}
      <span class="muted numeric">{counted(latest.agents.length, "agent")}. Nothing is due.</span>
    {/each}
  {/if}
  <span class="grow"></span>
  <span class="line news" role="status" {@attach openSweeps.holdUnderPointer}>
    {#if answer}<span class="clip" data-level={answer.isFailure ? "error" : undefined} title={answer.text}>
        {sentence(answer.text)}.
      </span>{/if}
    {#if answer?.isFailure}<button class="link" onclick={() => actions.answers.delete(SEVERAL)}>Dismiss</button>{/if}
    {#if openSweep}
      <progress aria-label="Progress" max={openSweep.panes.length} value={openSweep.ended}></progress>
      <span class="clip" title={openSweep.reason}>{sentence(openSweep.kind)}: {openSweep.reason}</span>
      <button class="button small danger" disabled={shownSweep?.isGone} onclick={() => abort(SEVERAL, openSweep.id)}>
        Abort
      </button>
    {:else if endedSweep}
      <button
        class="link clip"
        data-level={endedSweep.state === "failed" ? "error" : undefined}
        onclick={() => showPage("report")}
      >
        {sentence(endedSweep.kind)}
        {endedSweep.state}: {endedSweep.reason}
      </button>
    {/if}
  </span>
</div>

<style>
  .top {
    flex: 1;
    height: 100%;
    overflow: auto hidden;
    scrollbar-width: none;
  }

  .offer {
    font-weight: 400;
  }

  .offer strong {
    color: var(--accent);
  }

  .news {
    min-width: 0;
  }

  .news:has(progress) {
    min-width: 220px;
  }

  progress {
    flex: 0 0 56px;
    width: 56px;
  }

  @media (width < 900px) {
    .offer {
      position: relative;
      color: var(--accent);
    }

    .advice {
      position: absolute;
      left: 0;
      width: 1px;
      overflow: hidden;
      clip-path: inset(50%);
      white-space: nowrap;
    }
  }
</style>
