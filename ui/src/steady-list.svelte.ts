// A list that holds still while the pointer is over it, so that a click lands on what the person saw.

export interface SteadyList<Item> {
  /** While the list is held, an item that has gone keeps its place, and new items go to the end. */
  readonly entries: { item: Item; key: string; isGone: boolean }[];
  /** An attachment for the list's element. */
  readonly holdUnderPointer: (element: HTMLElement) => () => void;
}

export function steadyList<Item>(read: () => Item[], keyOf: (item: Item) => string): SteadyList<Item> {
  let isHeld = $state(false);
  let shown: SteadyList<Item>["entries"] = [];

  const entries = $derived.by(() => {
    const fresh = read().map((item) => ({ item, key: keyOf(item), isGone: false }));
    if (!isHeld) return (shown = fresh);
    const byKey = Object.fromEntries(fresh.map((entry) => [entry.key, entry]));
    const wasShown = Object.fromEntries(shown.map(({ key }) => [key, true]));
    const kept = shown.map((entry) => byKey[entry.key] ?? { ...entry, isGone: true });
    return (shown = [...kept, ...fresh.filter(({ key }) => !wasShown[key])]);
  });

  return {
    get entries() {
      return entries;
    },
    holdUnderPointer(element) {
      const stop = new AbortController();
      element.addEventListener("pointerenter", () => (isHeld = true), { signal: stop.signal });
      element.addEventListener("pointerleave", () => (isHeld = false), { signal: stop.signal });
      return () => {
        stop.abort();
        isHeld = false;
      };
    },
  };
}
