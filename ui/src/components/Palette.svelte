<!-- Finds any agent, page or action by its words. -->
<script lang="ts">
  import { Command, Dialog } from "bits-ui";
  import { tick } from "svelte";

  import type { AgentRow } from "../bindings/AgentRow";
  import { openForm } from "../jobs/form.svelte";
  import { job, JOB_NAMES } from "../jobs/jobs";
  import { focusFirstControl } from "../keys";
  import { latest } from "../latest.svelte";
  import { verbatim } from "../verbatim";
  import { hasEveryWord, PAGES, showAgent, showPage, view } from "../view.svelte";
  import { counted, sentence } from "../words";

  const { close }: { close: () => void } = $props();

  interface Entry {
    label: string;
    hint: string;
    run: () => void;
  }

  const MOST_SHOWN = 12;

  function jobsFor(agent: AgentRow): Entry[] {
    return JOB_NAMES.filter((name) => job(name).fits(agent)).map((name) => ({
      label: `${job(name).verb} ${agent.name}…`,
      hint: "",
      run: () => openForm(name, [agent]),
    }));
  }

  function jobsForAll(agents: AgentRow[]): Entry[] {
    return JOB_NAMES.flatMap((name) => {
      const fitting = agents.filter(job(name).fits);
      if (!job(name).sweep || fitting.length < 2) return [];
      return {
        label: `${job(name).verb} all…`,
        hint: counted(fitting.length, "agent"),
        run: () => openForm(name, fitting),
      };
    });
  }

  // Listed once, so that no entry moves while the person aims at it.
  const agents = latest.agents;
  const entries: Entry[] = [
    ...agents.map(({ name, key, status }) => ({ label: name, hint: status.text, run: () => showAgent(key) })),
    ...PAGES.map((page) => ({ label: sentence(page), hint: "", run: () => showPage(page) })),
    ...agents.filter(({ key }) => key === view.agent).flatMap(jobsFor),
    ...jobsForAll(agents),
    ...agents.filter(({ key }) => key !== view.agent).flatMap(jobsFor),
  ];

  let dialog = $state<HTMLElement | null>(null);
  let search = $state("");
  const found = $derived.by(() => {
    const startsRight = ({ label }: Entry) => Number(label.toLowerCase().startsWith(search.trim().toLowerCase()));
    const matching = entries.filter(({ label, hint }) => hasEveryWord(search, label, hint));
    return matching.sort((one, other) => startsRight(other) - startsRight(one)).slice(0, MOST_SHOWN);
  });

  async function pick(entry: Entry) {
    close();
    // The palette gives the focus back as it goes, which must not take the focus from the entry's own dialog.
    await tick();
    entry.run();
  }
</script>

<Dialog.Root bind:open={() => true, close}>
  <Dialog.Portal>
    <Dialog.Overlay class="overlay" />
    <Dialog.Content
      class="dialog palette"
      aria-label="Find"
      bind:ref={dialog}
      onOpenAutoFocus={() => focusFirstControl(dialog)}
      preventScroll={false}
    >
      <Command.Root shouldFilter={false} label="Find an agent or an action" loop>
        <Command.Input {...verbatim} class="field" placeholder="Find an agent or an action" bind:value={search} />
        <Command.List aria-label="Matches">
          <Command.Viewport>
            {#each found as entry (entry)}
              <Command.Item class="menu-item line" value="{entry.label} {entry.hint}" onSelect={() => pick(entry)}>
                <span class="grow clip">{entry.label}</span>
                <span class="muted small">{entry.hint}</span>
              </Command.Item>
            {/each}
          </Command.Viewport>
        </Command.List>
        {#if found.length === 0}<p class="menu-item muted" role="status">Nothing matches.</p>{/if}
      </Command.Root>
    </Dialog.Content>
  </Dialog.Portal>
</Dialog.Root>
