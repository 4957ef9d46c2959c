// Reading the saved view. Another version of the app may have saved it, so each part is checked on its own.

import { app } from "./bindings/app";
import type { Level } from "./bindings/Level";
import { SECTIONS } from "./settings/fields";
import { defaultView, PAGES, type View, view } from "./view.svelte";

const LEVELS: Level[] = ["info", "warn", "error"];

export async function loadSavedView(): Promise<void> {
  try {
    Object.assign(view, validView(JSON.parse((await app.saved_view()) ?? "{}")));
  } catch {
    // The window must open even so. If the engine could not start, the window is what says why.
  }
}

function validView(json: unknown): View {
  const saved = asRecord(json);
  const log = asRecord(saved.log);
  const defaults = defaultView();
  return {
    page: oneOf(PAGES, saved.page) ?? defaults.page,
    search: asText(saved.search) ?? defaults.search,
    agent: asText(saved.agent),
    cycle: asText(saved.cycle),
    selected: Array.isArray(saved.selected) ? saved.selected.flatMap((key) => asText(key) ?? []) : [],
    log: {
      agent: asText(log.agent),
      host: asText(log.host),
      level: oneOf(LEVELS, log.level) ?? defaults.log.level,
      text: asText(log.text) ?? defaults.log.text,
    },
    prompts: validPrompts(asRecord(saved.prompts)),
    sent: validPrompts(asRecord(saved.sent)),
    edits: validEdits(asRecord(saved.edits)),
  };
}

function validPrompts(saved: Record<string, unknown>): View["prompts"] {
  const prompts: View["prompts"] = {};
  for (const [key, prompt] of Object.entries(saved)) {
    if (typeof prompt === "string" && prompt !== "") prompts[key] = prompt;
  }
  return prompts;
}

/** An edit of a setting that the form no longer has would be invisible, and would make every Save fail. */
function validEdits(saved: Record<string, unknown>): View["edits"] {
  const edits: View["edits"] = {};
  for (const { table, key } of Object.values(SECTIONS).flat()) {
    const name = `${table}.${key}`;
    const { value } = asRecord(saved[name]);
    if (typeof value === "string" || typeof value === "number" || typeof value === "boolean") {
      edits[name] = { table, key, value };
    }
  }
  return edits;
}

function asRecord(value: unknown): Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value) ? { ...value } : {};
}

function asText(value: unknown): string | null {
  return typeof value === "string" ? value : null;
}

function oneOf<Choice>(choices: readonly Choice[], value: unknown): Choice | undefined {
  return choices.find((choice) => choice === value);
}
