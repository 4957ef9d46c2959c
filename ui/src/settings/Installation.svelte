<!-- Checks of this installation. A report is dropped as soon as it may be out of date. -->
<script lang="ts">
  import { actions } from "../actions.svelte";
  import { app } from "../bindings/app";
  import { engine } from "../bindings/engine";
  import type { Settings } from "../bindings/Settings";
  import Answer from "../components/Answer.svelte";
  import { latest } from "../latest.svelte";
  import { resource } from "../resource.svelte";

  const { settings }: { settings: Settings } = $props();

  const INSTALLATION = "installation";

  const plugin = resource("journal", engine.plugin_state);
  const circumstances = $derived(JSON.stringify([plugin.value, latest.status?.config_problem]));
  let report = $state.raw<{ text: string; circumstances: string }>();

  function check() {
    report = undefined;
    return actions.attempt(INSTALLATION, async () => {
      report = { text: await app.doctor(), circumstances };
      return null;
    });
  }

  function tryAlert() {
    return actions.attempt(INSTALLATION, async () => {
      const [alert] = (await engine.try_alert()).checks;
      if (!alert?.ok) throw new Error(alert?.detail);
      return alert.detail;
    });
  }

  function relaunch() {
    return actions.attempt(INSTALLATION, async () => {
      if (latest.status?.config_problem)
        throw new Error("The app does not relaunch until the config's mistake is mended");
      await app.relaunch();
      return "Relaunching";
    });
  }
</script>

<div class="card" role="group" aria-label="This installation">
  <p>Settings are kept in <code>{settings.path}</code>, with your comments.</p>
  <p class="muted small">
    Only that file can name something to run. It has {settings.has_alert_command ? "a" : "no"} command for alerts,
    {settings.checks.length || "no"} named {settings.checks.length === 1 ? "check" : "checks"} and
    {settings.flags.length || "no"} named {settings.flags.length === 1 ? "set" : "sets"} of flags.
  </p>
  <div class="line wrap">
    <button class="button" type="button" onclick={check}>Check installation</button>
    <button class="button" type="button" onclick={tryAlert}>Send a trial alert</button>
    <button class="button" type="button" onclick={relaunch}>Relaunch</button>
  </div>
  <Answer target={INSTALLATION} />
  {#if report?.circumstances === circumstances}
    <pre
      class="quote"
      role="status"
      {@attach (element: HTMLElement) => element.scrollIntoView({ block: "nearest" })}>{report.text}</pre>
  {/if}
</div>

<style>
  .card {
    display: grid;
    gap: 8px;
    padding: 12px 16px;
    overflow-wrap: anywhere;
  }

  pre {
    max-height: none;
    white-space: pre-wrap;
  }
</style>
