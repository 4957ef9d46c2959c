<!-- What a sweep would do to each agent, with a checkbox to leave each agent out. -->
<script lang="ts">
  import { actions } from "../actions.svelte";
  import type { Choice } from "../bindings/Choice";
  import { engine } from "../bindings/engine";
  import type { SweepRequest } from "../bindings/SweepRequest";
  import ReadFailure from "../components/ReadFailure.svelte";
  import { beforeLosing } from "../questions";
  import { resource } from "../resource.svelte";
  import { SWEEP_PROMPT, view } from "../view.svelte";
  import { listed, sentence } from "../words";
  import { verbatim } from "../verbatim";
  import { type Job, JOBS } from "./jobs";

  /** While a sweep of this kind runs, only agents that it does not have are offered. */
  const { job, isSweeping }: { job: Job; isSweeping: boolean } = $props();

  const NEW_SWEEP = { key: "new sweep" };
  const DEFAULTS: Omit<SweepRequest, "kind" | "outdated" | "pick"> = {
    prompt: null,
    accepted_losses: [],
    except: [],
    when: "safe",
    checkpoint: false,
  };

  const { kind, about, none } = $derived(JOBS[job]);
  const outdated = $derived(job === "outdated");
  const takesPrompt = $derived(kind !== "pause" && kind !== "restore");

  const choices = resource("fleet", () =>
    engine.preview_sweep({ request: { ...DEFAULTS, kind, outdated, pick: "all" } }),
  );
  const shown = $derived(choices.value?.filter(({ verdict }) => verdict !== "skipped") ?? []);

  /** The boxes that the person has changed, by `keyOf`. An agent that would lose something starts unticked. */
  const ticks = $state<Record<string, boolean>>({});
  const keyOf = (choice: Choice) => choice.agent_id ?? choice.id;
  const canPick = (choice: Choice) =>
    (choice.verdict === "goes" || choice.losses.length > 0) && choice.agent_id !== null;
  const isPicked = (choice: Choice) => canPick(choice) && (ticks[keyOf(choice)] ?? choice.verdict === "goes");
  const picked = $derived(shown.filter(isPicked).map(keyOf));

  function start(event: SubmitEvent) {
    event.preventDefault();
    const prompt = takesPrompt ? (view.prompts[SWEEP_PROMPT] ?? null) : null;
    const losing = shown.filter((choice) => isPicked(choice) && choice.losses.length > 0);
    const losses = losing.flatMap((choice) => choice.losses);
    const request = {
      ...DEFAULTS,
      kind,
      outdated,
      prompt,
      pick: { agents: picked },
      accepted_losses: losses.map(({ name }) => name),
    };
    const question = losses.length > 0 ? beforeLosing(listed(losing.map(({ name }) => name)), losses) : undefined;
    return actions.act(
      NEW_SWEEP,
      async () => {
        await engine.start_sweep({ request });
        if (view.prompts[SWEEP_PROMPT] === prompt) view.prompts[SWEEP_PROMPT] = "";
      },
      question,
    );
  }

  /** For a restore, a choice's id is that of its conversation. */
  function forget(choice: Choice) {
    return actions.act({ key: keyOf(choice), name: choice.name }, () => engine.forget_lost({ sessions: [choice.id] }));
  }
</script>

{#if !isSweeping || shown.length > 0}
  <form class="card" onsubmit={start}>
    <ReadFailure failure={choices.failure} />
    {#if choices.value && shown.length === 0}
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
                disabled={!canPick(choice)}
                bind:checked={() => isPicked(choice), (checked) => (ticks[keyOf(choice)] = checked)}
              />
              <span class="grow">
                <strong>{choice.name}</strong>
                <span class="why small" data-level={choice.verdict === "refused" ? "error" : undefined}>
                  {sentence(choice.why)}
                </span>
              </span>
            </label>
            {#if kind === "restore"}
              <button class="link" type="button" onclick={() => forget(choice)}> Forget </button>
            {/if}
          </li>
        {/each}
      </ul>
    {/if}
    {#if takesPrompt && (shown.length > 0 || view.prompts[SWEEP_PROMPT])}
      <textarea
        {...verbatim}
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
        disabled={actions.isActing(NEW_SWEEP) || picked.length === 0}
      >
        {sentence(kind)}
        {picked.length}
        {picked.length === 1 ? "agent" : "agents"}
      </button>
    {/if}
  </form>
{/if}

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
