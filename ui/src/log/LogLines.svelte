<!-- Draws only the lines in view, so that a long list stays quick. -->
<script lang="ts">
  import type { LogEvent } from "../bindings/LogEvent";
  import { indexAfterKey } from "../keys";
  import { clockTime, day } from "../words";

  interface Props {
    lines: LogEvent[];
    /** The agents' names, by agent id. */
    names: Record<string, string>;
    picked: LogEvent | undefined;
    /** The list keeps its newest line in view. */
    following: boolean;
    /** Called when the person scrolls near the first line. */
    readOlder: () => unknown;
  }
  let { lines, names, picked = $bindable(), following = $bindable(), readOlder }: Props = $props();

  const ROW_PX = 22;
  const SPARE_ROWS = 4;
  const READ_OLDER_WITHIN_ROWS = 50;

  let list: HTMLElement;
  let top = $state(0);
  let height = $state(0);

  const end = $derived(Math.max(0, lines.length * ROW_PX - height));
  const first = $derived(Math.max(0, Math.floor((following ? end : Math.min(top, end)) / ROW_PX) - SPARE_ROWS));
  const inView = $derived(lines.slice(first, first + Math.ceil(height / ROW_PX) + 2 * SPARE_ROWS));

  let previousFirstId: number | undefined;

  $effect(() => {
    if (following) list.scrollTop = end;
    else if (lines[0]?.id !== previousFirstId) keepPlace();
    previousFirstId = lines[0]?.id;
  });

  /** Scrolls down by the height of the older lines that were just added, so that the lines in view do not move. */
  function keepPlace() {
    const added = lines.findIndex(({ id }) => id === previousFirstId);
    list.scrollTop = added < 0 ? end : list.scrollTop + added * ROW_PX;
    // The scroll event comes a frame later, and until then the wrong rows would be drawn.
    top = list.scrollTop;
  }

  function onscroll() {
    top = list.scrollTop;
    following = list.scrollHeight - top - list.clientHeight < ROW_PX / 2;
    if (top < READ_OLDER_WITHIN_ROWS * ROW_PX) readOlder();
  }

  function onkeydown(event: KeyboardEvent) {
    const at = picked ? lines.findIndex(({ id }) => id === picked?.id) : lines.length;
    const to = indexAfterKey(event.key, at, lines.length);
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
    <!-- By place, so that a jump changes the rows' text and builds no row. -->
    {#each inView as line, place (place)}
      <div
        class="line"
        id="line-{line.id}"
        role="option"
        aria-selected={line.id === picked?.id}
        style:height="{ROW_PX}px"
      >
        <time class="muted"><span class="wide">{day(line.at)}</span> {clockTime(line.at)}</time>
        <span class="agent clip muted">{line.agent_id ? (names[line.agent_id] ?? line.cycle) : ""}</span>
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
    contain: strict;
  }

  .line[aria-selected="true"] {
    background: var(--picked);
  }

  time,
  .wide {
    flex: none;
  }

  .agent {
    flex: 0 0 14ch;
  }

  .level {
    width: 5ch;
  }

  @media (width < 760px) {
    .wide {
      display: none;
    }

    .agent {
      flex-basis: 9ch;
    }
  }
</style>
