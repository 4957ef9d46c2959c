// Moving about by keyboard.

import { engine } from "./engine";
import { PAGES, show } from "./view.svelte";

export const MODIFIER = navigator.userAgent.includes("Mac") ? "⌘" : "Ctrl+";

export function shortcut(event: KeyboardEvent): void {
  const command = event.ctrlKey || event.metaKey;
  const typing = event.target instanceof HTMLInputElement || event.target instanceof HTMLTextAreaElement;
  const page = command ? PAGES[Number(event.key) - 1] : undefined;
  if (document.querySelector("dialog[open]")) return;
  if (page) show(page);
  else if (command && event.key === "w") void engine.close();
  else if (command ? event.key === "f" : event.key === "/" && !typing) focus("input[type=search]");
  else return;
  event.preventDefault();
}

export function focus(selector: string): void {
  document.querySelector<HTMLElement>(selector)?.focus();
}

/** The index that an arrow, Home or End leads to from `at`, among `count`. */
export function stepped(key: string, at: number, count: number): number | undefined {
  const steps: Record<string, number> = { ArrowUp: at - 1, ArrowDown: at + 1, Home: 0, End: count - 1 };
  const to = steps[key];
  return to === undefined || count === 0 ? undefined : Math.max(0, Math.min(count - 1, to));
}

/** For a list whose rows pick themselves when they get the focus. Only the picked one is a Tab stop. */
export function arrows(list: HTMLElement): () => void {
  const move = (event: KeyboardEvent) => {
    const rows = [...list.querySelectorAll<HTMLElement>(".row")];
    const at = rows.findIndex((row) => row.parentElement?.contains(document.activeElement));
    const to = stepped(event.key, at, rows.length);
    if (to === undefined) return;
    event.preventDefault();
    rows[to]?.focus();
  };
  list.addEventListener("keydown", move);
  return () => list.removeEventListener("keydown", move);
}
