<script lang="ts">
  import { onMount } from "svelte";

  import { board } from "../board.svelte";
  import Empty from "../components/Empty.svelte";
  import { engine } from "../engine";
  import { go, view } from "../view.svelte";
  import { folderName } from "../words";
  import { type Line, Logbook, MOST_LINES } from "./logbook.svelte";
  import LogLines from "./LogLines.svelte";

  const logbook = new Logbook();
  onMount(() => logbook.follow());

  let picked = $state.raw<Line>();
  let following = $state(true);
  let outcome = $state("");

  const lines = $derived(logbook.matching(view.log));
  /** By key. Panes that have gone are known by their cycles. */
  const names = $derived<Record<string, string>>(
    Object.fromEntries([
      ...board.cycles.toReversed().map(({ pane_key, binding }) => [pane_key, folderName(binding.cwd)] as const),
      ...board.panes.filter((pane) => pane.binding).map((pane) => [pane.key, board.name(pane)] as const),
    ]),
  );
  const count = (lines: number) => `${lines.toLocaleString("en")} ${lines === 1 ? "line" : "lines"}`;

  function asText({ at, cycle, level, message, seen, excerpt }: Line): string {
    const details = [seen && `seen: ${seen}`, ...(excerpt?.split("\n").map((row) => `| ${row}`) ?? [])];
    const heading = `${new Date(at).toISOString()} ${cycle ?? "-"} ${level} ${message}`;
    return [heading, ...details.filter(Boolean)].join("\n      ");
  }

  const copy = (lines: Line[]) =>
    board.attempt(async () => {
      await navigator.clipboard.writeText(lines.map(asText).join("\n"));
      outcome = `Copied ${count(lines.length)}.`;
    });
  const save = () => board.attempt(async () => (outcome = `Saved to ${await engine.exportLog(view.log)}`));
</script>

<section aria-label="Log viewer">
  <div class="line wrap bar">
    <input
      class="field grow"
      type="search"
      aria-label="Filter by text"
      placeholder="Filter"
      bind:value={view.log.text}
    />
    <select class="field" aria-label="Filter by pane" bind:value={view.log.pane}>
      <option value={null}>All panes</option>
      {#each Object.entries(names) as [key, name] (key)}
        <option value={key}>{name}</option>
      {/each}
    </select>
    <select class="field" aria-label="Filter by level" bind:value={view.log.level}>
      <option value="info">All levels</option>
      <option value="warn">Warnings and errors</option>
      <option value="error">Errors</option>
    </select>
    <button class="button" title="Copy the lines that match" onclick={() => copy(lines)}>Copy</button>
    <button class="button" title="Save the lines that match to a file" onclick={save}>Export</button>
  </div>

  {#if lines.length > 0}
    <LogLines {lines} {names} bind:picked bind:following />
  {:else if logbook.lines.length > 0}
    <Empty title="No line matches">Widen the filters above.</Empty>
  {:else}
    <Empty title={logbook.loading ? "Reading the log" : "The log is empty"}>
      Every step of every cycle shows here.
    </Empty>
  {/if}

  {#if picked}
    {const line = $derived(picked)}
    <div class="picked" role="group" aria-label="Picked line">
      <div class="line">
        <p class="grow" data-level={line.level}>{line.message}</p>
        {#if line.cycle}
          <button class="link" onclick={() => go({ page: "cycles", cycle: line.cycle })}>Open cycle</button>
        {/if}
        <button class="link" onclick={() => copy([line])}>Copy line</button>
        <button class="link" onclick={() => (picked = undefined)}>Close</button>
      </div>
      {#if line.seen}<p class="muted small">Seen: {line.seen}</p>{/if}
      {#if line.excerpt}<pre class="quote">{line.excerpt}</pre>{/if}
    </div>
  {/if}

  <footer class="line muted small">
    <span class="numeric">
      {count(lines.length)}{logbook.loading ? " so far" : ""}{logbook.lines.length >= MOST_LINES
        ? " of the newest"
        : ""}
    </span>
    <span class="clip grow" role="status" title={outcome}>{outcome}</span>
    {#if following}
      Following
    {:else}
      <button class="link" onclick={() => (following = true)}>Paused · Follow again</button>
    {/if}
  </footer>
</section>

<style>
  section {
    display: flex;
    flex-direction: column;
    height: 100%;
  }

  .bar,
  .picked,
  footer {
    flex: none;
    padding: 10px 16px;
    background: var(--surface);
  }

  .bar {
    border-bottom: 1px solid var(--line);
  }

  input {
    min-width: 160px;
  }

  select {
    max-width: 190px;
  }

  .picked,
  footer {
    border-top: 1px solid var(--line);
  }

  .picked {
    display: grid;
    gap: 4px;
    max-height: 40%;
    overflow-y: auto;
    overflow-wrap: anywhere;
  }

  .picked .line,
  footer {
    align-items: baseline;
    gap: 14px;
  }

  .picked p {
    white-space: pre-wrap;
  }

  .link {
    flex: none;
  }

  footer {
    padding-block: 6px;
  }
</style>
