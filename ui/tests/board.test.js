import { expect, test } from "vitest";

import { board } from "../src/board.svelte";
import { view } from "../src/view.svelte";
import { settled, startApp } from "./app.js";
import { cycle, fleet, pane, standing } from "./samples.js";

const shop = pane("shop");

test("a relaunch is held up by a question, then by the answer's effect, and then by nothing", async () => {
  let finishArming;
  startApp({ arm: () => new Promise((resolve) => (finishArming = resolve)) });
  const arming = board.arm(shop, "refresh", { when: "now" });
  expect(board.occupied).toMatch(/open question/);
  board.question.answer(true);
  await settled();
  expect(board.occupied).toMatch(/last click/);
  finishArming();
  await arming;
  expect(board.occupied).toBeNull();
});

test("an unsent prompt holds a relaunch up only while its pane is there", () => {
  startApp();
  view.prompts[shop.key] = "half a";
  board.fleet = fleet(shop);
  expect(board.occupied).toBe("the prompt for shop to be sent or cleared");
  board.fleet = fleet();
  expect(board.occupied).toBeNull();
});

test("words that are typed while a cycle is being armed are kept", async () => {
  startApp({ arm: () => void (view.prompts[shop.key] = "first, and more") });
  view.prompts[shop.key] = "first";
  await board.arm(shop, "send");
  expect(view.prompts[shop.key]).toBe("first, and more");
});

test("a pause leaves the prompt for later", async () => {
  const app = startApp();
  view.prompts[shop.key] = "for later";
  await board.arm(shop, "pause");
  expect(app.calls("arm")).toMatchObject([{ request: { mode: "pause", prompt: null } }]);
  expect(view.prompts[shop.key]).toBe("for later");
});

test("an abort that came too late is a failure", async () => {
  startApp({ abort: [{ cycle: "c", ok: false, message: "it has committed" }] });
  await board.abort({ id: "c" });
  expect(board.failure).toEqual({ refused: false, message: "it has committed" });
});

test("a lost agent needs a person until a cycle is bringing it back", () => {
  startApp();
  const lost = pane("shop", { agent: null, lost: "crashed" });
  expect(board.needsPerson(lost)).toBe(true);
  board.cycles = [cycle("shop", "running")];
  expect(board.needsPerson(lost)).toBe(false);
});

test("only a path inside the home folder is shortened", () => {
  startApp();
  board.standing = standing;
  const paths = ["/home/me", "/home/me/shop", "/home/meg"];
  expect(paths.map((path) => board.fromHome(path))).toEqual(["~", "~/shop", "/home/meg"]);
});
