import { expect, test } from "vitest";

import { loadSavedView } from "../src/saved-view";
import { defaultView, view } from "../src/view.svelte";
import { renderWindow, shows, startApp } from "./app.js";
import { pane, roster } from "./samples.js";

const edit = { table: "limits", key: "hold_secs", value: 90 };

async function load(saved, replies) {
  const app = startApp({ saved_view: typeof saved === "string" ? saved : JSON.stringify(saved), ...replies });
  await loadSavedView();
  return app;
}

test("a view of this version comes back whole", async () => {
  const saved = {
    page: "log",
    search: "sh",
    agent: "agent-shop",
    cycle: "c1",
    selected: ["agent-shop"],
    sent: { c1: "all of it" },
    log: { agent: "agent-shop", host: null, level: "warn", text: "draft" },
    prompts: { "agent-shop": "half a" },
    edits: { "limits.hold_secs": edit },
  };
  await load(saved);
  expect(view).toEqual(saved);
});

test("unknown pages, tabs, keys and settings are dropped, and the rest is kept", async () => {
  await load({
    page: "renamed",
    paneTab: "gone",
    job: "toString",
    search: 7,
    unknown: true,
    log: { pane: "key-shop", level: "debug", text: "kept" },
    prompts: { sweep: "kept", other: 7 },
    edits: { "limits.hold_secs": edit, "limits.gone": { ...edit, key: "gone" }, "app.start_at_login": null },
  });
  expect(view).toEqual({
    ...defaultView(),
    log: { agent: null, host: null, level: "info", text: "kept" },
    prompts: { sweep: "kept" },
    edits: { "limits.hold_secs": edit },
  });
});

test.each(["{cut short", "null", "[1]", '{"log":null,"prompts":"text"}'])("%s gives the default view", async (text) => {
  await load(text);
  expect(view).toEqual(defaultView());
});

test("the previous version's prompts move from their panes to the agents, once the panes are listed", async () => {
  const app = await load({ prompts: { "key-shop": "half a" } }, { roster: null });
  await renderWindow();
  app.roster = roster(pane("shop"));
  await app.announce("fleet");
  expect(JSON.parse(app.calls("save_view").at(-1).view).prompts).toEqual({ "agent-shop": "half a" });
});

test("if the engine could not start, the window still opens and says why", async () => {
  const fail = () => Promise.reject({ refusal: null, message: "cannot open the journal" });
  await load("", { saved_view: fail, save_view: fail, roster: fail });
  await renderWindow();
  await shows("[role=alert]", /^Cannot open the journal/);
});
