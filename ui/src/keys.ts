// Keyboard shortcuts, and moving through lists with the arrow keys.

import { app } from "./bindings/app";
import { PAGES, showPage } from "./view.svelte";

export const MODIFIER = navigator.userAgent.includes("Mac") ? "⌘" : "Ctrl+";

export function handleShortcut(event: KeyboardEvent): void {
  const command = event.ctrlKey || event.metaKey;
  const typing = event.target instanceof HTMLInputElement || event.target instanceof HTMLTextAreaElement;
  const page = command ? PAGES[Number(event.key) - 1] : undefined;
  if (document.querySelector("dialog[open]")) return;
  if (page) showPage(page);
  else if (command && event.key === "w") void app.close_window();
  else if (command ? event.key === "f" : event.key === "/" && !typing) focus("input[type=search]");
  else return;
  event.preventDefault();
}

export function focus(selector: string): void {
  document.querySelector<HTMLElement>(selector)?.focus();
}

/** The row that an arrow key, Home or End leads to from row `at`, in a list of `count` rows. */
export function indexAfterKey(key: string, at: number, count: number): number | undefined {
  const steps: Record<string, number> = { ArrowUp: at - 1, ArrowDown: at + 1, Home: 0, End: count - 1 };
  const to = steps[key];
  return to === undefined || count === 0 ? undefined : Math.max(0, Math.min(count - 1, to));
}

/** Lets the arrow keys move the focus between a list's rows. Tab stops only at the picked row. */
export function moveWithArrows(list: HTMLElement): () => void {
  const move = (event: KeyboardEvent) => {
    const rows = [...list.querySelectorAll<HTMLElement>(".row")];
    const at = rows.findIndex((row) => row.parentElement?.contains(document.activeElement));
    const to = indexAfterKey(event.key, at, rows.length);
    if (to === undefined) return;
    event.preventDefault();
    rows[to]?.focus();
  };
  list.addEventListener("keydown", move);
  return () => list.removeEventListener("keydown", move);
}
