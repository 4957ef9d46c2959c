import { expect, test } from "vitest";

import { actions } from "../src/actions.svelte";
import { latest } from "../src/latest.svelte";
import { view } from "../src/view.svelte";
import { button, click, openWindow, settled, startApp, text } from "./app.js";
import { fleet, pane } from "./samples.js";

const shop = pane("shop");

test("a relaunch is held up by a question, then by the answer's effect, and then by nothing", async () => {
  let finishArming;
  startApp({ arm: () => new Promise((resolve) => (finishArming = resolve)) });
  const arming = actions.arm(shop, "refresh", { when: "now" });
  await settled();
  expect(actions.relaunchBlocker).toMatch(/open question/);
  actions.question.answer(true);
  await settled();
  expect(actions.relaunchBlocker).toMatch(/last click/);
  finishArming();
  await arming;
  expect(actions.relaunchBlocker).toBeNull();
});

test("an unsent prompt holds a relaunch up only while its agent is listed", async () => {
  const app = await openWindow({ fleet: fleet(shop) });
  view.prompts[shop.agent_id] = "half a";
  expect(actions.relaunchBlocker).toBe("the prompt for shop to be sent or cleared");
  app.fleet = fleet();
  await app.announce("fleet");
  expect(actions.relaunchBlocker).toBeNull();
});

test("words that are typed while a cycle is being armed are kept", async () => {
  startApp({ arm: () => void (view.prompts[shop.agent_id] = "first, and more") });
  view.prompts[shop.agent_id] = "first";
  await actions.arm(shop, "send");
  expect(view.prompts[shop.agent_id]).toBe("first, and more");
});

test("a pause leaves the prompt for later", async () => {
  const app = startApp();
  view.prompts[shop.agent_id] = "for later";
  await actions.arm(shop, "pause");
  expect(app.calls("arm")).toMatchObject([{ request: { mode: "pause", prompt: null } }]);
  expect(view.prompts[shop.agent_id]).toBe("for later");
});

test("an abort that came too late is a failure", async () => {
  startApp({ abort: [{ cycle: "c", ok: false, message: "it has committed" }] });
  await actions.abort({ key: "agent" }, "c");
  expect(actions.failures.get("agent")).toEqual({
    key: "agent",
    refusal: null,
    losses: [],
    message: "it has committed",
  });
});

test("a slow call disables only its own agent's buttons, and its failure outlasts another agent's success", async () => {
  let refuse;
  const arm = ({ request }) => request.agent === shop.agent_id && new Promise((_, reject) => (refuse = reject));
  await openWindow({ fleet: fleet(shop, pane("docs")), arm });
  await click("Refresh shop");
  const disabled = async (...names) => (await Promise.all(names.map(button))).map((it) => it.disabled);
  expect(await disabled("Refresh shop", "Pause", "Refresh docs")).toEqual([true, true, false]);

  refuse({ refusal: "cannot_restart", losses: [], message: "no" });
  await click("Refresh docs");
  expect(text("[role=alert]")).toBe("shop: Nothing was touched: no Dismiss");
  expect(await disabled("Refresh shop")).toEqual([false]);
  await click("Dismiss");
  expect(text("[role=alert]")).toBe("");
});

test("only a path inside the home folder is shortened", async () => {
  await openWindow();
  const paths = ["/home/me", "/home/me/shop", "/home/meg"];
  expect(paths.map((path) => latest.shortPath(path))).toEqual(["~", "~/shop", "/home/meg"]);
});
