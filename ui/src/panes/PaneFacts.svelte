<script lang="ts">
  import { actions, paneTarget } from "../actions.svelte";
  import type { PaneSummary } from "../bindings/PaneSummary";
  import { latest } from "../latest.svelte";
  import { sentence } from "../words";

  const { pane }: { pane: PaneSummary } = $props();
  const { agent, binding, tracked } = $derived(pane);
</script>

<dl>
  <dt>Pane</dt>
  <dd><code>{pane.id}</code> <span class="muted">in {pane.place}</span></dd>
  {#if agent}
    <dt>Agent</dt>
    <dd>
      {sentence(agent.kind)}
      {agent.version}
      <span class="muted">
        · pid {agent.pid}
        {#if agent.context_tokens}· {agent.context_tokens.toLocaleString("en")} tokens of context{/if}
      </span>
    </dd>
  {/if}
  {#if pane.lost !== null}
    <dt>Agent</dt>
    <dd data-level="error">It {pane.lost}. Restore brings it back here.</dd>
  {/if}
  {#if pane.status.kind === "parked"}
    <dt>Agent</dt>
    <dd>It is parked, to free its memory. Wake brings it back here.</dd>
  {/if}
  {#each agent?.failed_servers ?? [] as { name, error } (name)}
    <dt>MCP server</dt>
    <dd data-level="error">{name} failed: {error ?? "it gave no reason"}</dd>
  {/each}
  {#if agent?.stopped_on}
    <dt>Stopped on</dt>
    <dd data-level="error">{agent.stopped_on}</dd>
  {/if}
  {#if pane.outdated.length > 0}
    <dt>Outdated</dt>
    <dd data-level="warn">{sentence(pane.outdated.join("; "))}</dd>
  {/if}
  {#if pane.unreadable}
    <dt>Outdated</dt>
    <dd data-level="error">Unknown: {pane.unreadable}.</dd>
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
  {#if agent ?? pane.lost}
    <dt>Rules</dt>
    <dd>
      {pane.exempt ? "None acts on it." : "Those under Settings act on it."}
      <button
        class="link"
        disabled={actions.isActing(paneTarget(pane))}
        onclick={() => actions.setExempt(pane, !pane.exempt)}
      >
        {pane.exempt ? "Include it" : "Exempt it"}
      </button>
    </dd>
  {/if}
</dl>

<style>
  dl {
    display: grid;
    grid-template-columns: max-content 1fr;
    align-items: baseline;
    gap: 3px 16px;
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
