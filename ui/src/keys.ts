// Keyboard shortcuts, and moving through lists with the arrow keys.

import { app } from "./bindings/app";
import { PAGES, showPage, view } from "./view.svelte";

export const MODIFIER = navigator.userAgent.includes("Mac") ? "⌘" : "Ctrl+";

export function handleShortcut(event: KeyboardEvent, openPalette: () => void): void {
  const command = event.ctrlKey || event.metaKey;
  const typing = event.target instanceof HTMLInputElement || event.target instanceof HTMLTextAreaElement;
  const page = command ? PAGES[Number(event.key) - 1] : undefined;
  if (event.defaultPrevented || document.querySelector("[role=dialog], [role=alertdialog], [role=menu]")) return;
  if (page) showPage(page);
  else if (command && event.key === "k") openPalette();
  else if (event.key === "Escape" && view.page === "agents" && view.agent !== null) showPage("agents");
  else if (command && event.key === "w") void app.close_window();
  else if (command ? event.key === "f" : event.key === "/" && !typing) focus("input[type=search]");
  else return;
  event.preventDefault();
}

export function focus(selector: string): void {
  document.querySelector<HTMLElement>(selector)?.focus();
}

/** A dialog would take the focus only a frame after it opens, and a quick key would press a button behind it. */
export function focusFirstControl(dialog: HTMLElement | null): void {
  dialog?.querySelector<HTMLElement>("input, textarea, select, button")?.focus({ preventScroll: true });
}

/** The row that an arrow key, Home or End leads to from row `at`, in a list of `count` rows. */
export function indexAfterKey(key: string, at: number, count: number): number | undefined {
  const steps: Record<string, number> = { ArrowUp: at - 1, ArrowDown: at + 1, Home: 0, End: count - 1 };
  const to = steps[key];
  return to === undefined || count === 0 ? undefined : Math.max(0, Math.min(count - 1, to));
}

/** Lets the arrow keys move the focus to the same control of another row. */
export function moveWithArrows(list: HTMLElement): () => void {
  const move = (event: KeyboardEvent) => {
    const control = document.activeElement?.getAttribute("data-control");
    const controls = [...list.querySelectorAll<HTMLElement>(`[data-control="${control ?? ""}"]`)];
    const to = indexAfterKey(
      event.key,
      controls.findIndex((other) => other === document.activeElement),
      controls.length,
    );
    if (to === undefined) return;
    event.preventDefault();
    controls[to]?.focus();
  };
  list.addEventListener("keydown", move);
  return () => list.removeEventListener("keydown", move);
}
