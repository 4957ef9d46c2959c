import { fireEvent } from "@testing-library/svelte";
import { expect, test } from "vitest";

import { dueAt } from "../src/agent/due-time";
import { newOrder } from "../src/jobs/order";
import { carryOut, proceed } from "../src/jobs/running";
import { showAgent, view } from "../src/view.svelte";
import { click, find, openWindow, settled, shows, text, user } from "./app.js";
import { cycle, pane, roster, shell, status } from "./samples.js";

const names = () => [...document.querySelectorAll("[data-agent]")].map(({ dataset }) => dataset.agent);
const asking = (name) => pane(name, { status: status("needs_you", "needs_you"), asks: "Bash command: ls" });
const holdsUpRelaunch = (app) => app.calls("save_view").at(-1).relaunch_blocker;
const refusal = (message, losses = []) => Promise.reject({ refusal: "cannot_restart", message, losses });

async function openAgent(replies) {
  const app = await openWindow({ roster: roster(pane("shop")), ...replies });
  showAgent("agent-shop");
  await settled();
  return app;
}

test("rows hold still under the pointer, and take the engine's order once it leaves", async () => {
  const app = await openWindow({ roster: roster(pane("a"), pane("b"), pane("c"), shell("zsh")) });
  await fireEvent.pointerEnter(find("[aria-label=Agents]"));
  app.roster = roster(asking("c"), pane("new"), pane("b"));
  await app.announce("fleet");
  expect(names()).toEqual(["a", "b", "c", "new"]);
  expect([text("[data-agent=a]"), text("[data-agent=c]")]).toEqual([
    "a Gone",
    expect.stringMatching(/Bash command: ls/),
  ]);
  await fireEvent.pointerLeave(find("[aria-label=Agents]"));
  expect(names()).toEqual(["c", "new", "b"]);
});

test("a row has every open cycle, and a refusal of its own click", async () => {
  const cycles = [cycle("a", "holding", { id: "2", mode: "send", reason: "behind" }), cycle("a", "needs_person")];
  await openWindow({ roster: roster(pane("a"), pane("b")), cycles, arm: () => refusal("it has no conversation") });
  expect(text("[data-agent=a]")).toMatch(/Refresh: the reason · Send: behind/);
  await click("Refresh b");
  await shows("[data-agent=b]", /Nothing was touched: it has no conversation/);
});

test("a sweep is for the selected agents that are in view", async () => {
  const replies = { preview_sweep: [], start_sweep: { sweep: "s1", chosen: [] } };
  const app = await openWindow({ roster: roster(pane("api"), pane("app"), pane("apt"), pane("web")), ...replies });
  await user.click(find("[aria-label='Select all']"));
  await user.click(find("[aria-label='Select apt']"));
  await user.type(find("[type=search]"), "ap");
  await click("Pause…");
  await click("Pause 2 agents");
  expect(app.calls("start_sweep")[0].request).toMatchObject({
    kind: "pause",
    pick: { agents: ["agent-api", "agent-app"] },
  });
});

test("a prompt stays in its box after a refusal, and so do words that are typed while it is sent", async () => {
  const app = await openAgent({ arm: () => refusal("no") });
  await user.type(find("textarea"), "first");
  expect(holdsUpRelaunch(app)).toMatch(/the prompt for shop/);
  await click("Send");
  await shows("[aria-label=Prompt]", /Nothing was touched: no/);

  app.arm = () => {
    view.prompts["agent-shop"] += " and more";
    return { cycle: "c1", waiting_for: "its turn" };
  };
  await click("Send");
  expect([app.calls("arm")[1].request.prompt, find("textarea").value]).toEqual(["first", "first and more"]);
});

