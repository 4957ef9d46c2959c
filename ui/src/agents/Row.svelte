<script lang="ts">
  import type { AgentRow } from "../bindings/AgentRow";
  import Badge from "../components/Badge.svelte";
  import ContextBar from "../components/ContextBar.svelte";
  import { job, quickJob } from "../jobs/jobs";
  import { runPlainly } from "../jobs/running";
  import { latest } from "../latest.svelte";
  import { showAgent } from "../view.svelte";
  import { age, plainTitle, statusBadge } from "../words";
  import { ROW_PX } from "./drawn-rows";
  import { noteFor } from "./note";

  interface Props {
    agent: AgentRow;
    /** The row only keeps its place while the pointer is over the list. */
    isGone: boolean;
    index: number;
    /** How many rows the list has, drawn or not. */
    count: number;
    isSelected: boolean;
    /** Tab stops at one row, and the arrow keys reach the others. */
    isTabStop: boolean;
    select: (event: MouseEvent) => void;
  }

  const { agent, isGone, index, count, isSelected, isTabStop, select }: Props = $props();

  const { name, pane, key } = $derived(agent);
  const note = $derived(noteFor(agent));
  const quick = $derived(quickJob(agent));
  const queued = $derived(latest.queueOf(agent).length);
  const tabindex = $derived(isTabStop ? 0 : -1);
  const where = $derived([
    plainTitle(pane?.title ?? ""),
    pane?.place,
    agent.binding && latest.shortPath(agent.binding.cwd),
  ]);
</script>

<li
  class={{ selected: isSelected }}
  data-agent={name}
  data-key={key}
  aria-posinset={index + 1}
  aria-setsize={count}
  style:top="{index * ROW_PX}px"
  style:height="{ROW_PX}px"
>
  <input
    type="checkbox"
    data-control="select"
    aria-label="Select {name}"
    {tabindex}
    checked={isSelected}
    disabled={isGone}
    onclick={select}
  />
  <button class="open" data-control="open" {tabindex} onclick={() => showAgent(key)}>
    <strong class="clip" title={where.filter(Boolean).join(" · ")}>{name}</strong>
    <Badge status={isGone ? { label: "Gone", tone: "quiet" } : statusBadge(agent.status)} />
    <span class="age muted small">{pane?.since && !isGone ? age(latest.now - pane.since) : ""}</span>
    <span class="line note">
      <span class="clip grow" style:color="var(--{note.tone})" title={note.text}>{isGone ? "" : note.text}</span>
      {#if queued > 0}<span class="tag">{queued} queued</span>{/if}
      {#if pane?.outdated.length}<span class="tag" title={pane.outdated.join("; ")}>Outdated</span>{/if}
    </span>
    <ContextBar agent={pane?.agent} />
  </button>
  {#if !isGone && (job(quick.name).fits(agent) || agent.status.kind === "restarting")}
    <button
      class="button quiet small"
      data-control="act"
      aria-label="{quick.verb} {name}"
      {tabindex}
      onclick={() => runPlainly(agent)}
    >
      {quick.verb}
    </button>
  {/if}
</li>

<style>
  li {
    position: absolute;
    inset-inline: 0;
    display: grid;
    grid-template-columns: 16px 1fr 68px;
    align-items: center;
    gap: 10px;
    padding: 0 12px 0 16px;
    border-bottom: 1px solid var(--faint-line);
    contain: strict;
  }

  li:hover {
    background: var(--sunken);
  }

  li.selected {
    background: var(--picked);
  }

  .open {
    display: grid;
    grid-template-columns: clamp(96px, 15vw, 190px) 132px 34px 1fr 56px;
    align-items: center;
    gap: 10px;
    height: 100%;
    padding: 0;
    border: 0;
    background: none;
    text-align: left;
    cursor: pointer;
  }

  strong {
    font-weight: 600;
  }

  .age {
    font-variant-numeric: tabular-nums;
    text-align: right;
  }

  .note {
    padding-left: 6px;
  }

  .button {
    padding: 2px 0;
  }

  @media (width < 760px) {
    .open {
      grid-template-columns: 104px 92px 32px 1fr 28px;
      gap: 6px;
    }
  }
</style>
