<script lang="ts">
  import { actions, paneTarget } from "../actions.svelte";
  import type { CheckpointState } from "../bindings/CheckpointState";
  import { engine } from "../bindings/engine";
  import type { PaneSummary } from "../bindings/PaneSummary";
  import Badge from "../components/Badge.svelte";
  import Empty from "../components/Empty.svelte";
  import ReadFailure from "../components/ReadFailure.svelte";
  import { latest } from "../latest.svelte";
  import { resource } from "../resource.svelte";
  import { type BadgeContent, shortTime } from "../words";

  const { pane }: { pane: PaneSummary } = $props();

  const BADGES: Record<CheckpointState, BadgeContent> = {
    active: { label: "Active", tone: "good" },
    consumed: { label: "Consumed", tone: "quiet" },
    overtaken: { label: "Overtaken by later work", tone: "attention" },
    superseded: { label: "Superseded", tone: "quiet" },
  };

  const withPlainLabels = (text: string) => text.replace(/^([-\d. ]*)\*\*([^*\n]+)\*\*/gm, "$1$2");

  const paneId = $derived(pane.id);
  const checkpoints = resource("fleet", () => engine.checkpoints({ pane: paneId }));
</script>

{#if checkpoints.failure}
  <ReadFailure failure={checkpoints.failure} />
{:else if checkpoints.value?.length === 0}
  <Empty title="No checkpoints">
    An agent that is paused in the middle of its work leaves a checkpoint, which shows here.
  </Empty>
{:else if checkpoints.value}
  <ol class="card entries" aria-label="Checkpoints">
    {#each checkpoints.value as { id, at, state, text } (id)}
      <li>
        <div class="line">
          <Badge status={BADGES[state]} />
          <time class="muted small grow">{at === null ? "" : shortTime(at)}</time>
          {#if state === "active" || state === "overtaken"}
            {const underWay = $derived(latest.isUnderWay(pane, "resume"))}
            <button
              class="button"
              title={underWay ? "A resume is under way" : undefined}
              disabled={actions.isActing(paneTarget(pane)) || underWay}
              onclick={() => actions.arm(pane, "resume", { checkpoint_id: state === "overtaken" ? id : null })}
            >
              {state === "active" ? "Resume from it" : "Go back to it"}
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
