<script lang="ts">
  import { actions } from "../actions.svelte";
  import { engine } from "../bindings/engine";
  import type { SweepRequest } from "../bindings/SweepRequest";
  import { latest } from "../latest.svelte";
  import { view } from "../view.svelte";
  import { listed, sentence } from "../words";
  import Lockout from "./Lockout.svelte";

  const lockout = $derived(latest.fleet?.lockout);
  const problems = $derived(latest.fleet?.problems.filter((problem) => problem !== lockout?.problem) ?? []);
  const lostWithoutPane = $derived(latest.fleet?.lost.filter(({ pane }) => pane === null).length ?? 0);
  const parkedWithoutPane = $derived(latest.fleet?.parked.filter(({ pane }) => pane === null) ?? []);

  function wakeParked() {
    const request: SweepRequest = {
      kind: "restore",
      pick: { agents: parkedWithoutPane.map(({ agent_id }) => agent_id) },
      prompt: null,
      outdated: false,
      accepted_losses: [],
      except: [],
      when: "safe",
      checkpoint: false,
    };
    return actions.act({ key: "wake", name: "Wake" }, () => engine.start_sweep({ request }));
  }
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
{#each problems as problem (problem)}
  <p class="banner attention" role="alert"><strong>Some panes are out of reach.</strong> {sentence(problem)}.</p>
{/each}
{#if view.page === "panes" && lostWithoutPane > 0}
  <div class="banner attention line" role="status">
    <p class="grow">
      {lostWithoutPane === 1 ? "One agent is" : `${lostWithoutPane.toString()} agents are`} lost, with no pane to go back
      to.
    </p>
    <button class="button" onclick={() => Object.assign(view, { page: "fleet", job: "restore" })}>Restore…</button>
  </div>
{/if}
{#if view.page === "panes" && parkedWithoutPane.length > 0}
  <div class="banner attention line" role="status">
    <p class="grow">Parked, with no pane: {listed(parkedWithoutPane.map(({ name }) => name))}.</p>
    <button class="button" onclick={wakeParked}>Wake in new panes</button>
  </div>
{/if}
{#each actions.failures.values() as { key, name, refusal, message } (key)}
  <div class="banner bad line" role="alert">
    <p class="grow">
      {#if name}<strong>{name}:</strong>{/if}
      {refusal ? `Nothing was touched: ${message}` : sentence(message)}
    </p>
    <button class="button" onclick={() => actions.failures.delete(key)}>Dismiss</button>
  </div>
{/each}

<style>
  .banner {
    flex: none;
    max-height: 30vh;
    padding: 8px 16px;
    overflow-y: auto;
    border-bottom: 1px solid color-mix(in srgb, var(--tone) 35%, var(--surface));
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

  pre,
  .grow {
    white-space: pre-wrap;
  }
</style>
