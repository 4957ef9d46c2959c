import { expect, test } from "vitest";

import { drawnRows, ROW_PX } from "../src/agents/drawn-rows";

const range = (from, to) => Array.from({ length: to - from + 1 }, (_, index) => from + index);

test("a short list is drawn whole", () => {
  expect(drawnRows(50, 0, 0, [])).toEqual(range(0, 49));
});

test("a long list has the rows in view, and every row that one key leads to", () => {
  expect(drawnRows(1000, 500 * ROW_PX, 10 * ROW_PX, [30, -1])).toEqual([0, 29, 30, 31, ...range(496, 513), 999]);
});

test("a list that a search has shortened is drawn at its end", () => {
  expect(drawnRows(100, 900 * ROW_PX, 10 * ROW_PX, [])).toEqual([0, ...range(82, 99)]);
});
