<!-- A job's prompt and choices, with a dry run of it. -->
<script lang="ts">
  import { Dialog } from "bits-ui";

  import { actions } from "../actions.svelte";
  import Answer from "../components/Answer.svelte";
  import { focusFirstControl } from "../keys";
  import { verbatim } from "../verbatim";
  import { showPage, view } from "../view.svelte";
  import { counted } from "../words";
  import DryRun from "./DryRun.svelte";
  import { job } from "./jobs";
  import { boxOf, type Order } from "./order";
  import RestartChoices from "./RestartChoices.svelte";
  import { carryOut, SEVERAL } from "./running";

  let { order = $bindable(), close }: { order: Order; close: () => void } = $props();

  const FORM = "form";

  let dialog = $state<HTMLElement | null>(null);

  const { verb, about, prompt: promptLabel } = $derived(job(order.job));
  const only = $derived(order.agents.length === 1 ? order.agents[0] : undefined);
  const title = $derived(`${verb} ${only?.name ?? counted(order.agents.length, "agent")}`);
  /** A submitted job cannot be taken back, so the form stays until it has its answer. */
  const isWorking = $derived(actions.isActing(FORM));
  const box = $derived(boxOf(order));
  const focusBox = $derived(`focus ${box}`);

  $effect(() => () => actions.answers.delete(FORM));

  function submit(event: Event) {
    event.preventDefault();
    const texts = { prompt: view.prompts[box] ?? "", focus: view.prompts[focusBox] ?? "" };
    const target = only?.key ?? SEVERAL;
    return actions.act(FORM, async () => {
      const answer = await carryOut($state.snapshot(order), texts);
      if (answer === undefined) return null;
      actions.tell(target, answer);
      if (target === SEVERAL) view.selected = [];
      // From the palette, the place of the answer may be out of sight.
      if (view.page !== "agents" || (view.agent !== null && view.agent !== target)) showPage("agents");
      close();
      return null;
    });
  }

  function submitOnShortcut(event: KeyboardEvent) {
    if (event.key !== "Enter" || !(event.ctrlKey || event.metaKey)) return;
    // The focus may be on Cancel, which would take this Enter for its own.
    event.stopPropagation();
    void submit(event);
  }
</script>

<Dialog.Root bind:open={() => true, () => isWorking || close()}>
  <Dialog.Portal>
    <Dialog.Overlay class="overlay" />
    <Dialog.Content
      class="dialog"
      bind:ref={dialog}
      onOpenAutoFocus={() => focusFirstControl(dialog)}
      preventScroll={false}
      onkeydowncapture={submitOnShortcut}
    >
      <form onsubmit={submit}>
        <Dialog.Title class="dialog-title">{title}</Dialog.Title>
        <Dialog.Description class="muted">{about}</Dialog.Description>
        {#if order.job === "compact"}
          <label>
            What the summary should keep (optional)
            <input {...verbatim} class="field" name="focus" bind:value={view.prompts[focusBox]} />
          </label>
        {/if}
        {#if promptLabel}
          <label>
            {promptLabel}
            <textarea {...verbatim} class="field" name="prompt" rows="3" bind:value={view.prompts[box]}></textarea>
          </label>
        {/if}
        {#if order.job === "refresh"}<RestartChoices bind:order />{/if}
        <DryRun {order} />
        <Answer target={FORM} />
        <div class="line buttons">
          <span class="grow muted" role="status">{isWorking ? "Working…" : ""}</span>
          <Dialog.Close class="button" type="button" disabled={isWorking}>Cancel</Dialog.Close>
          <button class="button primary">{title}</button>
        </div>
      </form>
    </Dialog.Content>
  </Dialog.Portal>
</Dialog.Root>

<style>
  form {
    display: grid;
    gap: 10px;
  }

  label {
    display: grid;
    gap: 3px;
  }
</style>
