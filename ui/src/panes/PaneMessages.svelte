<script lang="ts">
  import { actions, paneTarget } from "../actions.svelte";
  import { engine } from "../bindings/engine";
  import type { MessageState } from "../bindings/MessageState";
  import type { PaneSummary } from "../bindings/PaneSummary";
  import Badge from "../components/Badge.svelte";
  import Empty from "../components/Empty.svelte";
  import ReadFailure from "../components/ReadFailure.svelte";
  import { latest } from "../latest.svelte";
  import { resource } from "../resource.svelte";
  import { type BadgeContent, describeChain, shortTime } from "../words";

  const { pane }: { pane: PaneSummary } = $props();

  const BADGES: Record<MessageState, BadgeContent> = {
    waiting: { label: "Waiting", tone: "attention" },
    handed: { label: "Handed over", tone: "active" },
    delivered: { label: "Delivered", tone: "good" },
    dropped: { label: "Dropped", tone: "quiet" },
  };

  const session = $derived(pane.binding?.session_id);
  const messages = resource("journal", async () => (session ? await engine.messages({ session }) : []));
  const chain = $derived(latest.chain(pane));
</script>

<ReadFailure failure={messages.failure} />
{#if messages.value?.length === 0 && !chain}
  <Empty title="No messages">
    An agent leaves itself its next turn with <code>selfcycle message</code>. That needs the plugin, under Settings.
  </Empty>
{:else if messages.value}
  <ol class="card entries" aria-label="Messages">
    {#if chain}
      <li>
        <div class="line">
          <strong class="grow" role="status">{describeChain(chain)}</strong>
          {#if chain.stopped_at === null}
            <button
              class="button danger"
              title="Drop what waits, and take no more until you speak to it. The turn goes on to its end."
              onclick={() => actions.act(paneTarget(pane), () => engine.stop_chain({ session: chain.session_id }))}
            >
              Stop the chain
            </button>
          {/if}
        </div>
      </li>
    {/if}
    {#each messages.value.toReversed() as { id, left_at, state, depth, text } (id)}
      <li>
        <div class="line">
          <Badge status={BADGES[state]} />
          <span class="muted small">{shortTime(left_at)}{depth ? ` · number ${depth.toString()} in a row` : ""}</span>
        </div>
        <p class="quote prose">{text}</p>
      </li>
    {/each}
  </ol>
{/if}
