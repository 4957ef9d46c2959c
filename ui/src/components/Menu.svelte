<script lang="ts" module>
  export interface MenuItem {
    label: string;
    run: () => unknown;
  }
</script>

<script lang="ts">
  import { DropdownMenu } from "bits-ui";

  const { label, items }: { label: string; items: () => MenuItem[] } = $props();

  /** The items are fixed as the menu opens, so that none moves under the pointer. */
  let shown = $state.raw<MenuItem[]>([]);
  let picked: MenuItem | undefined;
  let trigger = $state<HTMLElement | null>(null);

  function onOpenChange(isOpen: boolean) {
    if (isOpen) shown = items();
  }

  /** An item runs once the focus is back on the button, so that its dialog returns the focus there too. */
  function runPicked(event: Event) {
    event.preventDefault();
    trigger?.focus();
    picked?.run();
    picked = undefined;
  }
</script>

<DropdownMenu.Root {onOpenChange}>
  <DropdownMenu.Trigger class="button" bind:ref={trigger}>
    {label} <span aria-hidden="true">▾</span>
  </DropdownMenu.Trigger>
  <DropdownMenu.Portal>
    <DropdownMenu.Content class="menu" align="end" sideOffset={4} preventScroll={false} onCloseAutoFocus={runPicked}>
      {#each shown as item (item.label)}
        <DropdownMenu.Item class="menu-item" onSelect={() => (picked = item)}>{item.label}</DropdownMenu.Item>
      {/each}
    </DropdownMenu.Content>
  </DropdownMenu.Portal>
</DropdownMenu.Root>
