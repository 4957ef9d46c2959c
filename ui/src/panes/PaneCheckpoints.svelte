<script lang="ts">
  import type { CheckpointState } from "../bindings/CheckpointState";
  import type { CheckpointSummary } from "../bindings/CheckpointSummary";
  import type { PaneSummary } from "../bindings/PaneSummary";
  import { board } from "../board.svelte";
  import Badge from "../components/Badge.svelte";
  import Empty from "../components/Empty.svelte";
  import { engine, follow } from "../engine";
  import { moment, sentence, type Status } from "../words";

  const { pane }: { pane: PaneSummary } = $props();

  const STATUS: Record<CheckpointState, Status> = {
    active: { label: "Active", tone: "good" },
    consumed: { label: "Consumed", tone: "quiet" },
    superseded: { label: "Superseded", tone: "quiet" },
  };

  const withPlainLabels = (text: string) => text.replace(/^([-\d. ]*)\*\*([^*\n]+)\*\*/gm, "$1$2");

  let checkpoints = $state.raw<CheckpointSummary[]>();
  let problem = $state<string>();
  const id = $derived(pane.id);

  $effect(() => {
    const pane = id;
    const read = async () => (checkpoints = await engine.checkpoints(pane));
    return follow("fleet", read, (failure) => (problem = failure?.message));
  });
</script>

{#if problem}
  <p class="muted">{sentence(problem)}.</p>
{:else if checkpoints?.length === 0}
  <Empty title="No checkpoints">Click Pause, or tell the agent to pause. Its checkpoint shows here.</Empty>
{:else if checkpoints}
  <ol class="card entries" aria-label="Checkpoints">
    {#each checkpoints as { id, at, state, text } (id)}
      <li>
        <div class="line">
          <Badge status={STATUS[state]} />
          <time class="muted small grow">{at === null ? "" : moment(at)}</time>
          {#if state === "active"}
            {const underWay = $derived(board.openCycle(pane, "resume") !== undefined)}
            <button
              class="button"
              title={underWay ? "A resume is under way" : undefined}
              disabled={board.acting || underWay}
              onclick={() => board.arm(pane, "resume")}
            >
              Resume from it
            </button>
          {/if}
        </div>
        <p class={["quote prose", { whole: state === "active" }]}>{withPlainLabels(text)}</p>
      </li>
    {/each}
  </ol>
{/if}

<style>
  .whole {
    max-height: none;
  }
</style>
