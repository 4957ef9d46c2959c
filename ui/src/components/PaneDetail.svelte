<script lang="ts">
  import type { PaneSummary } from "../bindings/PaneSummary";
  import type { When } from "../bindings/When";
  import type { Board } from "../board.svelte";
  import { paneStatus, sentence } from "../words";
  import Badge from "./Badge.svelte";

  const { board, pane }: { board: Board; pane: PaneSummary } = $props();

  let when = $state<When>("safe");
  const obstacle = $derived(board.obstacle(pane));
  const hasPrompt = $derived(Boolean(board.prompts[pane.key]?.trim()));

  async function refresh(event: SubmitEvent) {
    event.preventDefault();
    await board.arm(pane, "refresh", when);
    // Cutting work off is chosen anew each time.
    when = "safe";
  }
</script>

<section class="card" aria-label="Pane">
  <header class="line">
    <h2 class="clip">{board.name(pane)}</h2>
    <Badge status={paneStatus(pane)} />
    <span class="clip grow muted">{pane.id} in {pane.place}</span>
  </header>

  {#if pane.agent}
    <dl>
      <dt>Agent</dt>
      <dd>{sentence(pane.agent.kind)} {pane.agent.version} <span class="muted">· pid {pane.agent.pid}</span></dd>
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
    </dl>
  {/if}

  {#if pane.agent ?? board.openCycle(pane)}
    <form onsubmit={refresh}>
      <textarea
        aria-label="Next prompt"
        rows="2"
        placeholder="Next prompt (optional). With none, the agent comes back idle."
        bind:value={board.prompts[pane.key]}></textarea>
      <div class="line">
        <button class="button primary" disabled={board.arming || obstacle !== undefined}>Refresh</button>
        <select class="button" aria-label="When to refresh" bind:value={when}>
          <option value="safe">when it is safe</option>
          <option value="turn-end">at the turn's end, killing tasks</option>
          <option value="now">now, cutting off work</option>
        </select>
        <span class="grow"></span>
        <button
          class="button"
          type="button"
          title={hasPrompt ? "Type the prompt into the agent, with no restart" : "Write a prompt first"}
          disabled={board.arming || !hasPrompt}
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
