<script lang="ts">
  import type { Question } from "../actions.svelte";

  const { question }: { question: Question } = $props();

  let dialog: HTMLDialogElement;
  $effect(() => dialog.showModal());
</script>

<dialog
  class="card"
  aria-labelledby="question"
  bind:this={dialog}
  onclose={() => question.answer(dialog.returnValue === "yes")}
>
  <h2 id="question">{question.title}</h2>
  <p class="muted">{question.detail}</p>
  <div class="line">
    <button class="button" onclick={() => dialog.close()}>Cancel</button>
    <button class="button danger" onclick={() => dialog.close("yes")}>{question.action}</button>
  </div>
</dialog>

<style>
  dialog {
    width: min(420px, 100vw - 32px);
    margin: 22vh auto auto;
    padding: 20px;
    color: inherit;
    box-shadow: 0 16px 48px #0004;
    overflow-wrap: anywhere;
  }

  dialog::backdrop {
    background: #0006;
  }

  h2 {
    margin-bottom: 6px;
    font-size: 15px;
  }

  div {
    justify-content: end;
    margin-top: 18px;
  }
</style>
