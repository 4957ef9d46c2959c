<script lang="ts">
  import type { Config } from "../bindings/Config";
  import type { ConfigValue } from "../bindings/ConfigValue";
  import { view } from "../view.svelte";
  import { duration } from "../words";
  import { verbatim } from "../verbatim";
  import type { Field } from "./fields";

  const { field, values }: { field: Field; values: Config } = $props();

  const { table, key, label, unit, choices } = $derived(field);
  const name = $derived(`${table}.${key}`);
  const saved = $derived((values[table] as Record<string, ConfigValue>)[key]);
  const value = $derived(view.edits[name]?.value ?? saved);
  const hint = $derived(unit === "seconds" && Number(value) >= 60 ? duration(Number(value) * 1000) : field.hint);
  const long = $derived(typeof saved === "string" && !choices);

  /** An emptied number field is stored as "". The field is required, so the form cannot be saved like that. */
  function set(value: ConfigValue | null | undefined) {
    const others = Object.entries(view.edits).filter(([other]) => other !== name);
    const edit = value === saved ? [] : [[name, { table, key, value: value ?? "" }] as const];
    view.edits = Object.fromEntries([...others, ...edit]);
  }
</script>

<label class={["line", { long }]}>
  <span class="grow">
    {label}
    {#if hint}<span class="muted small hint">{hint}</span>{/if}
  </span>
  {#if typeof saved === "boolean"}
    <input type="checkbox" role="switch" {name} bind:checked={() => value === true, set} />
  {:else if choices}
    <select class="field" {name} bind:value={() => value, set}>
      {#each Object.entries(choices) as [choice, text] (choice)}
        <option value={choice}>{text}</option>
      {/each}
    </select>
  {:else if long}
    <textarea {...verbatim} class="field" rows="2" {name} bind:value={() => String(value), set}></textarea>
  {:else}
    <input class="field" type="number" min="1" max="4294967295" required {name} bind:value={() => value, set} />
    <span class="muted unit">{unit}</span>
  {/if}
</label>

<style>
  label {
    min-height: 44px;
    padding: 8px 16px;
  }

  label:not(:first-child) {
    border-top: 1px solid var(--line);
  }

  .long {
    flex-direction: column;
    align-items: stretch;
    padding-bottom: 14px;
  }

  .hint {
    display: block;
  }

  [type="number"] {
    width: 104px;
    appearance: textfield;
    text-align: right;
  }

  [type="number"]::-webkit-inner-spin-button {
    display: none;
  }

  [type="number"]:invalid {
    border-color: var(--bad);
  }

  .unit {
    flex: 0 0 60px;
  }

  [role="switch"] {
    flex: none;
    width: 36px;
    height: 20px;
    border-radius: 99px;
    appearance: none;
    background: radial-gradient(circle, var(--surface) 7.5px, transparent 8.5px) left / 20px no-repeat var(--muted);
    cursor: pointer;
  }

  [role="switch"]:checked {
    background-color: var(--accent);
    background-position: right;
  }

  [role="switch"]:focus-visible {
    outline-offset: 2px;
  }
</style>
