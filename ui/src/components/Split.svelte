<!-- A searchable list beside its details. A narrow window shows one or the other. -->
<script lang="ts">
  import type { Snippet } from "svelte";

  import { focus, moveWithArrows } from "../keys";
  import { view } from "../view.svelte";
  import { verbatim } from "../verbatim";

  const { label, list, children }: { label: string; list: Snippet; children: Snippet } = $props();

  function leaveSearch(event: KeyboardEvent) {
    if (event.key === "Escape") view.search = "";
    if (event.key !== "ArrowDown" && event.key !== "Enter") return;
    event.preventDefault();
    focus("aside .row");
  }
</script>

<div class={["split", view.inDetail && "in-detail"]}>
  <aside aria-label={label}>
    <input
      {...verbatim}
      class="field"
      type="search"
      aria-label="Search {label.toLowerCase()}"
      placeholder="Search {label.toLowerCase()}"
      bind:value={view.search}
      onkeydown={leaveSearch}
    />
    <div class="list" {@attach moveWithArrows}>{@render list()}</div>
  </aside>
  <div class="detail">
    <button class="link back" onclick={() => (view.inDetail = false)}>‹ {label}</button>
    {@render children()}
  </div>
</div>

<style>
  .split {
    display: grid;
    grid-template: 100% / clamp(310px, 34%, 420px) 1fr;
    height: 100%;
  }

  aside,
  .detail {
    display: flex;
    flex-direction: column;
  }

  aside {
    border-right: 1px solid var(--line);
    background: var(--surface);
  }

  input {
    margin: 12px 12px 4px;
  }

  .list {
    padding: 0 8px 8px;
    overflow-y: auto;
  }

  .detail {
    gap: 12px;
    padding: 14px 16px 16px;
    overflow-y: auto;
  }

  .back {
    display: none;
    align-self: start;
  }

  @media (width < 760px) {
    .split {
      grid-template-columns: 100%;
    }

    .in-detail aside,
    .split:not(.in-detail) .detail {
      display: none;
    }

    .back {
      display: block;
    }
  }
</style>
