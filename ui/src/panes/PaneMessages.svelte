<script lang="ts">
  import type { Message } from "../bindings/Message";
  import type { MessageState } from "../bindings/MessageState";
  import type { PaneSummary } from "../bindings/PaneSummary";
  import { board } from "../board.svelte";
  import Badge from "../components/Badge.svelte";
  import Empty from "../components/Empty.svelte";
  import { engine, follow } from "../engine";
  import { chainStanding, moment, type Status } from "../words";

  const { pane }: { pane: PaneSummary } = $props();

  const STATUS: Record<MessageState, Status> = {
    waiting: { label: "Waiting", tone: "attention" },
    handed: { label: "Handed over", tone: "active" },
    delivered: { label: "Delivered", tone: "good" },
    dropped: { label: "Dropped", tone: "quiet" },
  };

  let messages = $state.raw<Message[]>();
  const session = $derived(pane.binding?.session_id ?? "");
  const chain = $derived(board.chain(pane));

  $effect(() => {
    const of = session;
    return follow("journal", async () => (messages = await engine.messages(of)), board.report);
  });
</script>

{#if messages?.length === 0}
  <Empty title="No messages">
    An agent leaves itself its next turn with <code>selfcycle message</code>. That needs the plugin, under Settings.
  </Empty>
{:else if messages}
  <ol class="card entries" aria-label="Messages">
    {#if chain}
      <li>
        <div class="line">
          <strong class="grow" role="status">{chainStanding(chain)}</strong>
          {#if chain.stopped_at === null}
            <button
              class="button danger"
              title="Drop what waits, and take no more. The turn goes on to its end."
              onclick={() => board.stopChain(chain)}
            >
              Stop the chain
            </button>
          {/if}
        </div>
      </li>
    {/if}
    {#each messages.toReversed() as { id, left_at, state, depth, text } (id)}
      <li>
        <div class="line">
          <Badge status={STATUS[state]} />
          <span class="muted small">{moment(left_at)}{depth ? ` · number ${depth.toString()} in a row` : ""}</span>
        </div>
        <p class="quote prose">{text}</p>
      </li>
    {/each}
  </ol>
{/if}
