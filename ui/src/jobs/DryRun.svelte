<!-- What an order would do now. It arms nothing. -->
<script lang="ts">
  import type { Choice } from "../bindings/Choice";
  import type { DryRun } from "../bindings/DryRun";
  import { engine } from "../bindings/engine";
  import { resource } from "../resource.svelte";
  import { listed, sentence } from "../words";
  import { armRequest, type Order, sweepRequest } from "./order";

  const { order }: { order: Order } = $props();

  interface Fact {
    label: string;
    text: string;
    isRefusal?: boolean;
  }

  function factsOfCycle({ waiting_for, would_end, changes, will_ask, installed }: DryRun): Fact[] {
    const facts = [
      { label: "Waits for", text: waiting_for },
      { label: order.when === "safe" || order.when === "pause" ? "Under way" : "May end", text: listed(would_end) },
      { label: "Changes", text: changes.join("; ") },
      { label: "Will ask you", text: listed(will_ask) },
      { label: "Starts", text: installed ?? "" },
    ];
    return facts.filter(({ text }) => text);
  }

  function factOfChoice({ name, verdict, why }: Choice): Fact {
    const verdicts = { goes: "", skipped: "Skipped: ", refused: "Refused: " };
    return { label: name, text: sentence(verdicts[verdict] + why), isRefusal: verdict === "refused" };
  }

  const dryRun = resource(
    "fleet",
    async () => {
      const current = $state.snapshot(order);
      // The text itself changes nothing here, and each key would start another dry run.
      const texts = { prompt: { send: "text", command: "/help" }[current.job as string] ?? "", focus: "" };
      const { options } = current;
      const request = armRequest(current, texts, []);
      if (request) return factsOfCycle(await engine.preview_arm({ request, options }));
      const choices = await engine.preview_sweep({ request: sweepRequest(current, texts, []), options });
      return choices.map(factOfChoice);
    },
    { keepWhileLoading: true },
  );
</script>

<!-- Its height is fixed, so that the buttons below it hold still. -->
<!-- svelte-ignore a11y_no_noninteractive_tabindex -->
<section class="quote" aria-label="Dry run" tabindex="0">
  <p class="caption">Dry run</p>
  {#if dryRun.failure}
    <p data-level="error">{sentence(dryRun.failure.message)}.</p>
  {:else if dryRun.value}
    <dl>
      {#each dryRun.value as { label, text, isRefusal }, index (index)}
        <dt class="clip muted">{label}</dt>
        <dd data-level={isRefusal ? "error" : undefined}>{text}</dd>
      {/each}
    </dl>
  {:else}
    <p class="muted">Making a dry run…</p>
  {/if}
</section>

<style>
  section {
    height: 120px;
    font-size: 12px;
    overflow-wrap: anywhere;
  }

  dl {
    display: grid;
    grid-template-columns: fit-content(35%) 1fr;
    gap: 2px 12px;
  }
</style>
