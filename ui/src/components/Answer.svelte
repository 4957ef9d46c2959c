<!-- How the last action on a target went. It stands next to where the action was asked for. -->
<script lang="ts">
  import { actions } from "../actions.svelte";
  import { sentence } from "../words";

  const { target }: { target: string } = $props();

  const answer = $derived(actions.answers.get(target));
</script>

<div class="answer line" role="status">
  {#if answer}
    <p class="grow" data-level={answer.isFailure ? "error" : undefined}>{sentence(answer.text)}.</p>
    {#if answer.isFailure}
      <button class="link" type="button" onclick={() => actions.answers.delete(target)}>Dismiss</button>
    {/if}
  {/if}
</div>

<style>
  .answer {
    align-items: baseline;
    color: var(--muted);
    white-space: pre-wrap;
    overflow-wrap: anywhere;
  }
</style>
