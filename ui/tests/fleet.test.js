import { screen } from "@testing-library/svelte";
import { expect, test } from "vitest";

import { click, find, openWindow, shows, user } from "./app.js";
import { fleet } from "./samples.js";

const choice = (name, verdict = "goes") => ({
  id: `id-${name}`,
  agent_id: name,
  pane: name,
  name,
  verdict,
  why: "why",
  losses: [],
  drives: false,
});

test("a sweep is for the agents that are picked, and never one that is refused or skipped", async () => {
  const choices = [choice("a"), choice("b"), choice("c"), choice("d", "refused"), choice("e", "skipped")];
  const app = await openWindow({ preview_sweep: choices }, "fleet");
  await user.click((await screen.findAllByRole("checkbox"))[0]);
  await user.type(find("textarea"), "new version");
  await click(/^Refresh\s+2\s+agents$/);
  const request = {
    kind: "refresh",
    outdated: true,
    pick: { agents: ["b", "c"] },
    prompt: "new version",
    accepted_losses: [],
    except: [],
    when: "safe",
    checkpoint: false,
  };
  expect(app.calls("start_sweep")).toEqual([{ request }]);
});

test("an agent that would lose something is in a sweep only if it is ticked and the loss accepted", async () => {
  const losses = [{ name: "variable:TOKEN", text: "it had the variable TOKEN", advice: "export that" }];
  const app = await openWindow({ preview_sweep: [{ ...choice("a", "refused"), losses }] }, "fleet");
  const box = await screen.findByRole("checkbox");
  expect(box.checked).toBe(false);
  await user.click(box);
  await click(/^Refresh\s+1\s+agent$/);
  await shows("dialog", /It had the variable TOKEN/);
  await click("Accept the loss");
  expect(app.calls("start_sweep")).toMatchObject([{ request: { accepted_losses: ["variable:TOKEN"] } }]);
});

test("a running sweep shows its progress in place of the picker, and can be aborted", async () => {
  const panes = [
    { key: "a", name: "a", cycle: "c1", state: "done", reason: "restarted" },
    { key: "b", name: "b", cycle: "c2", state: "holding", reason: "waiting for the draft" },
  ];
  const running = { id: "s1", kind: "refresh", rule: null, state: "running", armed_at: 0, ended_at: null };
  const sweeps = [{ ...running, reason: "1 of 2 done", ended: 1, panes }];
  const app = await openWindow({ preview_sweep: [], sweeps, abort: [] }, "fleet");
  await shows("[aria-label=Sweep]", /1 of 2 done.*b Holding Waiting for the draft/);
  expect([find("progress").value, find("form")]).toEqual([1, null]);
  await click("Abort");
  expect(app.calls("abort")).toEqual([{ selection: { id: "s1" } }]);
});

test("an agent that is lost with its pane can be restored from the banner", async () => {
  const app = await openWindow({ fleet: { ...fleet(), lost: [{ pane: null }] }, preview_sweep: [choice("shop")] });
  await click("Restore…");
  await click(/^Restore\s+1\s+agent$/);
  const request = {
    kind: "restore",
    outdated: false,
    pick: { agents: ["shop"] },
    prompt: null,
    accepted_losses: [],
    except: [],
    when: "safe",
    checkpoint: false,
  };
  expect(app.calls("start_sweep")).toEqual([{ request }]);
});
