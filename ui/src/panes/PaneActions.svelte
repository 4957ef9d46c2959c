<script lang="ts">
  import { actions, paneTarget } from "../actions.svelte";
  import type { CycleMode } from "../bindings/CycleMode";
  import type { PaneSummary } from "../bindings/PaneSummary";
  import type { When } from "../bindings/When";
  import { MODIFIER } from "../keys";
  import { latest } from "../latest.svelte";
  import { view } from "../view.svelte";
  import { sentence } from "../words";
  import { verbatim } from "../verbatim";
  import { agentKey, hasAgentOrBinding, refreshVerb } from "./pane";

  const { pane }: { pane: PaneSummary } = $props();

  let when = $state<When | "pause">("safe");
  /** What a compaction should keep. Undefined while that field is hidden. */
  let focus = $state<string>();

  const key = $derived(agentKey(pane));
  const isActing = $derived(actions.isActing(paneTarget(pane)));
  const isRefreshing = $derived(latest.isUnderWay(pane, "refresh"));
  const obstacle = $derived(latest.whyNoRefresh(pane));
  /** The list gives only a pane's first refusal. If "now" overrules that one, the click may meet this one next. */
  const needsTrust = $derived(
    !isRefreshing && [pane.refusal_kind, actions.failures.get(key)?.refusal].includes("untrusted_binding"),
  );
  const isOverruled = $derived(
    pane.refusal_kind === "untrusted_binding" ||
      pane.refusal_kind === "would_lose" ||
      (pane.refusal_kind === "pane_in_use" && when === "now"),
  );
  const blocked = $derived(isActing || isRefreshing || (pane.refusal_kind !== null && !isOverruled));

  /** The cycles that type into a running agent, with no restart. */
  const typedCycles: { mode: CycleMode; label: string; hint: string }[] = $derived([
    { mode: "send", label: "Send", hint: "Type the prompt into the agent, with no restart" },
    { mode: "compact", label: "Compact", hint: "Compact the conversation, then give it the prompt" },
    pane.agent?.paused
      ? { mode: "resume", label: "Resume", hint: "Undo the pause, with the prompt as newer instructions" }
      : { mode: "pause", label: "Pause", hint: "Have it stop at a clean point, and take only your own prompts" },
  ]);

  function whyDisabled(mode: CycleMode): string | undefined {
    if (!pane.agent) return "No agent is running";
    if (latest.isUnderWay(pane, mode)) return `A ${mode} is under way`;
    return mode === "send" && !view.prompts[key]?.trim() ? "Write a prompt first" : undefined;
  }

  async function refresh(event: Event) {
    event.preventDefault();
    if (blocked) return;
    await actions.arm(pane, "refresh", when === "pause" ? { checkpoint: true } : { when, trust_binding: needsTrust });
    // A choice that cuts work off must not carry over to the next refresh.
    when = "safe";
  }

  async function compact(event: Event) {
    event.preventDefault();
    if (await actions.arm(pane, "compact", { focus })) focus = undefined;
  }
</script>

{#if hasAgentOrBinding(pane)}
  <form onsubmit={refresh}>
    <textarea
      {...verbatim}
      class="field"
      aria-label="Next prompt"
      rows="2"
      placeholder="Next prompt (optional). With none, the agent is left idle."
      bind:value={view.prompts[key]}
      onkeydown={(event) => event.key === "Enter" && (event.ctrlKey || event.metaKey) && refresh(event)}></textarea>
    <div class="line wrap">
      <button class="button primary" title={obstacle ? sentence(obstacle) : `${MODIFIER}Enter`} disabled={blocked}>
        {needsTrust ? "Trust it and refresh" : refreshVerb(pane)}
      </button>
      <select class="field" aria-label="When to refresh" bind:value={when}>
        <option value="safe">when it is safe</option>
        <option value="pause" disabled={!pane.agent}>after a pause</option>
        <option value="turn-end">at the turn's end</option>
        <option value="now">now</option>
      </select>
      <span class="grow"></span>
      <div class="line">
        {#each typedCycles as { mode, label, hint } (mode)}
          <button
            class="button"
            type="button"
            title={whyDisabled(mode) ?? hint}
            aria-expanded={mode === "compact" ? focus !== undefined : undefined}
            disabled={isActing || whyDisabled(mode) !== undefined}
            onclick={() =>
              mode === "compact" ? (focus = focus === undefined ? "" : undefined) : actions.arm(pane, mode)}
          >
            {label}{mode === "compact" ? "…" : ""}
          </button>
        {/each}
      </div>
    </div>
  </form>
  {#if focus !== undefined}
    <form class="focus" onsubmit={compact}>
      <input
        {...verbatim}
        class="field"
        aria-label="Focus"
        placeholder="What the summary should keep (optional)"
        bind:value={focus}
        {@attach (input: HTMLElement) => input.focus()}
      />
      <button class="button primary" disabled={isActing}>Start</button>
    </form>
  {/if}
{/if}
{#if obstacle}
  <p class="muted">{sentence(obstacle)}.</p>
{/if}

<style>
  form {
    display: grid;
    gap: 10px;
  }

  .focus {
    grid-template-columns: 1fr auto;
  }

  p {
    overflow-wrap: anywhere;
  }
</style>
