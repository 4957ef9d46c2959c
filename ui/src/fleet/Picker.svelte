<!-- What a sweep would do to each agent, and the choice of whom to leave out. -->
<script lang="ts">
  import { onMount } from "svelte";

  import type { Choice } from "../bindings/Choice";
  import { board } from "../board.svelte";
  import { engine, follow } from "../engine";
  import { type Job, SWEEP_PROMPT, view } from "../view.svelte";
  import { sentence } from "../words";
  import { JOBS } from "./jobs";

  const { job }: { job: Job } = $props();

  const { kind, about, none } = $derived(JOBS[job]);
  const request = $derived({ kind, outdated: job === "outdated", prompt: null, panes: null });
  const takesPrompt = $derived(kind !== "pause" && kind !== "restore");

  let choices = $state.raw<Choice[]>();
  let problem = $state<string>();
  const leftOut = $state<Record<string, boolean>>({});
  const shown = $derived(choices?.filter(({ verdict }) => verdict !== "skipped") ?? []);
  const isPicked = ({ id, verdict }: Choice) => verdict === "goes" && !leftOut[id];
  const picked = $derived(shown.filter(isPicked).map(({ id }) => id));

  const read = async () => (choices = await engine.choose(request));
  onMount(() => follow("fleet", read, (failure) => (problem = failure?.message)));

  function start(event: SubmitEvent) {
    event.preventDefault();
    return board.act(async () => {
      await engine.sweep({
        ...request,
        panes: picked,
        prompt: takesPrompt ? (view.prompts[SWEEP_PROMPT] ?? null) : null,
      });
      if (takesPrompt) view.prompts[SWEEP_PROMPT] = "";
    });
  }
</script>

<form class="card" onsubmit={start}>
  {#if problem}
    <p>{sentence(problem)}.</p>
  {:else if choices && shown.length === 0}
    <p><strong>{none}</strong></p>
  {/if}
  <p class="muted">{about}</p>
  {#if shown.length > 0}
    <ul aria-label="Agents">
      {#each shown as choice (choice.id)}
        <li class="line">
          <label class="line grow">
            <input
              type="checkbox"
              disabled={choice.verdict === "refused"}
              bind:checked={() => isPicked(choice), (checked) => (leftOut[choice.id] = !checked)}
            />
            <span class="grow">
              <strong>{choice.name}</strong>
              <span class="why small" data-level={choice.verdict === "refused" ? "error" : undefined}>
                {sentence(choice.why)}
              </span>
            </span>
          </label>
          {#if kind === "restore"}
            <button class="link" type="button" onclick={() => board.act(() => engine.forgetLost([choice.id]))}>
              Forget
            </button>
          {/if}
        </li>
      {/each}
    </ul>
  {/if}
  {#if takesPrompt && (shown.length > 0 || view.prompts[SWEEP_PROMPT])}
    <textarea
      class="field"
      rows="2"
      aria-label="Prompt for each"
      placeholder="A prompt for each (optional)"
      bind:value={view.prompts[SWEEP_PROMPT]}></textarea>
  {/if}
  {#if shown.length > 0}
    <button
      class="button primary"
      title={picked.length === 0 ? "Pick an agent first" : undefined}
      disabled={board.acting || picked.length === 0}
    >
      {sentence(kind)}
      {picked.length}
      {picked.length === 1 ? "agent" : "agents"}
    </button>
  {/if}
</form>

<style>
  form {
    display: grid;
    gap: 8px;
    padding: 14px 16px 16px;
    overflow-wrap: anywhere;
  }

  li {
    padding: 5px 0;
  }

  label {
    gap: 12px;
  }

  input {
    flex: none;
    width: 15px;
    height: 15px;
    accent-color: var(--accent);
  }

  .why {
    display: block;
  }

  .why:not([data-level]) {
    color: var(--muted);
  }

  .button {
    justify-self: start;
  }

  .link {
    flex: none;
  }
</style>
