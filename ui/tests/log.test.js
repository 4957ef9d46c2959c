import { fireEvent } from "@testing-library/svelte";
import { expect, test, vi } from "vitest";

import { choose, click, find, openWindow, settled, shows, text, user } from "./app.js";
import { event, lines, pane, roster } from "./samples.js";

const LOG = "[aria-label=Log]";

const log = [
  event(1, { agent_id: "agent-calm", cycle: "c1", message: "Armed a refresh" }),
  event(2, { agent_id: "agent-hasty", level: "warn", message: "a draft is lost", excerpt: "<b>half a thought" }),
  event(3, { level: "error", message: "refused", seen: "no such pane" }),
];

async function scrollToTop() {
  // This DOM lays nothing out.
  vi.spyOn(find(LOG), "scrollHeight", "get").mockReturnValue(100_000);
  await fireEvent.scroll(find(LOG), { target: { scrollTop: 0 } });
  await settled();
}

test("a long log is read one page at a time: older pages on scrolling up, and new lines as they come", async () => {
  const app = await openWindow({ log: lines(450) }, "log");
  await shows(".footer", /^The newest 200 lines/);
  expect(app.calls("last_events")).toHaveLength(1);
  await scrollToTop();
  await shows(".footer", /^The newest 400 lines/);
  expect(text(LOG)).toMatch(/line 251 /);
  await scrollToTop();
  await scrollToTop();
  app.journal.log = lines(460);
  await app.announce("journal");
  await shows(".footer", /^460 lines/);
  expect(app.calls("last_events").map(({ before }) => before)).toEqual([null, 251, 51]);
  expect(app.calls("events_after").map(({ after }) => after)).toEqual([450]);
});

test("after a flood of new lines the page skips to the newest, and an older page that was on its way is dropped", async () => {
  const app = await openWindow({ log: lines(450) }, "log");
  const lastEvents = app.last_events;
  let answer;
  app.last_events = (params) =>
    params.before ? new Promise((resolve) => (answer = () => resolve(lastEvents(params)))) : lastEvents(params);
  await scrollToTop();
  app.journal.log = lines(5000);
  await app.announce("journal");
  answer();
  await click(/Follow again/);
  await shows(LOG, /line 5000$/);
  expect(text(".footer")).toMatch(/^The newest 200 lines/);
});

test("a slow answer to an older filter does not replace the lines of a newer one", async () => {
  const app = await openWindow({ log: lines(30) }, "log");
  const lastEvents = app.last_events;
  const answers = {};
  app.last_events = (params) =>
    new Promise((resolve) => (answers[params.filter.text] = () => resolve(lastEvents(params))));
  await user.type(find("[type=search]"), "27");
  expect(text(".footer")).toMatch(/^30 lines/);
  for (const filter of ["27", "2"]) {
    answers[filter]();
    await settled();
    expect(text(".footer")).toMatch(/^1 line /);
  }
});

test("a filter that the engine rejects is explained", async () => {
  const app = await openWindow({ log }, "log");
  app.last_events = () => Promise.reject({ refusal: null, message: "the text is too long" });
  await user.type(find("[type=search]"), "x");
  await shows("[role=alert]", /^The text is too long/);
});

test("the page shows a picked line as text, and has the engine copy and export what matches", async () => {
  const replies = { export_log: "/saved.log", log_text: "as the engine writes it" };
  const app = await openWindow({ log, roster: roster(pane("calm"), pane("hasty")), ...replies }, "log");
  await choose("Filter by agent", "hasty");
  await choose("Filter by level", "Warnings and errors");
  await user.type(find("[type=search]"), "draft");
  await shows(".footer", /^1 line /);
  const filter = {
    agent: "agent-hasty",
    host: "local",
    level: "warn",
    text: "draft",
    cycle: null,
    notices_only: false,
  };
  expect(app.calls("last_events").at(-1).filter).toEqual(filter);
  await user.click(find("[role=option]"));
  await shows("[aria-label='Picked line']", /a draft is lost.*<b>half a thought/);

  const write = vi.spyOn(navigator.clipboard, "write").mockResolvedValue();
  await click("Copy");
  const [[item]] = write.mock.calls[0];
  expect(await (await item.getType("text/plain")).text()).toBe("as the engine writes it");
  expect(app.calls("log_text")).toEqual([{ filter, most: 10_000 }]);
  await click("Export");
  await shows(".footer", /Saved to \/saved.log/);
  expect(app.calls("export_log")).toEqual([{ filter }]);
});

test("scrolling up pauses the log, and it follows again when asked", async () => {
  const app = await openWindow({ log: lines(100) }, "log");
  await shows(LOG, /line 100$/);
  await scrollToTop();
  app.journal.log = lines(101);
  await app.announce("journal");
  await shows(".footer", /^101 lines Paused/);
  expect(text("[role=option]")).toMatch(/line 1$/);
  await click(/Follow again/);
  await shows(LOG, /line 101$/);
});
