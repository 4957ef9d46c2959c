<!-- Where the agent is, and what would reopen its conversation. -->
<script lang="ts">
  import type { AgentRow } from "../bindings/AgentRow";
  import { latest } from "../latest.svelte";
  import { sentence } from "../words";

  const { agent: row }: { agent: AgentRow } = $props();

  const { pane, binding } = $derived(row);
  const agent = $derived(pane?.agent);
  const tracked = $derived(pane?.tracked);
</script>

<section class="card" aria-label="Binding">
  <dl>
    {#if pane}
      <dt>Pane</dt>
      <dd><code>{pane.id}</code> <span class="muted">in {pane.place}</span></dd>
    {/if}
    {#if agent}
      <dt>Agent</dt>
      <dd>{sentence(agent.kind)} {agent.version} <span class="muted">· pid {agent.pid}</span></dd>
    {/if}
    {#if binding}
      <dt>Conversation</dt>
      <dd><code>{binding.session_id}</code></dd>
      <dt>Folder</dt>
      <dd><code>{latest.shortPath(binding.cwd)}</code></dd>
    {/if}
    {#if binding?.command}
      <dt>Resumes with</dt>
      <dd>
        <code class="command">
          {#each binding.command.split(/(?<= )/) as word, at (at)}<span>{word}</span>{/each}
        </code>
      </dd>
    {/if}
    {#if tracked}
      <dt>{tracked.mux}'s binding</dt>
      <dd>
        {#if tracked.stale}
          Stale: it is to <code>{tracked.session_id ?? tracked.command}</code>. A refresh keeps the live conversation.
        {:else}
          {#if agent}This conversation{:else}<code>{tracked.command}</code>{/if}
          <span class="muted">· source: {tracked.source ?? "none"}</span>
        {/if}
      </dd>
    {/if}
    {#if pane}
      <dt>Rules</dt>
      <dd>{pane.exempt ? "None acts on it." : "Those under Settings act on it."}</dd>
    {/if}
  </dl>
</section>

<style>
  dl {
    display: grid;
    grid-template-columns: max-content 1fr;
    align-items: baseline;
    gap: 3px 16px;
    padding: 10px 12px;
  }

  dt {
    color: var(--muted);
  }

  dd {
    overflow-wrap: anywhere;
  }

  /* Left to itself, a line would break between a flag and its hyphens. */
  .command span {
    display: inline-block;
    white-space: pre-wrap;
  }
</style>
