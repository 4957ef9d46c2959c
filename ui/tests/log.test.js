import { fireEvent } from "@testing-library/svelte";
import { expect, test, vi } from "vitest";

import { Logbook } from "../src/log/logbook.svelte";
import { choose, click, find, openWindow, settled, shows, startApp, text, user } from "./app.js";
import { event, fleet, lines, pane } from "./samples.js";

const LOG = "[aria-label=Log]";

const log = [
  event(1, { pane_key: "key-calm", cycle: "c1", message: "Armed a refresh" }),
  event(2, { pane_key: "key-hasty", level: "warn", message: "a draft is lost", excerpt: "<b>half a thought" }),
  event(3, { level: "error", message: "refused", seen: "no such pane" }),
];

async function logbookOf(log) {
  const [app, logbook] = [startApp({ log }), new Logbook()];
  logbook.follow();
  await settled();
  return { app, logbook };
}

test("the logbook reads a long log in pages, and then only what is new, each line once", async () => {
  const { app, logbook } = await logbookOf(lines(4500));
  app.journal.log = lines(7000);
  await app.announce("journal");
  expect(logbook.loading).toBe(false);
  expect(logbook.lines.map(({ id }) => id).join()).toBe(app.journal.log.map(({ id }) => id).join());
  expect(app.calls("events").map(({ after, before }) => before ?? after)).toEqual([0, 2501, 501, 4500]);
});

test.each([
  [{}, [1, 2, 3]],
  [{ pane: "key-calm" }, [1]],
  [{ level: "warn" }, [2, 3]],
  [{ level: "error" }, [3]],
  [{ text: "aRMED A" }, [1]],
  [{ text: "c1" }, [1]],
  [{ text: "thought" }, [2]],
  [{ text: "such pane" }, [3]],
  [{ text: "armed", level: "warn" }, []],
])("the filter %j matches lines %j", async (filter, ids) => {
  const { logbook } = await logbookOf(log);
  expect(logbook.matching({ pane: null, level: "info", text: "", ...filter }).map(({ id }) => id)).toEqual(ids);
});

test("the page shows a picked line as text, and copies and exports what matches", async () => {
  const app = await openWindow({ log, fleet: fleet(pane("calm"), pane("hasty")), export_log: "/saved.log" }, "log");
  await choose("Filter by pane", "hasty");
  await choose("Filter by level", "Warnings and errors");
  await user.type(find("[type=search]"), "draft");
  await shows("footer", /^1 line /);
  await user.click(find("[role=option]"));
  await shows("[aria-label='Picked line']", /a draft is lost.*<b>half a thought/);

  const copy = vi.spyOn(navigator.clipboard, "writeText");
  await click("Copy");
  expect(copy.mock.calls).toEqual([["1970-01-01T00:00:02.000Z - warn a draft is lost\n      | <b>half a thought"]]);
  await click("Export");
  await shows("footer", /Saved to \/saved.log/);
  expect(app.calls("export_log")).toEqual([{ pane: "key-hasty", level: "warn", text: "draft" }]);
});

test("scrolling up pauses the log, and it follows again when asked", async () => {
  const app = await openWindow({ log: lines(100) }, "log");
  await shows(LOG, /line 100$/);
  // This DOM lays nothing out.
  vi.spyOn(find(LOG), "scrollHeight", "get").mockReturnValue(2200);
  await fireEvent.scroll(find(LOG), { target: { scrollTop: 0 } });
  app.journal.log = lines(101);
  await app.announce("journal");
  await shows("footer", /^101 lines Paused/);
  expect(text("[role=option]")).toMatch(/line 1$/);
  await click(/Follow again/);
  await shows(LOG, /line 101$/);
});
