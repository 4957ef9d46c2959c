import { screen } from "@testing-library/svelte";
import { expect, test } from "vitest";

import { button, choose, click, find, openWindow, shows, text, user } from "./app.js";
import { cycle, event, fleet, pane, shell, status } from "./samples.js";

const PANE = "[aria-label=Pane]";
const CYCLE = "[aria-label=Cycle]";
const rows = () => [...document.querySelectorAll("[data-pane] strong")].map((name) => name.textContent);
const requests = (app) => app.calls("arm").map(({ request }) => request);
const plain = {
  pane: "tmux:shop",
  agent: "agent-shop",
  prompt: null,
  when: "safe",
  trust_binding: false,
  focus: null,
  checkpoint: false,
  accepted_losses: [],
  checkpoint_id: null,
};

const mixedFleet = fleet(
  shell("bash"),
  pane("other", { workspace: "elsewhere" }),
  pane("shop", { title: "Fix the checkout flow" }),
  pane("docs", { status: status("working", "working") }),
  pane("infra", { status: status("needs_you", "needs_you") }),
);

test("an agent appears when the app announces it", async () => {
  const app = await openWindow();
  await shows("main", /No panes yet/);
  app.fleet = fleet(pane("shop", { outdated: ["2.2.0 is installed"] }));
  await app.announce("fleet");
  await shows("[data-pane]", /shop Idle Task 2.1.0 · 21k tokens Outdated: 2.2.0 is installed/);
  await shows(PANE, /session-shop.*~\/shop/);
});

test("the pane that needs a person is first, with its workspace, and shells are last in theirs", async () => {
  await openWindow({ fleet: mixedFleet });
  await shows("[aria-label=Panes]", /^demo tmux infra Needs you.*elsewhere tmux other/);
  expect(rows()).toEqual(["infra", "shop", "docs", "bash", "other"]);
});

test("the keyboard alone finds a pane, refreshes it and shows the cycles", async () => {
  const app = await openWindow({ fleet: mixedFleet });
  await user.keyboard("/{ArrowDown}{ArrowDown}");
  await shows(PANE, /^shop/);
  await user.keyboard("{Control>}f{/Control}CHECKOUT");
  expect(rows()).toEqual(["shop"]);
  for (let tabs = 0; document.activeElement !== find("textarea"); tabs++) {
    // One more than on screen: styles hide the link back to the list in a wide window.
    expect(tabs).toBeLessThan(6);
    await user.tab();
  }
  await user.keyboard("k{Control>}{Enter}{/Control}");
  expect(requests(app)).toEqual([{ ...plain, mode: "refresh", prompt: "k" }]);

  app.journal.cycles = [cycle("shop", "done")];
  await app.announce("journal");
  await user.keyboard("{Control>}3{/Control}");
  await shows("[aria-label=Cycles]", /Refresh shop Done/);
});

test("a refusal is shown and keeps the prompt, which a second try then sends", async () => {
  const refusal = { refusal: "program_does_not_start", losses: [], message: "the program does not start" };
  const app = await openWindow({ fleet: fleet(pane("shop")), arm: () => Promise.reject(refusal) });
  await user.type(find("textarea"), "worth keeping");
  await click("Refresh");
  await shows("[role=alert]", /^shop: Nothing was touched: the program does not start/);
  expect(find("textarea").value).toBe("worth keeping");

  app.arm = {};
  await click("Refresh");
  expect(requests(app).map(({ prompt }) => prompt)).toEqual(["worth keeping", "worth keeping"]);
  expect([find("textarea").value, text("[role=alert]")]).toEqual(["", ""]);
});

test("a failure shows what the pane showed, as text", async () => {
  const log = [event(1, { cycle: "cycle-shop", state: "failed", excerpt: "<img src=x>" })];
  await openWindow({ fleet: fleet(pane("shop")), cycles: [cycle("shop", "failed")], log });
  await shows(`${CYCLE} details`, /^What it showed <img src=x>$/);
});

test("a pane's title and screen are text, and a click goes to the pane", async () => {
  const app = await openWindow({ fleet: fleet(shell("bash", { title: "<u>title</u>" })), screen: "<img src=x>" });
  await shows("[data-pane]", /^<u>title<\/u> No agent$/);
  await click("Screen");
  await shows("[aria-label=Screen]", /^<img src=x>$/);
  await click("Go to pane");
  expect(app.calls("focus")).toEqual([{ pane: "tmux:bash" }]);
});

test("a hold says what it waits for, and can be aborted at once", async () => {
  const cycles = [cycle("shop", "holding", { reason: "waiting for the draft" })];
  const app = await openWindow({ fleet: fleet(pane("shop")), cycles, abort: [] });
  await shows("[data-pane]", /Refresh: waiting for the draft/);
  expect((await button("Refresh")).disabled).toBe(true);
  await click("Abort");
  expect(app.calls("abort")).toEqual([{ selection: { id: "cycle-shop" } }]);
});

