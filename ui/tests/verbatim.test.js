import { expect, test } from "vitest";

const sources = import.meta.glob("../src/**/*.svelte", { query: "?raw", import: "default", eager: true });

test("no field of free text lets the system correct what is typed", () => {
  const fields = Object.values(sources).flatMap((source) => source.match(/<(input|textarea)\b(=>|[^>])*>/g) ?? []);
  const freeText = fields.filter((field) => !/type="(checkbox|number|radio)"/.test(field));
  expect(freeText.length).toBeGreaterThan(4);
  expect(freeText.filter((field) => !field.includes("{...verbatim}"))).toEqual([]);
});
