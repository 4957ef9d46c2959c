<script lang="ts">
  import { actions } from "../actions.svelte";
  import type { AgentRow } from "../bindings/AgentRow";
  import { engine } from "../bindings/engine";
  import Answer from "../components/Answer.svelte";
  import Badge from "../components/Badge.svelte";
  import Menu, { type MenuItem } from "../components/Menu.svelte";
  import { openForm } from "../jobs/form.svelte";
  import { isUnreachable, job, type JobName, quickJob } from "../jobs/jobs";
  import { forget, goToPane, needsForm, runPlainly } from "../jobs/running";
  import { focus } from "../keys";
  import { latest, MOST_CYCLES } from "../latest.svelte";
  import { resource } from "../resource.svelte";
  import { showPage } from "../view.svelte";
  import { age, statusBadge } from "../words";
  import Binding from "./Binding.svelte";
  import ContextPlot from "./ContextPlot.svelte";
  import Lead from "./Lead.svelte";
  import OpenCycles from "./OpenCycles.svelte";
  import PromptBox from "./PromptBox.svelte";
  import Queue from "./Queue.svelte";
  import Screen from "./Screen.svelte";
  import Timeline from "./Timeline.svelte";

  const { key }: { key: string } = $props();

  const MENU: [JobName, string][] = [
    ["refresh", "Refresh with choices…"],
    ["compact", "Compact…"],
    ["handoff", "Hand off…"],
    ["back", "Undo the hand-off…"],
    ["command", "Run a slash command…"],
    ["continue", "Continue…"],
    ["resume", "Resume…"],
    ["pause", "Pause"],
    ["park", "Park"],
  ];

  const cycles = resource("journal", () => engine.cycles({ agent: key, most: MOST_CYCLES }));
  const listedAgent = $derived(latest.agent(key));

  /** The page stays with its agent when that has gone, and keeps what was typed. */
  let lastName: string | undefined;
  const agent: AgentRow = $derived.by(() => {
    lastName = listedAgent?.name ?? lastName;
    const status = { kind: "no_agent", text: "gone", urgency: "idle" } as const;
    const name = lastName ?? cycles.value?.[0]?.name ?? "An earlier agent";
    return listedAgent ?? { key, id: key, name, status, detail: null, binding: null, pane: null };
  });
  const { pane, status } = $derived(agent);
  const quick = $derived(quickJob(agent));
  let showsBinding = $state(false);

  function menuItems(): MenuItem[] {
    const seen = agent;
    const canGoBack = cycles.value?.some(
      ({ handoff }) => handoff?.to === seen.binding?.session_id && !handoff?.goes_back,
    );
    const fitting = MENU.filter(([name]) => job(name).fits(seen) && (name !== "back" || canGoBack));
    const items: MenuItem[] = fitting.map(([name, label]) => ({
      label,
      run: () => (needsForm(name) ? openForm(name, [seen]) : runPlainly(seen, name)),
    }));
    if (seen.pane) {
      const { id, exempt } = seen.pane;
      const call = () => engine.exempt({ pane: id, agent: seen.id, exempt: !exempt });
      const answer = exempt ? "The rules act on it again" : "No rule acts on it now";
      const label = exempt ? "Let the rules act on it" : "Exempt it from the rules";
      items.push({ label, run: () => actions.act(key, () => call().then(() => answer)) });
    }
    if (quick.name === "restore") items.push({ label: "Forget…", run: () => forget(seen) });
    return items;
  }

  $effect(() => {
    const row = `[data-key="${CSS.escape(key)}"] [data-control=open]`;
    focus(".agent h2");
    return () => setTimeout(() => document.activeElement === document.body && focus(row));
  });
</script>

<section class="agent" aria-label="Agent">
  <div class="head">
    <div class="line">
      <button class="button quiet" aria-label="Back to all agents" title="Esc" onclick={() => showPage("agents")}>
        ‹
      </button>
      <h2 class="clip" tabindex="-1">{agent.name}</h2>
      <Badge status={statusBadge(status)} />
      <span class="muted small clip grow">{pane?.since ? age(latest.now - pane.since) : ""}</span>
      {#if listedAgent && !isUnreachable(agent)}
        <button class="button quiet" aria-expanded={showsBinding} onclick={() => (showsBinding = !showsBinding)}>
          Binding
        </button>
        {#if pane}<button class="button quiet" onclick={() => goToPane(key, pane.id)}>Go to pane</button>{/if}
        <Menu label="More" items={menuItems} />
        <button
          class="button primary quick"
          title="With no prompt, once that is safe"
          onclick={() => runPlainly(agent)}
        >
          {quick.verb}
        </button>
      {/if}
    </div>
    <Answer target={key} />
  </div>
  <div class="body">
    <div class="column">
      {#if showsBinding}<Binding {agent} />{/if}
      <Lead {agent} />
      {#if pane && !isUnreachable(agent)}<Screen pane={pane.id} />{/if}
      <PromptBox {agent} />
      <Queue {agent} />
    </div>
    <div class="column">
      <OpenCycles {agent} />
      <ContextPlot {agent} cycles={cycles.value ?? []} />
      <Timeline {agent} {cycles} />
    </div>
  </div>
</section>

<style>
  .agent {
    display: flex;
    flex-direction: column;
    height: 100%;
  }

  .head {
    flex: none;
    padding: 7px 16px 7px 8px;
    border-bottom: 1px solid var(--line);
  }

  .head > :global(.answer:has(p)) {
    padding: 4px 0 0 38px;
  }

  h2 {
    font-size: 16px;
    outline: none;
  }

  .quick {
    min-width: 76px;
  }

  .body {
    display: grid;
    flex: 1;
    grid-template: 100% / 3fr 2fr;
    min-height: 0;
  }

  .column {
    display: flex;
    flex-direction: column;
    gap: 14px;
    padding: 14px 16px;
    overflow-y: auto;
  }

  .column + .column {
    border-left: 1px solid var(--line);
  }

  @media (width < 900px) {
    .body {
      display: block;
      overflow-y: auto;
    }

    .column + .column {
      padding-top: 0;
      border-left: 0;
    }
  }
</style>
