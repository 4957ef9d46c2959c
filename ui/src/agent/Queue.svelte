<script lang="ts">
  import { actions, describeOutcomes } from "../actions.svelte";
  import type { AgentRow } from "../bindings/AgentRow";
  import { engine } from "../bindings/engine";
  import type { QueueEntry } from "../bindings/QueueEntry";
  import Answer from "../components/Answer.svelte";
  import { latest } from "../latest.svelte";
  import { steadyList } from "../steady-list.svelte";
  import { putBack, view } from "../view.svelte";
  import { sentence, shortTime } from "../words";

  const { agent }: { agent: AgentRow } = $props();

  const target = $derived(`queue ${agent.key}`);
  const queue = steadyList(
    () => latest.queueOf(agent),
    ({ id }) => id,
  );

  const sendNext = ({ id }: QueueEntry) =>
    actions.act(target, () => engine.send_queued({ ids: [id] }).then(describeOutcomes));
  const moveUp = ({ id, position }: QueueEntry) =>
    actions.act(target, () => engine.move_queued({ id, position: position - 1 }).then(() => "Moved up"));

  function cancel({ id }: QueueEntry) {
    return actions.act(target, async () => {
      const prompt = view.sent[id] ?? (await engine.cycle({ id })).prompt ?? "";
      const outcome = describeOutcomes(await engine.cancel_queued({ selection: { Ids: [id] } }));
      putBack(agent.key, prompt);
      return outcome;
    });
  }
</script>

{#if queue.entries.length > 0 || actions.answers.has(target)}
  <section aria-label="Queue">
    <h3 class="caption">Queue</h3>
    <ol {@attach queue.holdUnderPointer}>
      {#each queue.entries as { item: entry, key, isGone } (key)}
        <li class="line">
          <span class="muted numeric">{isGone ? "–" : entry.position}</span>
          <span class="grow">
            <span class="clip text" title={entry.prompt}>{entry.prompt}</span>
            <span class="text small muted" data-level={entry.state === "stuck" ? "error" : undefined}>
              {isGone ? "No longer in the queue" : sentence(entry.reason)}{entry.due_at && !isGone
                ? ` · ${shortTime(entry.due_at)}`
                : ""}
            </span>
          </span>
          {#if !isGone}
            {#if entry.position > 1}<button class="link small" onclick={() => moveUp(entry)}>Move up</button>{/if}
            {#if entry.state !== "sending"}<button class="link small" onclick={() => sendNext(entry)}>
                Send next
              </button>{/if}
            <button class="link small" onclick={() => cancel(entry)}>Cancel</button>
          {/if}
        </li>
      {/each}
    </ol>
    <Answer {target} />
  </section>
{/if}

<style>
  li {
    align-items: baseline;
    gap: 12px;
    padding: 6px 0;
    border-bottom: 1px solid var(--faint-line);
  }

  .text {
    display: block;
  }
</style>
