<script lang="ts">
  import type { CycleMode } from "../bindings/CycleMode";
  import type { PaneSummary } from "../bindings/PaneSummary";
  import type { When } from "../bindings/When";
  import { board } from "../board.svelte";
  import { MODIFIER } from "../keys";
  import { view } from "../view.svelte";
  import { sentence } from "../words";

  const { pane }: { pane: PaneSummary } = $props();

  let when = $state<When | "pause">("safe");
  let focus = $state<string>();
  const open = $derived(board.openCycle(pane));
  const obstacle = $derived(board.obstacle(pane));
  const needsTrust = $derived(!pane.agent && !pane.lost && pane.tracked?.trusted === false && !open);
  /** With no agent, trust or haste can overrule some refusals. The engine knows which. */
  const blocked = $derived(
    board.acting || (obstacle !== undefined && !needsTrust && (Boolean(pane.agent ?? open) || when !== "now")),
  );

  const LIVE: { mode: CycleMode; label: string; hint: string }[] = $derived([
    { mode: "send", label: "Send", hint: "Type the prompt into the agent, with no restart" },
    { mode: "compact", label: "Compact", hint: "Compact the conversation, then give it the prompt" },
    pane.agent?.paused
      ? { mode: "resume", label: "Resume", hint: "Go on from the checkpoint, with the prompt as newer instructions" }
      : { mode: "pause", label: "Pause", hint: "Have it stop at a clean point, with a checkpoint" },
  ]);

  function liveObstacle(mode: CycleMode): string | undefined {
    if (!pane.agent) return "No agent is running";
    if (board.openCycle(pane, mode)) return `A ${mode} is under way`;
    return mode === "send" && !view.prompts[pane.key]?.trim() ? "Write a prompt first" : undefined;
  }

  async function refresh(event: Event) {
    event.preventDefault();
    if (blocked) return;
    await board.arm(pane, "refresh", when === "pause" ? { checkpoint: true } : { when, trust_binding: needsTrust });
    // Cutting work off is chosen anew each time.
    when = "safe";
  }

  async function compact(event: Event) {
    event.preventDefault();
    await board.arm(pane, "compact", { focus });
    if (!board.failure) focus = undefined;
  }
</script>

{#if pane.agent ?? pane.tracked ?? pane.lost ?? open}
  <form onsubmit={refresh}>
    <textarea
      class="field"
      aria-label="Next prompt"
      rows="2"
      placeholder="Next prompt (optional). With none, the agent is left idle."
      bind:value={view.prompts[pane.key]}
      onkeydown={(event) => event.key === "Enter" && (event.ctrlKey || event.metaKey) && refresh(event)}></textarea>
    <div class="line wrap">
      <button class="button primary" title={obstacle ? sentence(obstacle) : `${MODIFIER}Enter`} disabled={blocked}>
        {needsTrust ? "Trust it and refresh" : pane.lost === null ? "Refresh" : "Revive"}
      </button>
      <select class="field" aria-label="When to refresh" bind:value={when}>
        <option value="safe">when it is safe</option>
        <option value="pause" disabled={!pane.agent}>after a pause</option>
        <option value="turn-end">at the turn's end</option>
        <option value="now">now</option>
      </select>
      <span class="grow"></span>
      <div class="line">
        {#each LIVE as { mode, label, hint } (mode)}
          <button
            class="button"
            type="button"
            title={liveObstacle(mode) ?? hint}
            aria-expanded={mode === "compact" ? focus !== undefined : undefined}
            disabled={board.acting || liveObstacle(mode) !== undefined}
            onclick={() =>
              mode === "compact" ? (focus = focus === undefined ? "" : undefined) : board.arm(pane, mode)}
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
        class="field"
        aria-label="Focus"
        placeholder="What the summary should keep (optional)"
        bind:value={focus}
        {@attach (input: HTMLElement) => input.focus()}
      />
      <button class="button primary" disabled={board.acting}>Start</button>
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
