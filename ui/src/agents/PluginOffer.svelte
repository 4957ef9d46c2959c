<script lang="ts">
  import { actions } from "../actions.svelte";
  import { engine } from "../bindings/engine";
  import Answer from "../components/Answer.svelte";
  import { resource } from "../resource.svelte";

  const OFFER = "plugin offer";

  const plugin = resource("journal", engine.plugin_state);
  let isDeclined = $state(localStorage.getItem(OFFER) !== null);

  function decline() {
    localStorage.setItem(OFFER, "declined");
    isDeclined = true;
  }

  const install = () => actions.act(OFFER, () => engine.install_plugin().then(() => "The plugin is installed"));
</script>

{#if (plugin.value === "missing" && !isDeclined) || actions.answers.has(OFFER)}
  <section aria-label="Plugin">
    {#if plugin.value === "missing"}
      <div class="line">
        <p class="grow">With the plugin, agents can refresh, compact and hand off themselves.</p>
        <button class="button small quiet" onclick={decline}>No, thanks</button>
        <button class="button small primary" onclick={install}>Install the plugin</button>
      </div>
    {/if}
    <Answer target={OFFER} />
  </section>
{/if}

<style>
  section {
    flex: none;
    padding: 6px 12px 6px 16px;
    border-top: 1px solid var(--line);
    background: var(--sunken);
  }
</style>