test("a hold is hurried only after a yes", async () => {
  const app = await openWindow(
    { cycles: [cycle("shop", "holding", { would_end: ["the turn", "the draft", "the task `x`"] })], proceed: [] },
    "cycles",
  );
  await click("Proceed");
  await shows("dialog", /Restart shop now\?.*ends the turn, the draft and the task `x`\./);
  await click("Cancel");
  expect([text("dialog"), app.calls("proceed")]).toEqual(["", []]);
  await click("Proceed");
  await click("Restart now");
  expect(app.calls("proceed")).toEqual([{ selection: { id: "cycle-shop" } }]);
});

test("a refresh that cuts work off asks first, and the next one is safe again", async () => {
  const app = await openWindow({ fleet: fleet(pane("shop")), preview_arm: { would_end: ["the turn", "the draft"] } });
  await choose("When to refresh", "now");
  await click("Refresh");
  await shows("dialog", /This ends the turn and the draft/);
  expect(requests(app)).toEqual([]);
  await click("Restart");
  await click("Refresh");
  expect(requests(app).map(({ when }) => when)).toEqual(["now", "safe"]);
});

test("a refresh that would lose something is armed only once that loss is accepted", async () => {
  const losses = [{ name: "helper:node", text: "the agent depends on node", advice: "run that elsewhere" }];
  const preview_arm = ({ request }) =>
    request.accepted_losses.length > 0
      ? { would_end: [] }
      : Promise.reject({ refusal: "would_lose", losses, message: "" });
  const app = await openWindow({
    fleet: fleet(pane("shop", { refusal: "no", refusal_kind: "would_lose" })),
    preview_arm,
  });
  await click("Refresh shop");
  await shows("dialog", /The agent depends on node. To keep that, run that elsewhere/);
  await click("Cancel");
  expect([requests(app), text("[role=alert]")]).toEqual([[], ""]);
  await click("Refresh");
  await click("Accept the loss");
  expect(requests(app)).toMatchObject([{ accepted_losses: ["helper:node"] }]);
});

test("a restart's proof says what was compared", async () => {
  const compared = [
    { aspect: "permission_mode", likeness: "same", detail: "plan" },
    { aspect: "environment", likeness: "different", detail: "without its variable TEAM" },
  ];
  await openWindow({ cycles: [cycle("shop", "failed", { compared })] }, "cycles");
  await shows(
    "[aria-label=Comparison]",
    /Permission mode ?Same ?plan ?Environment ?Different ?without its variable TEAM/,
  );
});

test("pause, compact, resume and a refresh after a pause each send their request", async () => {
  const checkpoints = [{ id: "c1", at: null, state: "active", text: "- **Do not repeat:** The copy" }];
  const app = await openWindow({ fleet: fleet(pane("shop")), checkpoints });
  await click("Pause");
  await click("Compact…");
  await user.keyboard("the refunds");
  await click("Start");
  await click("Checkpoints");
  await shows("[aria-label=Checkpoints]", /Active.*Do not repeat: The copy/);
  await click("Resume from it");
  await choose("When to refresh", "after a pause");
  await click("Refresh");
  expect(requests(app)).toEqual([
    { ...plain, mode: "pause" },
    { ...plain, mode: "compact", focus: "the refunds" },
    { ...plain, mode: "resume" },
    { ...plain, mode: "refresh", checkpoint: true },
  ]);
});

test("a binding that the agent did not write is used only by a button that says so", async () => {
  const tracked = { session_id: "s", cwd: null, command: "claude", source: "cli", trusted: false, stale: false };
  const untrusted = pane("shop", { agent: null, tracked, refusal: "not trusted", refusal_kind: "untrusted_binding" });
  const app = await openWindow({ fleet: fleet(untrusted) });
  expect(screen.getByLabelText("Refresh shop").disabled).toBe(true);
  await click("Trust it and refresh");
  expect(requests(app)).toEqual([{ ...plain, mode: "refresh", trust_binding: true }]);
});

test("a chain shows its depth and its messages, newest first, and can be stopped", async () => {
  const chains = [{ session_id: "session-shop", depth: 2, max_depth: 2, waiting: 1, stopped_at: null }];
  const messages = [
    { id: "m1", text: "first", state: "delivered", left_at: 0, depth: 1 },
    { id: "m2", text: "<b>second", state: "waiting", left_at: 0, depth: null },
  ];
  const app = await openWindow({ fleet: fleet(pane("shop")), chains, messages });
  await shows("[data-pane]", /Messaging itself: 2 of at most 2/);
  await click("Messages");
  await shows("[aria-label=Messages]", /Waiting.*<b>second.*Delivered.*first/);
  await click("Stop the chain");
  expect(app.calls("stop_chain")).toEqual([{ session: "session-shop" }]);
});
