<script lang="ts">
  import { actions } from "../actions.svelte";
  import { app } from "../bindings/app";
  import { engine } from "../bindings/engine";
  import type { LogEvent } from "../bindings/LogEvent";
  import Answer from "../components/Answer.svelte";
  import Empty from "../components/Empty.svelte";
  import { LOCAL, splitId } from "../hosts";
  import { latest } from "../latest.svelte";
  import { resource } from "../resource.svelte";
  import { showAgent, view } from "../view.svelte";
  import { sentence } from "../words";
  import { verbatim } from "../verbatim";
  import LogLines from "./LogLines.svelte";
  import { PagedLog, WHOLE_LOG } from "./paged-log.svelte";

  const LOG = "log";
  /** Copied text passes through the window's memory. Export has no limit. */
  const MOST_COPIED = 10_000;

  // As text, so that a new list of the same hosts does not start the log afresh.
  const hostNames = $derived(latest.roster?.hosts.map(({ name }) => name).join() ?? "");
  const hosts = $derived(hostNames.split(",").filter(Boolean));

  const machine = $derived(
    view.log.agent ? splitId(view.log.agent).host : (hosts.find((name) => name === view.log.host) ?? LOCAL),
  );
  const filter = $derived({ ...WHOLE_LOG, ...view.log, host: machine });
  const wanted = $derived(new PagedLog(filter));
  // The previous filter's lines stay until the new ones have come, so that typing does not make the list flicker.
  const log = resource("journal", () => wanted.readNewer(), { keepWhileLoading: true });
  const lines = $derived(log.value?.lines ?? []);
  const failure = $derived(log.failure ?? log.value?.failure);
  const isFiltered = $derived(filter.agent !== null || filter.level !== "info" || filter.text !== "");

  let picked = $state.raw<LogEvent>();
  let following = $state(true);

  $effect(() => {
    if (!following) log.value?.readAhead();
  });

  /** By agent id. An agent that has gone is still named by its cycles. */
  const names = $derived.by(() => {
    const names: Record<string, string> = {};
    for (const { agent_id, name } of [
      ...latest.agents.map(({ id, name }) => ({ agent_id: id, name })),
      ...latest.cycles,
    ]) {
      if (agent_id && name && splitId(agent_id).host === machine) names[agent_id] ??= name;
    }
    return names;
  });
  const count = (lines: number) => `${lines.toLocaleString("en")} ${lines === 1 ? "line" : "lines"}`;

  function copyMatching() {
    const isAllKnown = !log.loading && !log.value?.hasOlder && lines.length <= MOST_COPIED;
    const copied = isAllKnown ? count(lines.length) : `up to ${count(MOST_COPIED)}, the newest that match`;
    return actions.attempt(LOG, async () => {
      const text = engine.log_text({ filter, most: MOST_COPIED });
      // WebKit allows a write to the clipboard only during the click, so the write starts before the text has come.
      await Promise.all([text, navigator.clipboard.write([new ClipboardItem({ "text/plain": text })])]);
      return `Copied ${copied}`;
    });
  }

  function copyText({ message, seen, excerpt }: LogEvent) {
    return actions.attempt(LOG, async () => {
      await navigator.clipboard.writeText([message, seen, excerpt].filter(Boolean).join("\n"));
      return "Copied the line's text";
    });
  }

  const save = () =>
    actions.attempt(LOG, async () => {
      if (lines.length === 0) throw new Error("No line matches, so there is nothing to export");
      return `Saved to ${await app.export_log({ filter })}`;
    });
</script>

<section aria-label="Log viewer" aria-busy={log.loading}>
  <!-- A new filter starts at its newest lines. -->
  <div class="line wrap bar" oninput={() => (following = true)}>
    <input
      class="field grow"
      {...verbatim}
      type="search"
      aria-label="Filter by text"
      placeholder="Filter"
      bind:value={view.log.text}
    />
    {#if hosts.length > 0}
      <select
        class="field"
        aria-label="Machine"
        bind:value={() => machine, (host) => Object.assign(view.log, { host, agent: null })}
      >
        <option value={LOCAL}>This machine</option>
        {#each hosts as name (name)}<option value={name}>{name}</option>{/each}
      </select>
    {/if}
    <select class="field" aria-label="Filter by agent" bind:value={view.log.agent}>
      <option value={null}>All agents</option>
      {#each Object.entries(names) as [id, name] (id)}
        <option value={id}>{name}</option>
      {/each}
      {#if filter.agent !== null && !(filter.agent in names)}
        <option value={filter.agent}>An earlier agent</option>
      {/if}
    </select>
    <select class="field" aria-label="Filter by level" bind:value={view.log.level}>
      <option value="info">All levels</option>
      <option value="warn">Warnings and errors</option>
      <option value="error">Errors</option>
    </select>
    <button class="button" title="Copy the lines that match" onclick={copyMatching}>Copy</button>
    <button class="button" title="Save the lines that match to a file" onclick={save}>Export</button>
  </div>

  {#if failure}
    <p class="bar" role="alert" data-level="error">{sentence(failure.message)}.</p>
  {/if}
  {#if lines.length > 0}
    <LogLines {lines} {names} bind:picked bind:following readOlder={() => log.value?.readOlder()} />
  {:else if log.value && isFiltered}
    <Empty title="No line matches">Widen the filters above.</Empty>
  {:else if !failure}
    <Empty title={log.value ? "The log is empty" : "Reading the log"}>Every step of every cycle shows here.</Empty>
  {/if}

  {#if picked}
    {const line = $derived(picked)}
    <div class="picked" role="group" aria-label="Picked line">
      <div class="line">
        <p class="grow" data-level={line.level}>{line.message}</p>
        {#if line.agent_id}
          {const agent = $derived(line.agent_id)}
          <button class="link" onclick={() => showAgent(agent, line.cycle)}>Open the agent</button>
        {/if}
        <button class="link" onclick={() => copyText(line)}>Copy text</button>
        <button class="link" onclick={() => (picked = undefined)}>Close</button>
      </div>
      {#if line.seen}<p class="muted small">Seen: {line.seen}</p>{/if}
      {#if line.excerpt}<pre class="quote">{line.excerpt}</pre>{/if}
    </div>
  {/if}

  <div class="line muted small footer">
    <span class="numeric">
      {log.value?.hasOlder ? "The newest " : ""}{count(lines.length)}
    </span>
    <div class="grow"><Answer target={LOG} /></div>
    {#if following}
      Following
    {:else}
      <button class="link" onclick={() => (following = true)}>Paused · Follow again</button>
    {/if}
  </div>
</section>

<style>
  section {
    display: flex;
    flex-direction: column;
    height: 100%;
  }

  .bar,
  .picked,
  .footer {
    flex: none;
    padding: 10px 16px;
    background: var(--surface);
  }

  .bar {
    border-bottom: 1px solid var(--line);
  }

  input {
    min-width: 100px;
  }

  select {
    max-width: min(190px, 24vw);
  }

  .picked,
  .footer {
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
  .footer {
    align-items: baseline;
    gap: 14px;
  }

  .picked p {
    white-space: pre-wrap;
  }

  .link {
    flex: none;
  }

  .footer {
    padding-block: 6px;
  }
</style>
