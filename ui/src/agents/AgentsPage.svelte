<script lang="ts" module>
  /** Its row gets the keyboard back when the person returns from its page. */
  let lastFocusedKey: string | undefined;
</script>

<script lang="ts">
  import Empty from "../components/Empty.svelte";
  import { focus, moveWithArrows } from "../keys";
  import { latest } from "../latest.svelte";
  import { steadyList } from "../steady-list.svelte";
  import { verbatim } from "../verbatim";
  import { hasEveryWord, view } from "../view.svelte";
  import { drawnRows, ROW_PX } from "./drawn-rows";
  import FirstRun from "./FirstRun.svelte";
  import OtherPanes from "./OtherPanes.svelte";
  import PluginOffer from "./PluginOffer.svelte";
  import Row from "./Row.svelte";
  import TopLine from "./TopLine.svelte";

  const list = steadyList(
    () => latest.agents,
    ({ key }) => key,
  );

  const found = $derived(
    list.entries.filter(({ item: { name, status, detail, binding, pane } }) => {
      const outdated = pane?.outdated.length ? "outdated" : "";
      const ofPane = [pane?.id, pane?.title, pane?.place, pane?.agent?.last_said, outdated];
      return hasEveryWord(view.search, name, status.text, detail, binding?.cwd, binding?.session_id, ...ofPane);
    }),
  );
  const selectedKeys = $derived(new Set(view.selected));
  /** A search hides rows, and nothing is done to a hidden row. */
  const selected = $derived(
    found.filter(({ key, isGone }) => !isGone && selectedKeys.has(key)).map(({ item }) => item),
  );
  const areAllSelected = $derived(selected.length > 0 && selected.length === found.length);

  let focusedKey = $state<string>();
  let lastClicked: string | undefined;
  const tabStop = $derived((found.find(({ key }) => key === focusedKey) ?? found[0])?.key);

  let scrollTop = $state(0);
  let height = $state(0);
  const drawn = $derived.by(() => {
    const focused = [tabStop, lastFocusedKey].map((key) => found.findIndex((entry) => entry.key === key));
    return drawnRows(found.length, scrollTop, height, focused).flatMap((index) => {
      const entry = found[index];
      return entry ? { ...entry, index } : [];
    });
  });

  /** With Shift, the rows from the last click on go the same way. */
  function select(key: string, { shiftKey }: MouseEvent) {
    const keys = found.map((entry) => entry.key);
    const ends = [keys.indexOf(key), keys.indexOf(shiftKey ? (lastClicked ?? key) : key)].filter((index) => index >= 0);
    const range = keys.slice(Math.min(...ends), Math.max(...ends) + 1);
    const others = view.selected.filter((other) => !range.includes(other));
    view.selected = view.selected.includes(key) ? others : [...others, ...range];
    lastClicked = key;
  }

  function leaveSearch(event: KeyboardEvent) {
    if (event.key === "Escape") view.search = "";
    if (event.key !== "ArrowDown" && event.key !== "Enter") return;
    event.preventDefault();
    focus("[data-control=open]");
  }

  // An element loses the focus when its row moves.
  let focused: Element | null = null;
  $effect.pre(() => {
    if (found.length > 0) focused = document.activeElement;
  });
  $effect(() => {
    const wasInList = found.length > 0 && focused?.hasAttribute("data-control");
    if (wasInList && focused instanceof HTMLElement && document.activeElement === document.body) focused.focus();
  });
</script>

{#if latest.roster}
  <div class="home">
    {#if list.entries.length === 0}
      <FirstRun />
    {:else}
      <div class="line bar">
        <input
          type="checkbox"
          aria-label="Select all"
          bind:checked={() => areAllSelected, (isOn) => (view.selected = isOn ? found.map(({ key }) => key) : [])}
          indeterminate={selected.length > 0 && !areAllSelected}
        />
        <TopLine {selected} />
        <input
          {...verbatim}
          class="field"
          type="search"
          aria-label="Search agents"
          placeholder="Search"
          bind:value={view.search}
          onkeydown={leaveSearch}
        />
      </div>
    {/if}
    <div
      class="scrolled"
      bind:clientHeight={height}
      onscroll={({ currentTarget }) => (scrollTop = currentTarget.scrollTop)}
    >
      <ul
        aria-label="Agents"
        style:height="{found.length * ROW_PX}px"
        {@attach list.holdUnderPointer}
        {@attach moveWithArrows}
        onfocusin={({ target }) => (lastFocusedKey = focusedKey = (target as Element).closest("li")?.dataset.key)}
      >
        {#each drawn as { item, key, isGone, index } (key)}
          <Row
            agent={item}
            {isGone}
            {index}
            count={found.length}
            isSelected={selectedKeys.has(key)}
            isTabStop={key === tabStop}
            select={(event: MouseEvent) => select(key, event)}
          />
        {/each}
      </ul>
      {#if found.length === 0 && list.entries.length > 0}
        <Empty title="No agent matches">Search looks at names, statuses, folders, places, ids and last words.</Empty>
      {/if}
      <OtherPanes panes={latest.roster.other_panes} />
    </div>
    <PluginOffer />
  </div>
{/if}

<style>
  .home {
    display: flex;
    flex-direction: column;
    height: 100%;
  }

  .bar {
    flex: none;
    gap: 10px;
    height: 44px;
    padding: 0 12px 0 16px;
    border-bottom: 1px solid var(--line);
  }

  [type="search"] {
    flex: 0 0 clamp(90px, 16vw, 200px);
    padding-block: 3px;
  }

  ul {
    position: relative;
  }

  .scrolled {
    flex: 1 1 auto;
    overflow-y: auto;
  }
</style>
