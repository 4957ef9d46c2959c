// The agent, not its pane, is what the window names, remembers and acts on.

import { expect, test } from "vitest";

import { button, choose, click, find, openWindow, shows, text, user } from "./app.js";
import { cycle, fleet, pane, shell, status } from "./samples.js";

const shop = pane("shop");
const successor = pane("shop", { agent_id: "agent-successor", name: "successor" });
const tracked = { mux: "cmux", session_id: "s", command: "claude", source: "cli", trusted: false, stale: false };

async function list(app, ...panes) {
  app.fleet = fleet(...panes);
  await app.announce("fleet");
}

test("names and statuses are the engine's, even where the newest cycle and the process say otherwise", async () => {
  const needy = pane("shop", { name: "shop-2", status: status("needs_you", "needs_you", "asks for you") });
  const cycles = [
    cycle("shop", "holding", { id: "newer", name: "shop-2", mode: "send" }),
    cycle("shop", "needs_person", { name: "shop-2" }),
  ];
  await openWindow({ fleet: fleet(pane("calm"), needy), cycles });
  await shows("[data-pane]", /^shop-2 Asks for you.*Send: the reason ?Refresh: the reason/);
  expect(text(".count")).toBe("1");
  await shows("[aria-label=Cycle]", /^Refresh shop-2 Needs you/);
  await click("Cycles");
  await shows("[aria-label=Cycles]", /^Send shop-2/);
});

test("a new agent in a pane gets neither the prompt, the history nor the haste of the one before", async () => {
  const app = await openWindow({ fleet: fleet(shop), cycles: [cycle("shop", "done")] });
  await shows("[aria-label=Cycle]", /Refresh shop/);
  await user.type(find("textarea"), "for shop");
  await choose("When to refresh", "now");
  await list(app, successor);
  await shows("main", /No cycles here yet/);
  await click("Refresh");
  expect(app.calls("arm")).toMatchObject([{ request: { agent: "agent-successor", prompt: null, when: "safe" } }]);

  await list(app, { ...shop, id: "tmux:new", key: "key-new" });
  expect(find("textarea").value).toBe("for shop");
  await shows("[aria-label=Cycle]", /Refresh shop/);
});

test("a pane with no agent has no history", async () => {
  await openWindow({ fleet: fleet(shell("bash")), cycles: [cycle("shop", "done")] });
  await shows("main", /No cycles here yet/);
});

test.each([
  ["stays with that agent once it has an id", [], "early"],
  ["does not pass to the pane's next agent", [shell("shop")], ""],
])("a prompt for an agent that is still starting %s", async (_, between, expected) => {
  const app = await openWindow({ fleet: fleet(pane("shop", { agent_id: null })) });
  await user.type(find("textarea"), "early");
  await list(app, ...between);
  await list(app, shop);
  expect(find("textarea").value).toBe(expected);
});

test("a refresh is for the agent that was on screen at the click, though another comes before the answer", async () => {
  const app = await openWindow({ fleet: fleet(shop) });
  await click("Exempt it");
  expect(app.calls("exempt")).toEqual([{ pane: "tmux:shop", agent: "agent-shop", exempt: true }]);
  await choose("When to refresh", "now");
  await click("Refresh");
  await list(app, successor);
  await click("Restart");
  expect(app.calls("arm")).toMatchObject([{ request: { agent: "agent-shop" } }]);
});

test.each([
  ["pane_in_use", "when it is safe", "Refresh", true],
  ["pane_in_use", "now", "Refresh", false],
  ["untrusted_binding", "when it is safe", "Trust it and refresh", false],
  ["cannot_restart", "now", "Refresh", true],
  ["unsupported", "now", "Refresh", true],
])("with the refusal %s and the choice %j, the button %j has disabled = %s", async (kind, when, label, disabled) => {
  await openWindow({ fleet: fleet(shell("shop", { tracked, refusal_kind: kind })) });
  await choose("When to refresh", when);
  expect((await button(label)).disabled).toBe(disabled);
});

test("a pane that is in use and also has an untrusted binding can be overruled twice", async () => {
  const arm = () => Promise.reject({ refusal: "untrusted_binding", message: "read its command" });
  const app = await openWindow({ fleet: fleet(shell("shop", { tracked, refusal_kind: "pane_in_use" })), arm });
  for (const label of ["Refresh", "Trust it and refresh"]) {
    await choose("When to refresh", "now");
    await click(label);
    await click("Restart");
  }
  expect(app.calls("arm").map(({ request }) => request.trust_binding)).toEqual([false, true]);
});

test("a resume binding is shown under the name of whichever multiplexer keeps it", async () => {
  await openWindow({ fleet: fleet(pane("shop", { tracked: { ...tracked, mux: "tmux" } })) });
  await shows("[aria-label=Pane]", /tmux's binding This conversation/);
});
