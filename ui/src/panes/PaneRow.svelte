<script lang="ts">
  import { actions, paneTarget } from "../actions.svelte";
  import type { PaneSummary } from "../bindings/PaneSummary";
  import Badge from "../components/Badge.svelte";
  import { latest } from "../latest.svelte";
  import { view } from "../view.svelte";
  import { CYCLE_BADGES, describeChain, plainTitle, sentence, statusBadge, tokens } from "../words";
  import { hasAgentOrBinding, paneName, refreshVerb } from "./pane";

  const { pane, picked }: { pane: PaneSummary; picked: boolean } = $props();

  const name = $derived(paneName(pane));
  const obstacle = $derived(latest.whyNoRefresh(pane));
  const asksFirst = $derived(pane.refusal_kind === "would_lose" && !latest.isUnderWay(pane, "refresh"));
  const openCycles = $derived(latest.openCycles(pane));
  const chain = $derived(latest.chain(pane));
  const verb = $derived(refreshVerb(pane));
  const title = $derived(pane.binding ? plainTitle(pane.title) : undefined);
  const contextTokens = $derived(pane.agent?.context_tokens);
  const facts = $derived(
    [pane.agent?.version, contextTokens && `${tokens(contextTokens)} tokens`].filter(Boolean).join(" · "),
  );
  const refreshable = $derived(hasAgentOrBinding(pane));
</script>

<li data-pane={pane.id}>
  <button
    class={["row", { refreshable }]}
    aria-current={picked}
    tabindex={picked ? 0 : -1}
    onfocus={() => (view.pane = pane.key)}
    onclick={() => Object.assign(view, { pane: pane.key, inDetail: true })}
  >
    <span class="line">
      <strong class={["clip", { muted: !refreshable }]}>{name}</strong>
      <Badge status={statusBadge(pane.status)} />
    </span>
    {#if title}
      <span class="clip">{title}</span>
    {/if}
    {#if facts}
      <span class="clip muted small">{facts}</span>
    {/if}
    {#if pane.outdated.length > 0 && openCycles.length === 0}
      <span class="clip small" data-level="warn">Outdated: {pane.outdated.join("; ")}</span>
    {/if}
    {#each pane.agent?.failed_servers ?? [] as { name } (name)}
      <span class="clip small" data-level="error">MCP server {name} failed</span>
    {/each}
    {#if pane.unreadable}
      <span class="clip small" data-level="error">May be outdated: its settings cannot be read</span>
    {/if}
    {#if chain}
      <span class="clip small" style:color="var(--active)">{describeChain(chain)}</span>
    {/if}
    {#each openCycles as cycle (cycle.id)}
      <span class="clip small" style:color="var(--{CYCLE_BADGES[cycle.state].tone})">
        {sentence(cycle.mode)}: {cycle.reason}
      </span>
    {/each}
  </button>
  {#if refreshable}
    <button
      class="button small"
      aria-label="{verb} {name}"
      title={obstacle ? sentence(obstacle) : "Restart this agent once it is safe"}
      tabindex={picked ? 0 : -1}
      disabled={actions.isActing(paneTarget(pane)) || (obstacle !== undefined && !asksFirst)}
      onclick={() => actions.arm(pane, "refresh")}
    >
      {verb}
    </button>
  {/if}
</li>

<style>
  li {
    position: relative;
  }

  .row {
    gap: 1px;
    padding-block: 8px;
  }

  .refreshable .line {
    min-height: 25px;
    padding-right: 78px;
  }

  .button {
    position: absolute;
    top: 8px;
    right: 10px;
    padding: 3px 9px;
  }
</style>