test("a loss is armed only once it is accepted", async () => {
  const losses = [{ name: "variable:A", text: "A would go", advice: "export it" }];
  const arm = ({ request }) => (request.accepted_losses.length ? { cycle: "c1" } : refusal("loss", losses));
  const app = await openAgent({ arm });
  await click("Refresh");
  await click("Cancel");
  expect(app.calls("arm").length).toBe(1);
  await click("Refresh");
  await click("Accept the loss");
  expect(app.calls("arm").at(-1).request.accepted_losses).toEqual(["variable:A"]);
});

test("a question is asked again if a yes would end more than it named", async () => {
  const app = await openAgent({ cycles: [cycle("shop", "holding", { would_end: ["the turn"] })], proceed: [] });
  const hurrying = proceed(app.journal.cycles[0]);
  await shows("[role=alertdialog]", /This ends the turn\./);
  app.journal.cycles[0].would_end.push("the draft");
  await click("Restart now");
  await shows("[role=alertdialog]", /the turn and the draft/);
  expect(app.calls("proceed")).toEqual([]);
  await click("Restart now");
  await hurrying;
  expect(app.calls("proceed").length).toBe(1);
});

test("a job that takes no prompt leaves the prompt in its box", async () => {
  const app = await openAgent();
  view.prompts["agent-shop"] = "for later";
  await carryOut(newOrder("pause", app.roster.agents), { prompt: "for later", focus: "" });
  expect([app.calls("arm")[0].request.prompt, view.prompts["agent-shop"]]).toEqual([null, "for later"]);
});

test("an abort that came too late is a failure", async () => {
  await openAgent({ cycles: [cycle("shop", "holding")], abort: [{ ok: false, message: "too late to abort" }] });
  await click("Abort");
  await shows(".answer [data-level=error]", /Too late to abort/);
});

test("a time is a length or the clock's next showing of it, and anything else is refused", () => {
  const now = new Date(2030, 0, 31, 22, 0);
  const minutes = (text) => (dueAt(text, now) - now) / 60_000;
  expect(["20m", "in 1h 30m", "22:01", "at 7:30", "22:00"].map(minutes)).toEqual([20, 90, 1, 570, 1440]);
  expect(dueAt(" ", now)).toBe(null);
  for (const text of ["20", "25:00", "soon"]) expect(() => dueAt(text, now)).toThrow(/such as 20m/);
});

test("two questions come one after the other, and each yes goes to its own agent", async () => {
  const losses = [{ name: "variable:A", text: "A would go", advice: "export it" }];
  const arm = ({ request }) => (request.accepted_losses.length ? { cycle: "c1" } : refusal("loss", losses));
  const app = await openWindow({ roster: roster(pane("a"), pane("b")), arm });
  for (const name of ["a", "b"]) find(`[aria-label='Refresh ${name}']`).click();
  await shows("[role=alertdialog]", /^a would not/);
  await click("Accept the loss");
  await shows("[role=alertdialog]", /^b would not/);
  expect(app.calls("arm").at(-1).request).toMatchObject({ agent: "agent-a", accepted_losses: ["variable:A"] });
});

test("a restart of several that does not wait names the work of each", async () => {
  const preview_arm = ({ request }) => ({ would_end: request.agent === "agent-b" ? ["the draft"] : [] });
  const app = await openWindow({ roster: roster(pane("a"), pane("b")), preview_arm, preview_sweep: [] });
  void carryOut({ ...newOrder("refresh", app.roster.agents), when: "now" }, { prompt: "", focus: "" });
  await shows("[role=alertdialog]", /This ends the draft \(b\)/);
});

test("a cycle is tried again with its choices", async () => {
  const app = await openAgent();
  const order = newOrder("refresh", app.roster.agents);
  await carryOut({ ...order, options: { ...order.options, check: "tests" } }, { prompt: "", focus: "" });
  app.journal.cycles = [cycle("shop", "failed", { id: "armed" })];
  await app.announce("journal");
  await click("Try again…");
  await click("Refresh shop");
  expect(app.calls("arm").map(({ options }) => options.check)).toEqual(["tests", "tests"]);
});
