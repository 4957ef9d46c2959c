<!-- The agent's cycles, checkpoints and messages, newest first. -->
<script lang="ts">
  import type { AgentRow } from "../bindings/AgentRow";
  import type { CheckpointState } from "../bindings/CheckpointState";
  import type { CycleSummary } from "../bindings/CycleSummary";
  import { engine } from "../bindings/engine";
  import type { MessageState } from "../bindings/MessageState";
  import Badge from "../components/Badge.svelte";
  import ReadFailure from "../components/ReadFailure.svelte";
  import CycleDetail from "../cycles/CycleDetail.svelte";
  import { openForm } from "../jobs/form.svelte";
  import { type Resource, resource } from "../resource.svelte";
  import { view } from "../view.svelte";
  import { type BadgeContent, CYCLE_BADGES, cycleName, sentence, shortTime } from "../words";

  const { agent, cycles }: { agent: AgentRow; cycles: Resource<CycleSummary[]> } = $props();

  const CHECKPOINT_BADGES: Record<CheckpointState, BadgeContent> = {
    active: { label: "Active", tone: "good" },
    consumed: { label: "Consumed", tone: "quiet" },
    overtaken: { label: "Overtaken by later work", tone: "attention" },
    superseded: { label: "Superseded", tone: "quiet" },
  };
  const MESSAGE_BADGES: Record<MessageState, BadgeContent> = {
    waiting: { label: "Waiting", tone: "attention" },
    handed: { label: "Handed over", tone: "active" },
    delivered: { label: "Delivered", tone: "good" },
    dropped: { label: "Dropped", tone: "quiet" },
  };

  interface Entry {
    id: string;
    at: number;
    title: string;
    badge: BadgeContent;
    /** Its whole text, unless it is a cycle. */
    text: string;
    isCycle?: boolean;
    checkpoint?: CheckpointState;
  }

  const session = $derived(agent.binding?.session_id);
  const id = $derived(agent.id);
  const checkpoints = resource("fleet", async () => (id && session ? engine.checkpoints_of({ agent: id }) : []));
  const messages = resource("journal", async () => (session ? engine.messages({ session }) : []));

  const withPlainLabels = (text: string) =>
    text.replace(/^PAUSE_CHECKPOINT.*\s*/, "").replace(/^([-\d. ]*)\*\*([^*\n]+)\*\*/gm, "$1$2");

  const entries: Entry[] = $derived(
    [
      ...(cycles.value ?? []).map((cycle) => ({
        id: cycle.id,
        at: cycle.armed_at,
        title: cycleName(cycle),
        badge: CYCLE_BADGES[cycle.state],
        text: cycle.prompt ?? sentence(cycle.reason),
        isCycle: true,
      })),
      ...(checkpoints.value ?? []).map(({ id, at, state, text }) => ({
        id,
        at: at ?? 0,
        title: "Checkpoint",
        badge: CHECKPOINT_BADGES[state],
        text: withPlainLabels(text),
        checkpoint: state,
      })),
      ...(messages.value ?? []).map(({ id, left_at, state, text }) => ({
        id,
        at: left_at,
        title: "Message",
        badge: MESSAGE_BADGES[state],
        text,
      })),
    ].sort((one, other) => other.at - one.at),
  );
  const unfolded = $derived(view.cycle ?? entries[0]?.id);
</script>

<section aria-label="Timeline">
  <h3 class="caption">Timeline</h3>
  <ReadFailure failure={cycles.failure ?? checkpoints.failure ?? messages.failure} />
  {#if cycles.value && entries.length === 0}
    <p class="muted">Its cycles, checkpoints and messages will show here.</p>
  {/if}
  <ol>
    {#each entries as entry (entry.id)}
      {const isOpen = $derived(entry.id === unfolded)}
      <li data-entry={entry.id}>
        <button class="line heading" aria-expanded={isOpen} onclick={() => (view.cycle = isOpen ? "" : entry.id)}>
          <strong>{entry.title}</strong>
          <Badge status={entry.badge} />
          <span class="clip grow muted small">{isOpen ? "" : entry.text}</span>
          <time class="numeric muted small">{shortTime(entry.at)}</time>
        </button>
        {#if isOpen && entry.isCycle}
          <CycleDetail id={entry.id} {agent} />
        {:else if isOpen}
          <p class="text">{entry.text}</p>
          {#if agent.pane?.agent && (entry.checkpoint === "active" || entry.checkpoint === "overtaken")}
            {const checkpointId = $derived(entry.checkpoint === "overtaken" ? entry.id : null)}
            <button class="button small resume" onclick={() => openForm("resume", [agent], { checkpointId })}>
              Resume from it…
            </button>
          {/if}
        {/if}
      </li>
    {/each}
  </ol>
</section>

<style>
  li {
    border-bottom: 1px solid var(--faint-line);
  }

  .heading {
    width: 100%;
    height: 32px;
    padding: 0;
    border: 0;
    background: none;
    text-align: left;
    cursor: pointer;
  }

  strong {
    flex: none;
    font-weight: 600;
  }

  .text {
    padding-bottom: 10px;
    white-space: pre-wrap;
    overflow-wrap: anywhere;
  }

  .resume {
    margin-bottom: 10px;
  }
</style>
