<!-- Draws only the lines in view, so that their number costs nothing. -->
<script lang="ts">
  import { stepped } from "../keys";
  import { clockTime, day } from "../words";
  import type { Line } from "./logbook.svelte";

  interface Props {
    lines: Line[];
    /** By pane key. */
    names: Record<string, string>;
    picked: Line | undefined;
    following: boolean;
  }
  let { lines, names, picked = $bindable(), following = $bindable() }: Props = $props();

  const ROW_PX = 22;
  const SPARE_ROWS = 12;

  let list: HTMLElement;
  let top = $state(0);
  let height = $state(0);

  const end = $derived(Math.max(0, lines.length * ROW_PX - height));
  const first = $derived(Math.max(0, Math.floor((following ? end : Math.min(top, end)) / ROW_PX) - SPARE_ROWS));
  const inView = $derived(lines.slice(first, first + Math.ceil(height / ROW_PX) + 2 * SPARE_ROWS));

  /** The line at the top while paused. Older lines that load above it, or a new filter, must not move it. */
  let anchor: { id: number; offset: number } | undefined;

  $effect(() => {
    if (following) list.scrollTop = end;
    else if (anchor) {
      const { id, offset } = anchor;
      const at = lines.findIndex((line) => line.id >= id);
      list.scrollTop = at < 0 ? end : at * ROW_PX + offset;
    }
  });

  function onscroll() {
    top = list.scrollTop;
    const line = lines[Math.floor(top / ROW_PX)];
    anchor = line && { id: line.id, offset: top % ROW_PX };
    following = list.scrollHeight - top - list.clientHeight < ROW_PX / 2;
  }

  function onkeydown(event: KeyboardEvent) {
    const to = stepped(event.key, picked ? lines.indexOf(picked) : lines.length, lines.length);
    if (event.key === "Escape") picked = undefined;
    if (to === undefined) return;
    event.preventDefault();
    picked = lines[to];
    list.scrollTop = Math.max((to + 1) * ROW_PX - height, Math.min(list.scrollTop, to * ROW_PX));
  }

  function onclick({ target }: MouseEvent) {
    const id = target instanceof Element ? target.closest("[role=option]")?.id : undefined;
    picked = inView.find((line) => `line-${line.id.toString()}` === id);
  }
</script>

<div
  class="lines"
  role="listbox"
  aria-label="Log"
  aria-activedescendant={picked && `line-${picked.id.toString()}`}
  tabindex="0"
  bind:this={list}
  bind:clientHeight={height}
  {onscroll}
  {onkeydown}
  {onclick}
>
  <div style:height="{lines.length * ROW_PX}px" style:padding-top="{first * ROW_PX}px">
    {#each inView as line (line.id)}
      <div class="line" id="line-{line.id}" role="option" aria-selected={line === picked} style:height="{ROW_PX}px">
        <time class="muted"><span class="wide">{day(line.at)}</span> {clockTime(line.at)}</time>
        <span class="pane clip muted">{line.pane_key ? (names[line.pane_key] ?? line.cycle) : ""}</span>
        <span class="level wide" data-level={line.level}>{line.level === "info" ? "" : line.level}</span>
        <span class="clip grow" data-level={line.level}>{line.message}</span>
        {#if line.excerpt}<span class="muted wide">excerpt</span>{/if}
      </div>
    {/each}
  </div>
</div>

<style>
  .lines {
    flex: 1 1 0;
    overflow-y: auto;
    background: var(--sunken);
    font: 12px var(--mono);
    overflow-anchor: none;
  }

  .line {
    gap: 12px;
    padding: 0 16px;
    cursor: default;
  }

  .line[aria-selected="true"] {
    background: var(--picked);
  }

  time,
  .wide {
    flex: none;
  }

  .pane {
    flex: 0 0 14ch;
  }

  .level {
    width: 5ch;
  }

  @media (width < 760px) {
    .wide {
      display: none;
    }

    .pane {
      flex-basis: 9ch;
    }
  }
</style>
