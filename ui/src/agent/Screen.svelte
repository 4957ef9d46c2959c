<script lang="ts">
  import { engine } from "../bindings/engine";
  import type { StyledText } from "../bindings/StyledText";
  import { asFailure } from "../failure";
  import { sentence } from "../words";

  const { pane }: { pane: string } = $props();

  /** Nothing announces a change of a pane's screen, so we poll. */
  const POLL_MS = 1000;
  const SCROLLED_UP_PX = 8;

  let rows = $state.raw<StyledText[][]>([]);
  let problem = $state<string>();
  let element = $state<HTMLElement>();
  let height = $state(0);
  let followsEnd = true;

  const paneId = $derived(pane);
  const isBlank = (row?: StyledText[]) => row?.every(({ text }) => !text.trim()) ?? false;
  const columns = $derived(
    Math.max(1, ...rows.map((row) => row.reduce((length, { text }) => length + text.length, 0))),
  );
  const shown = $derived(rows.filter((row, index) => !isBlank(row) || !isBlank(rows[index - 1])));

  $effect(() => {
    const request = { pane: paneId };
    let timer: number | undefined;
    let isStopped = false;
    const poll = async () => {
      try {
        if (!document.hidden) rows = await engine.styled_screen(request);
        problem = undefined;
      } catch (error) {
        problem = asFailure(error).message;
      }
      if (!isStopped) timer = setTimeout(() => void poll(), POLL_MS);
    };
    void poll();
    return () => {
      isStopped = true;
      clearTimeout(timer);
    };
  });

  // A question is at the end of a screen.
  $effect(() => {
    if (element && shown.length > 0 && height > 0 && followsEnd) element.scrollTop = element.scrollHeight;
  });

  function onscroll() {
    if (element) followsEnd = element.scrollHeight - element.scrollTop - element.clientHeight < SCROLLED_UP_PX;
  }
</script>

<!-- svelte-ignore a11y_no_noninteractive_tabindex -->
<section
  class="screen"
  aria-label="Screen"
  tabindex="0"
  style:--columns={columns}
  bind:this={element}
  bind:clientHeight={height}
  {onscroll}
>
  {#if problem}
    <p>{sentence(problem)}.</p>
  {:else}
    {#each shown as row, rowIndex (rowIndex)}
      <div>
        {#each row as { text, foreground, background, bold, faint, inverse }, index (index)}<span
            class={{ bold, faint }}
            style:color={inverse ? (background ?? "var(--screen)") : foreground}
            style:background={inverse ? (foreground ?? "var(--on-screen)") : background}
          >
            {text}
          </span>{/each}
      </div>
    {/each}
  {/if}
</section>

<style>
  /* Agents choose their colours for a dark terminal, so this is dark in both themes. */
  .screen {
    --screen: #14191c;
    --on-screen: #d6dde0;
    flex: 1 0 260px;
    max-height: 460px;
    padding: 10px 12px;
    overflow: auto;
    border: 1px solid var(--line);
    border-radius: 8px;
    background: var(--screen);
    color: var(--on-screen);
    container-type: inline-size;
    font: 12px/1.3 var(--mono);
  }

  div {
    min-height: 1.3em;
    /* A character is about 0.6 of its font's size wide. */
    font-size: clamp(8px, round(down, 100cqw / var(--columns) / 0.64, 1px), 12px);
    white-space: pre;
  }

  .bold {
    font-weight: 700;
  }

  .faint {
    opacity: 0.65;
  }
</style>
