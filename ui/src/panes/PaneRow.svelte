<script lang="ts">
  import type { PaneSummary } from "../bindings/PaneSummary";
  import { board } from "../board.svelte";
  import Badge from "../components/Badge.svelte";
  import { view } from "../view.svelte";
  import { chainStanding, CYCLE, paneStatus, plainTitle, sentence, tokens } from "../words";

  const { pane, picked }: { pane: PaneSummary; picked: boolean } = $props();

  const name = $derived(board.name(pane));
  const obstacle = $derived(board.obstacle(pane));
  const open = $derived(board.openCycle(pane));
  const chain = $derived(board.chain(pane));
  const verb = $derived(pane.lost === null ? "Refresh" : "Revive");
  const title = $derived(pane.binding ? plainTitle(pane.title) : undefined);
  const used = $derived(pane.agent?.context_tokens);
  const facts = $derived([pane.agent?.version, used && `${tokens(used)} tokens`].filter(Boolean).join(" · "));
  const status = $derived(
    open && (open.state === "needs_person" || !pane.agent) ? CYCLE[open.state] : paneStatus(pane),
  );
  const refreshable = $derived(Boolean(pane.agent ?? pane.tracked ?? pane.lost ?? open));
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
      <Badge {status} />
    </span>
    {#if title}
      <span class="clip">{title}</span>
    {/if}
    {#if facts}
      <span class="clip muted small">{facts}</span>
    {/if}
    {#if pane.outdated.length > 0 && !open}
      <span class="clip small" data-level="warn">Outdated: {pane.outdated.join("; ")}</span>
    {/if}
    {#if chain}
      <span class="clip small" style:color="var(--active)">{chainStanding(chain)}</span>
    {/if}
    {#if open}
      <span class="clip small" style:color="var(--{CYCLE[open.state].tone})">
        {sentence(open.mode)}: {open.reason}
      </span>
    {/if}
  </button>
  {#if refreshable}
    <button
      class="button small"
      aria-label="{verb} {name}"
      title={obstacle ? sentence(obstacle) : "Restart this agent once it is safe"}
      tabindex={picked ? 0 : -1}
      disabled={board.acting || obstacle !== undefined}
      onclick={() => board.arm(pane, "refresh")}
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
