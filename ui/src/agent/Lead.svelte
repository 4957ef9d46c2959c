<!-- What the agent asks, what is wrong with it, or else its last reply. -->
<script lang="ts">
  import type { AgentRow } from "../bindings/AgentRow";
  import { engine } from "../bindings/engine";
  import { resource } from "../resource.svelte";
  import { sentence, statusBadge } from "../words";

  const { agent }: { agent: AgentRow } = $props();

  const { id, pane, status, detail } = $derived(agent);
  const lastSaid = $derived(pane?.agent?.last_said);

  const answer = resource("fleet", async () => (id ? engine.last_reply({ agent: id }) : undefined), {
    keepWhileLoading: true,
  });
  const reply = $derived(status.kind === "working" ? lastSaid : (answer.value ?? lastSaid));

  const HEADINGS: Record<string, string | undefined> = { needs_you: "It asks", lost: "It is lost" };
  const ADVICE: Record<string, string | undefined> = {
    needs_you: "Answer in its pane.",
    lost: "Restore brings it back on its conversation.",
    parked: "It is parked, to free its memory. Wake or a prompt brings it back.",
    no_agent: "This agent has ended, or has been forgotten. Its history is still here.",
    unreachable: "Its machine does not answer, so this is how it was last seen.",
    suspended: "It was stopped with Ctrl-Z. Run fg in its pane.",
  };
</script>

<section aria-label="Lead">
  {#if detail}
    <div class="notice" style:--tone="var(--{statusBadge(status).tone})">
      <h3 class="caption">{HEADINGS[status.kind] ?? "It has stopped on"}</h3>
      <p class="detail">{sentence(detail)}</p>
      {#if ADVICE[status.kind]}<p class="muted small">{ADVICE[status.kind]}</p>{/if}
    </div>
  {:else}
    {#if ADVICE[status.kind]}<p>{ADVICE[status.kind]}</p>{/if}
    {#if reply}
      <h3 class="caption">Last reply</h3>
      <!-- svelte-ignore a11y_no_noninteractive_tabindex -->
      <p class="reply" tabindex="0">{reply}</p>
    {/if}
  {/if}
  {#each pane?.agent?.failed_servers ?? [] as { name, error } (name)}
    <p data-level="error">MCP server {name} failed: {error ?? "it gave no reason"}</p>
  {/each}
  {#if pane?.outdated.length}<p data-level="warn">Outdated: {pane.outdated.join("; ")}.</p>{/if}
  {#if pane?.unreadable}<p data-level="error">It may be outdated: {pane.unreadable}.</p>{/if}
  {#if pane?.refusal && !["restarting", "starting", "unreachable"].includes(status.kind)}
    <p class="muted">{sentence(pane.refusal)}.</p>
  {/if}
</section>

<style>
  section {
    display: grid;
    gap: 4px;
    overflow-wrap: anywhere;
  }

  .notice {
    padding: 10px 12px;
    border-left: 3px solid var(--tone);
    border-radius: 4px;
    background: color-mix(in srgb, var(--tone) 7%, var(--surface));
  }

  .detail {
    font-size: 14px;
    font-weight: 600;
  }

  .reply {
    max-height: 8.7em;
    overflow-y: auto;
    white-space: pre-wrap;
  }
</style>
