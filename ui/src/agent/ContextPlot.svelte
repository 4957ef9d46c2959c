<script lang="ts">
  import type { AgentRow } from "../bindings/AgentRow";
  import type { CycleSummary } from "../bindings/CycleSummary";
  import { engine } from "../bindings/engine";
  import { latest } from "../latest.svelte";
  import { resource } from "../resource.svelte";
  import { cycleName, shortTime, tokens } from "../words";

  const { agent, cycles }: { agent: AgentRow; cycles: CycleSummary[] } = $props();

  const MOST_SIZES = 1000;
  /** The plot's own units, in both directions. */
  const SCALE = 100;

  const key = $derived(agent.key);
  const history = resource("fleet", () => engine.context_sizes({ agent: key, most: MOST_SIZES }));
  const sizes = $derived(history.value ?? []);
  const windowSize = $derived(agent.pane?.agent?.context_window);

  const start = $derived(sizes[0]?.at ?? 0);
  const end = $derived(Math.max(latest.now, (sizes.at(-1)?.at ?? 0) + 1000, cycles[0]?.ended_at ?? 0));
  const top = $derived(Math.max(windowSize ?? 1, ...sizes.map((size) => size.tokens)));
  const x = (at: number) => ((SCALE * (at - start)) / (end - start)).toFixed(2);
  const y = (count: number) => (SCALE - (SCALE * count) / top).toFixed(2);

  const steps = $derived(`${sizes.map((size) => `H${x(size.at)}V${y(size.tokens)}`).join("")}H${x(end)}`);
  const marks = $derived(
    cycles.filter(
      ({ mode, state, ended_at }) =>
        (mode === "compact" || mode === "handoff") && state === "done" && (ended_at ?? 0) >= start,
    ),
  );
  const current = $derived(
    `${tokens(sizes.at(-1)?.tokens ?? 0)}${windowSize ? ` of ${tokens(windowSize)}` : ""} tokens`,
  );
</script>

{#if sizes.length > 0}
  <figure aria-label="Context">
    <figcaption class="line">
      <h3 class="caption grow">Context</h3>
      <span class="small">{current}</span>
    </figcaption>
    <div class="plot">
      <svg
        viewBox="0 0 {SCALE} {SCALE}"
        preserveAspectRatio="none"
        role="img"
        aria-label="Its context over time, now {current}"
      >
        <path class="area" d="M0 {SCALE}{steps}V{SCALE}Z" />
        <path class="edge" d="M0 {y(sizes[0]?.tokens ?? 0)}{steps}" />
      </svg>
      {#each marks as cycle (cycle.id)}
        {const label = $derived(`${cycleName(cycle)} at ${shortTime(cycle.ended_at ?? 0)}`)}
        <span
          class={["mark", cycle.mode]}
          style:left="{x(cycle.ended_at ?? 0)}%"
          role="img"
          aria-label={label}
          title={label}
        ></span>
      {/each}
    </div>
    <div class="line muted small">
      <span class="grow">{shortTime(start)}</span>
      {#if marks.some(({ mode }) => mode === "compact")}<span class="key compact">Compaction</span>{/if}
      {#if marks.some(({ mode }) => mode === "handoff")}<span class="key handoff">Hand-off</span>{/if}
      <span class="grow now">now</span>
    </div>
  </figure>
{/if}

<style>
  .plot {
    position: relative;
    margin: 6px 0 2px;
    border-top: 1px dashed var(--edge);
    border-bottom: 1px solid var(--edge);
  }

  svg {
    display: block;
    width: 100%;
    height: 72px;
  }

  .area {
    fill: color-mix(in srgb, var(--accent) 14%, transparent);
  }

  .edge {
    fill: none;
    stroke: var(--accent);
    stroke-width: 1.5;
    vector-effect: non-scaling-stroke;
  }

  .mark {
    position: absolute;
    inset-block: 0;
    width: 5px;
  }

  .compact {
    border-left: 2px dotted var(--active);
  }

  .handoff {
    border-left: 2px solid var(--attention);
  }

  .key {
    padding-left: 4px;
    line-height: 1;
  }

  .now {
    text-align: right;
  }
</style>
