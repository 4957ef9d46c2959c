<!-- When a refresh goes, and what it changes. -->
<script lang="ts">
  import { app } from "../bindings/app";
  import { resource } from "../resource.svelte";
  import { verbatim } from "../verbatim";
  import { hasOnlyBinding } from "./jobs";
  import type { Order } from "./order";

  let { order = $bindable() }: { order: Order } = $props();

  const EFFORTS = ["low", "medium", "high", "max"];

  const settings = resource("status", app.settings);
  const checks = $derived(settings.value?.checks ?? []);
  const flags = $derived(settings.value?.flags ?? []);
  const hasBindingOnly = $derived(order.agents.some(hasOnlyBinding));

  function flagChoice(name: string): string {
    if (order.options.add_flags.includes(name)) return "add";
    return order.options.drop_flags.includes(name) ? "drop" : "";
  }

  function chooseFlag(name: string, choice: string) {
    const withChoice = (names: string[], wanted: string) => [
      ...names.filter((other) => other !== name),
      ...(choice === wanted ? [name] : []),
    ];
    order.options.add_flags = withChoice(order.options.add_flags, "add");
    order.options.drop_flags = withChoice(order.options.drop_flags, "drop");
  }
</script>

<div class="choices">
  <label>
    When
    <select class="field" name="when" bind:value={order.when}>
      <option value="safe">When it is safe</option>
      <option value="pause" disabled={hasBindingOnly}>After a pause</option>
      <option value="turn-end">At the turn's end</option>
      <option value="now">Now</option>
    </select>
  </label>
  <label>
    Check first
    <select class="field" name="check" bind:value={order.options.check}>
      <option value={null}>No check</option>
      {#each checks as name (name)}<option value={name}>{name}</option>{/each}
    </select>
  </label>
  <label>
    Model
    <input
      {...verbatim}
      class="field"
      name="model"
      placeholder="As it is"
      bind:value={() => order.options.model ?? "", (model) => (order.options.model = model.trim() || null)}
    />
  </label>
  <label>
    Effort
    <select class="field" name="effort" bind:value={order.options.effort}>
      <option value={null}>As it is</option>
      {#each EFFORTS as effort (effort)}<option value={effort}>{effort}</option>{/each}
    </select>
  </label>
  {#each flags as name (name)}
    <label>
      Flags: {name}
      <select
        class="field"
        name="flags.{name}"
        bind:value={() => flagChoice(name), (choice) => chooseFlag(name, choice)}
      >
        <option value="">As they are</option>
        <option value="add">Add</option>
        <option value="drop">Drop</option>
      </select>
    </label>
  {/each}
</div>
<label class="line">
  <input type="checkbox" name="fresh_env" bind:checked={order.options.fresh_env} />
  Take the variables of a new login shell
</label>
{#if hasBindingOnly}
  <label class="line">
    <input type="checkbox" name="trust" bind:checked={order.trustBinding} />
    Trust its binding, whoever wrote that
  </label>
{/if}
{#if checks.length + flags.length === 0}
  <p class="muted small">Checks and flags that you name in the config file can be picked here.</p>
{/if}

<style>
  .choices {
    display: grid;
    grid-template-columns: 1fr 1fr;
    gap: 8px 12px;
  }

  .choices label {
    display: grid;
    gap: 3px;
  }
</style>
