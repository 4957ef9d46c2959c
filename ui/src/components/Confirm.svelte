<script lang="ts">
  import { AlertDialog } from "bits-ui";

  import type { Question } from "../actions.svelte";
  import { focusFirstControl } from "../keys";

  const { question }: { question: Question } = $props();

  let dialog = $state<HTMLElement | null>(null);
</script>

<AlertDialog.Root bind:open={() => true, () => question.answer(false)}>
  <AlertDialog.Portal>
    <AlertDialog.Overlay class="overlay question" />
    <AlertDialog.Content
      class="dialog question"
      bind:ref={dialog}
      onOpenAutoFocus={() => focusFirstControl(dialog)}
      preventScroll={false}
    >
      <AlertDialog.Title class="dialog-title">{question.title}</AlertDialog.Title>
      <AlertDialog.Description class="muted">{question.detail}</AlertDialog.Description>
      <div class="line buttons">
        <AlertDialog.Cancel class="button">Cancel</AlertDialog.Cancel>
        <AlertDialog.Action class="button danger" onclick={() => question.answer(true)}>
          {question.action}
        </AlertDialog.Action>
      </div>
    </AlertDialog.Content>
  </AlertDialog.Portal>
</AlertDialog.Root>
