<!-- What happened while the person was away, and the latest sweeps. -->
<script lang="ts">
  import { untrack } from "svelte";

  import type { AgentReport } from "../bindings/AgentReport";
  import { engine } from "../bindings/engine";
  import type { ReportEvent } from "../bindings/ReportEvent";
  import Badge from "../components/Badge.svelte";
  import ReadFailure from "../components/ReadFailure.svelte";
  import { latest } from "../latest.svelte";
  import { resource } from "../resource.svelte";
  import { showAgent } from "../view.svelte";
  import { author, counted, cycleName, duration, sentence, shortTime, statusBadge } from "../words";
  import SweepCard from "./SweepCard.svelte";

  const SPANS = { "The last hour": 1, "The last 8 hours": 8, "The last day": 24, "The last week": 168 };
  const SPELLS: Record<string, string | undefined> = {
    needs_you: "Needed you",
    lost: "Lost",
    api_error: "API error",
    usage_limit: "Usage limit",
    suspended: "Suspended",
  };
  const HOUR_MS = 3_600_000;

  let hours = $state(8);
  // A report looks at every pane, so it is read again only when who needs a person has changed.
  const whoNeeds = $derived(latest.agents.flatMap(({ key, detail }) => (detail === null ? [] : key)).join());
  const report = resource("status", () => engine.report({ since: Date.now() - hours * HOUR_MS, agents: [] }), {
    keepWhileLoading: true,
  });
  let lastWhoNeeds: string | undefined;
  $effect(() => {
    if (whoNeeds !== (lastWhoNeeds ?? whoNeeds)) untrack(() => void report.reload());
    lastWhoNeeds = whoNeeds;
  });
  const needing = $derived(report.value?.agents.filter(({ needs }) => needs) ?? []);

  function describeWork({ turns, worked_secs }: AgentReport): string {
    const work = worked_secs > 0 ? `, ${duration(worked_secs * 1000)} at work` : "";
    return `${turns === 0 ? "No new turns" : counted(turns, "turn")}${work}`;
  }

  function describe(event: ReportEvent, until: number): string {
    if (event.type === "cycle") {
      const by = event.armed_by && event.armed_by.kind !== "person" ? ` by ${author(event.armed_by)}` : "";
      return `${cycleName(event)}${by}: ${event.state === "done" ? "done" : `${event.state}: ${event.reason}`}`;
    }
    const what = SPELLS[event.kind];
    if (!what) return "Exited";
    const length = `${duration((event.ended_at ?? until) - event.at)}${event.ended_at ? "" : " so far"}`;
    return `${what} for ${length}${event.alerted_at ? ", with an alert" : ""}${event.detail ? `: ${event.detail}` : ""}`;
  }
</script>

<div class="scrolled">
  <div class="column">
    <div class="line">
      <h2 class="grow">While you were away</h2>
      <button class="button quiet" onclick={report.reload}>Update</button>
      <select class="field" aria-label="How far back" bind:value={hours}>
        {#each Object.entries(SPANS) as [label, span] (span)}<option value={span}>{label}</option>{/each}
      </select>
    </div>
    <ReadFailure failure={report.failure} />
    {#if report.value}
      {const { agents, unwatched, until, problems } = $derived(report.value)}
      <ul class="needs" aria-label="Needs you now">
        {#each needing as { agent_id, name, needs } (agent_id)}
          <li><button class="link" onclick={() => showAgent(agent_id)}>{name}</button> {needs}</li>
        {:else}
          <li>No agent needs you.</li>
        {/each}
      </ul>
      {#if agents.length > 0}
        <ul class="card entries" aria-label="Report">
          {#each agents as agent (agent.agent_id)}
            <li>
              <div class="line">
                <button class="link clip" onclick={() => showAgent(agent.agent_id)}>{agent.name}</button>
                <Badge status={agent.status ? statusBadge(agent.status) : { label: "Gone", tone: "quiet" }} />
                <span class="grow work muted small">{describeWork(agent)}</span>
              </div>
              {#each agent.events as event, index (index)}
                <p class="line event small">
                  <time class="numeric muted">{shortTime(event.at)}</time>
                  <span>{sentence(describe(event, until))}</span>
                </p>
              {/each}
            </li>
          {/each}
        </ul>
      {/if}
      {#each problems as problem, index (index)}
        <p class="muted small">Some agents may be missing: {problem}.</p>
      {/each}
      {#each unwatched as { from, to, host }, index (index)}
        <p class="muted small">
          {host ? `Nothing was watching ${host}` : "Selfcycle was not running"} from {shortTime(from)} to {shortTime(
            to,
          )}, so turns and questions from then are missing.
        </p>
      {/each}
    {/if}
    {#if latest.sweeps.length > 0}<h2>Sweeps</h2>{/if}
    {#each latest.sweeps as sweep, index (sweep.id)}
      <SweepCard {sweep} expanded={index === 0} />
    {/each}
  </div>
</div>

<style>
  .scrolled {
    height: 100%;
    padding: 16px 16px 24px;
    overflow-y: auto;
  }

  .column {
    display: grid;
    gap: 12px;
    max-width: 760px;
    margin: auto;
    overflow-wrap: anywhere;
  }

  h2 {
    font-size: 16px;
  }

  .needs {
    display: grid;
    gap: 4px;
  }

  .work {
    text-align: right;
  }

  .event {
    align-items: baseline;
    gap: 12px;
  }
</style>
