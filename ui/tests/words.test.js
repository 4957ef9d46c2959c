import { expect, test } from "vitest";

import { describeChain, duration, plainTitle, sentence, tokens } from "../src/words";

test.each([
  [duration, -5, "0 ms"],
  [duration, 999, "999 ms"],
  [duration, 1500, "1.5 s"],
  [duration, 59_999, "59 s"],
  [duration, 60_000, "1 min"],
  [duration, 90_000, "1 min 30 s"],
  [duration, 3_600_000, "1 h"],
  [duration, 5_400_000, "1 h 30 min"],
  [tokens, 999, "999"],
  [tokens, 21_600, "22k"],
  [sentence, "the pane has gone", "The pane has gone"],
  [sentence, "tmux has gone", "tmux has gone"],
  [plainTitle, "✳ Écrire", "Écrire"],
  [plainTitle, "~/shop", "~/shop"],
])("%o of %j is %j", (words, value, expected) => {
  expect(words(value)).toBe(expected);
});

test.each([
  ["1 message waits for a turn's end", { waiting: 1 }],
  ["2 messages wait for a turn's end", { waiting: 2 }],
  ["Messaging itself: 2 of at most 5", { depth: 2 }],
  ["Its chain is stopped until you speak to it", { depth: 2, stopped_at: 1 }],
])("a chain can read as %s", (expected, chain) => {
  expect(describeChain({ depth: 0, max_depth: 5, waiting: 0, stopped_at: null, ...chain })).toBe(expected);
});
