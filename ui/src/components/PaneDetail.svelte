<script lang="ts">
  import type { PaneSummary } from "../bindings/PaneSummary";
  import type { When } from "../bindings/When";
  import type { Board } from "../board.svelte";
  import { paneStatus, sentence } from "../words";
  import Badge from "./Badge.svelte";

  const { board, pane }: { board: Board; pane: PaneSummary } = $props();

  let when = $state<When>("safe");
  const obstacle = $derived(board.obstacle(pane));
  const needsTrust = $derived(!pane.agent && pane.tracked?.trusted === false && !board.openCycle(pane));
  const hasPrompt = $derived(Boolean(board.prompts[pane.key]?.trim()));
  const sendObstacle = $derived.by(() => {
    if (!pane.agent) return "No agent is running";
    return hasPrompt ? undefined : "Write a prompt first";
  });

  async function refresh(event: SubmitEvent) {
    event.preventDefault();
    await board.arm(pane, "refresh", when, needsTrust);
    // Cutting work off is chosen anew each time.
    when = "safe";
  }
</script>

<section class="card" aria-label="Pane">
  <header class="line">
    <h2 class="clip">{board.name(pane)}</h2>
    <Badge status={paneStatus(pane)} />
    <span class="clip grow muted" title={pane.id}>{pane.id} in {pane.place}</span>
    <button class="button" title="Bring it into view in {pane.mux}" onclick={() => board.focus(pane)}>
      Go to pane
    </button>
  </header>

  {#if pane.agent ?? pane.tracked}
    <dl>
      {#if pane.agent}
        <dt>Agent</dt>
        <dd>{sentence(pane.agent.kind)} {pane.agent.version} <span class="muted">· pid {pane.agent.pid}</span></dd>
      {/if}
      {#if pane.binding}
        <dt>Conversation</dt>
        <dd><code>{pane.binding.session_id}</code></dd>
        <dt>Folder</dt>
        <dd><code>{pane.binding.cwd}</code></dd>
      {/if}
      {#if pane.binding?.command}
        <dt>Resumes with</dt>
        <dd><code>{pane.binding.command}</code></dd>
      {/if}
      {#if pane.mux === "cmux" && pane.workspace !== null}
        <dt>cmux's binding</dt>
        <dd>
          {#if !pane.tracked}
            None. A refresh does not need one.
          {:else if pane.tracked.stale}
            Stale: it is to <code>{pane.tracked.session_id ?? pane.tracked.command}</code>. A refresh keeps the live
            conversation.
          {:else if !pane.agent}
            <code>{pane.tracked.command}</code> <span class="muted">· source: {pane.tracked.source ?? "none"}</span>
          {:else}
            This conversation <span class="muted">· source: {pane.tracked.source ?? "none"}</span>
          {/if}
        </dd>
      {/if}
    </dl>
  {/if}

  {#if pane.agent ?? pane.tracked ?? board.openCycle(pane)}
    <form onsubmit={refresh}>
      <textarea
        aria-label="Next prompt"
        rows="2"
        placeholder="Next prompt (optional). With none, the agent comes back idle."
        bind:value={board.prompts[pane.key]}></textarea>
      <div class="line">
        <button class="button primary" disabled={board.arming || (obstacle !== undefined && !needsTrust)}>
          {needsTrust ? "Trust it and refresh" : "Refresh"}
        </button>
        <select class="button" aria-label="When to refresh" bind:value={when}>
          <option value="safe">when it is safe</option>
          <option value="turn-end">at the turn's end, killing tasks</option>
          <option value="now">now, cutting off work</option>
        </select>
        <span class="grow"></span>
        <button
          class="button"
          type="button"
          title={sendObstacle ?? "Type the prompt into the agent, with no restart"}
          disabled={board.arming || sendObstacle !== undefined}
          onclick={() => board.arm(pane, "send")}
        >
          Send only
        </button>
      </div>
    </form>
  {/if}
  {#if pane.refusal && !board.openCycle(pane)}
    <p class="muted">{sentence(pane.refusal)}.</p>
  {/if}
</section>

<style>
  section,
  form {
    display: grid;
    gap: 10px;
  }

  section {
    gap: 12px;
    padding: 14px 16px 16px;
  }

  h2 {
    font-size: 17px;
  }

  header span {
    text-align: right;
  }

  dl {
    display: grid;
    grid-template-columns: max-content 1fr;
    align-items: baseline;
    gap: 3px 16px;
  }

  dt {
    color: var(--muted);
  }

  dd {
    max-height: 6em;
    overflow-y: auto;
    overflow-wrap: anywhere;
  }

  textarea {
    padding: 8px 10px;
    border: 1px solid var(--line);
    border-radius: 8px;
    background: var(--sunken);
    resize: vertical;
  }

  textarea::placeholder {
    color: var(--muted);
  }

  select {
    flex: 0 1 auto;
    padding-right: 26px;
    appearance: none;
    background:
      linear-gradient(45deg, transparent 50%, var(--muted) 50%) right 14px center / 4px 4px no-repeat,
      linear-gradient(135deg, var(--muted) 50%, transparent 50%) right 10px center / 4px 4px no-repeat;
    font-weight: 400;
    text-overflow: ellipsis;
  }
</style>
