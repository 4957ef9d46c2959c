<script lang="ts">
  import { actions } from "../actions.svelte";
  import { app } from "../bindings/app";
  import Answer from "../components/Answer.svelte";
  import ReadFailure from "../components/ReadFailure.svelte";
  import { resource } from "../resource.svelte";
  import { view } from "../view.svelte";
  import { SECTIONS } from "./fields";
  import Installation from "./Installation.svelte";
  import Plugin from "./Plugin.svelte";
  import Setting from "./Setting.svelte";

  const SETTINGS = "settings";

  const changed = $derived(Object.keys(view.edits).length > 0);

  // A hand edit of the config file changes the service's status, so the form follows that topic.
  const saved = resource("status", app.settings);
  const settings = $derived(saved.value);

  function save(event: SubmitEvent) {
    event.preventDefault();
    return actions.attempt(SETTINGS, async () => {
      await app.save_settings({ edits: Object.values(view.edits) });
      await saved.reload();
      view.edits = {};
      return "Saved";
    });
  }

  // A refusal to save is about the file as it was then.
  $effect(() => {
    if (settings) actions.answers.delete(SETTINGS);
  });
</script>

<ReadFailure failure={saved.failure} />
{#if settings}
  <form aria-label="Settings" onsubmit={save}>
    <div class="scrolled">
      <div class="column">
        <Plugin />
        {#each Object.entries(SECTIONS) as [title, fields] (title)}
          <h2 class="caption">{title}</h2>
          <div class="card" role="group" aria-label={title}>
            {#each fields as field (field.key)}
              <Setting {field} values={settings.values} />
            {/each}
          </div>
        {/each}
        <h2 class="caption">This installation</h2>
        <Installation {settings} />
      </div>
    </div>
    <div class="footer">
      <div class="column"><Answer target={SETTINGS} /></div>
      <div class="column line">
        <p class="grow muted">
          {changed ? "Saving relaunches the app. Running cycles carry on." : "No unsaved changes."}
        </p>
        <button class="button" type="button" disabled={!changed} onclick={() => (view.edits = {})}>Revert</button>
        <button class="button primary" disabled={!changed}>Save</button>
      </div>
    </div>
  </form>
{/if}

<style>
  form {
    display: flex;
    flex-direction: column;
    height: 100%;
  }

  .scrolled {
    flex: 1;
    padding: 0 16px 20px;
    overflow-y: auto;
  }

  .column {
    max-width: 640px;
    margin: auto;
  }

  h2 {
    padding: 20px 16px 6px;
  }

  .footer {
    padding: 10px 16px;
    border-top: 1px solid var(--line);
    background: var(--surface);
  }
</style>
