<!-- Problems of the app itself. They stand below the page, so that a new problem moves nothing above it. -->
<script lang="ts">
  import { latest } from "../latest.svelte";
  import { sentence, shortTime } from "../words";
  import Lockout from "./Lockout.svelte";

  const lockout = $derived(latest.roster?.lockout);
  const problems = $derived(latest.roster?.problems.filter((problem) => problem !== lockout?.problem) ?? []);
  const unreachable = $derived(latest.roster?.hosts.filter(({ problem }) => problem !== null) ?? []);
</script>

{#if latest.failure}
  <p class="banner bad" role="alert">{sentence(latest.failure.message)}</p>
{/if}
{#if latest.status?.config_problem}
  <div class="banner bad" role="alert">
    <strong>The config file has a mistake, so the app keeps the settings that it had.</strong>
    <pre>{latest.status.config_problem.replace(/^bad config: /, "")}</pre>
  </div>
{/if}
{#if latest.status?.relaunch_problem}
  <p class="banner bad" role="alert">
    <strong>The app could not relaunch, and keeps the settings that it had.</strong>
    {sentence(latest.status.relaunch_problem)}. Mend that, then choose Relaunch.
  </p>
{/if}
{#if latest.status?.relaunch_waits_for}
  <p class="banner active" role="status">
    The app will relaunch. It is waiting for {latest.status.relaunch_waits_for}.
  </p>
{/if}
{#if lockout}<Lockout {lockout} />{/if}
{#if unreachable.length > 0}
  <section class="banner attention" aria-label="Unreachable hosts" role="status">
    {#each unreachable as { name, problem, seen_at } (name)}
      <p>
        <strong>{name}</strong>{problem?.startsWith(`${name} `) ? problem.slice(name.length) : `: ${problem ?? ""}`}.
        {#if seen_at}<span class="muted">Last seen {shortTime(seen_at)}.</span>{/if}
      </p>
    {/each}
  </section>
{/if}
{#each problems as problem, index (index)}
  <p class="banner attention" role="alert"><strong>Some panes are out of reach.</strong> {sentence(problem)}.</p>
{/each}

<style>
  .banner {
    flex: none;
    max-height: 30vh;
    padding: 8px 16px;
    overflow-y: auto;
    border-top: 1px solid color-mix(in srgb, var(--tone) 35%, var(--surface));
    background: color-mix(in srgb, var(--tone) 9%, var(--surface));
    overflow-wrap: anywhere;
  }

  .bad {
    --tone: var(--bad);
  }

  .attention {
    --tone: var(--attention);
  }

  .active {
    --tone: var(--active);
  }

  pre {
    white-space: pre-wrap;
  }
</style>
