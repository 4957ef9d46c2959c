<script lang="ts">
  import type { PaneSummary } from "../bindings/PaneSummary";
  import type { When } from "../bindings/When";
  import { board } from "../board.svelte";
  import { MODIFIER } from "../keys";
  import { view } from "../view.svelte";
  import { sentence } from "../words";

  const { pane }: { pane: PaneSummary } = $props();

  let when = $state<When>("safe");
  const open = $derived(board.openCycle(pane));
  const obstacle = $derived(board.obstacle(pane));
  const needsTrust = $derived(!pane.agent && pane.tracked?.trusted === false && !open);
  /** With no agent, trust or haste can overrule some refusals. The engine knows which. */
  const blocked = $derived(
    board.acting || (obstacle !== undefined && !needsTrust && (Boolean(pane.agent ?? open) || when !== "now")),
  );
  const sendObstacle = $derived.by(() => {
    if (!pane.agent) return "No agent is running";
    if (board.openCycle(pane, "send")) return "A send is under way";
    return view.prompts[pane.key]?.trim() ? undefined : "Write a prompt first";
  });

  async function refresh(event: Event) {
    event.preventDefault();
    if (blocked) return;
    await board.arm(pane, "refresh", when, needsTrust);
    // Cutting work off is chosen anew each time.
    when = "safe";
  }
</script>

{#if pane.agent ?? pane.tracked ?? open}
  <form onsubmit={refresh}>
    <textarea
      class="field"
      aria-label="Next prompt"
      rows="2"
      placeholder="Next prompt (optional). With none, the agent comes back idle."
      bind:value={view.prompts[pane.key]}
      onkeydown={(event) => event.key === "Enter" && (event.ctrlKey || event.metaKey) && refresh(event)}></textarea>
    <div class="line wrap">
      <button class="button primary" title={obstacle ? sentence(obstacle) : `${MODIFIER}Enter`} disabled={blocked}>
        {needsTrust ? "Trust it and refresh" : "Refresh"}
      </button>
      <select class="field" aria-label="When to refresh" bind:value={when}>
        <option value="safe">when it is safe</option>
        <option value="turn-end">at the turn's end</option>
        <option value="now">now</option>
      </select>
      <span class="grow"></span>
      <button
        class="button"
        type="button"
        title={sendObstacle ?? "Type the prompt into the agent, with no restart"}
        disabled={board.acting || sendObstacle !== undefined}
        onclick={() => board.arm(pane, "send")}
      >
        Send only
      </button>
    </div>
  </form>
{/if}
{#if obstacle}
  <p class="muted">{sentence(obstacle)}.</p>
{/if}

<style>
  form {
    display: grid;
    gap: 10px;
  }

  p {
    overflow-wrap: anywhere;
  }
</style>
