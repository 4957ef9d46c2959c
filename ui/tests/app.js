// A stand-in for the app behind the window, and ways to use the window as a person would.

import { emit } from "@tauri-apps/api/event";
import { mockIPC } from "@tauri-apps/api/mocks";
import { cleanup, configure, render, screen, waitFor } from "@testing-library/svelte";
import userEvent from "@testing-library/user-event";
import { expect, onTestFinished, vi } from "vitest";

import App from "../src/App.svelte";
import { actions } from "../src/actions.svelte";
import { form } from "../src/jobs/form.svelte";
import { defaultView, view } from "../src/view.svelte";
import * as samples from "./samples.js";

// Only a failing test waits this long, and a busy machine can stall a passing one for seconds.
configure({ asyncUtilTimeout: 5000 });

// Svelte finds a select's choice by `:checked`, which happy-dom matches only on inputs.
HTMLSelectElement.prototype.querySelector = function (selector) {
  if (selector === ":checked") return this.options[this.selectedIndex];
  return Element.prototype.querySelector.call(this, selector);
};

/** Runs everything that is waiting on a promise. */
export const settled = () => new Promise((resolve) => setTimeout(resolve));

/**
 * Each property of the result is the reply to the call of that name, or a function of the call's parameters.
 * `journal` holds the `cycles` and the `log` from which the calls that query them are answered.
 */
export function startApp({ cycles = [], log = [], ...replies } = {}) {
  const calls = [];
  const journal = { cycles, log };
  const matching = ({ cycle, agent, text }) =>
    journal.log.filter(
      (it) => (!cycle || it.cycle === cycle) && (!agent || it.agent_id === agent) && it.message.includes(text),
    );
  const app = {
    roster: samples.roster(),
    queue: [],
    styled_screen: [],
    checkpoints_of: [],
    messages: [],
    context_sizes: [],
    doctor: { checks: [] },
    arm: { cycle: "armed", waiting_for: "its turn" },
    status: samples.serviceStatus,
    home: "/home/me",
    settings: samples.settings,
    plugin_state: "missing",
    chains: [],
    sweeps: [],
    preview_arm: { would_end: [] },
    cycles: ({ agent }) => journal.cycles.filter(({ agent_id }) => !agent || agent_id === agent),
    cycle: ({ id }) => journal.cycles.find((cycle) => cycle.id === id),
    last_events: ({ filter, before, most }) =>
      matching(filter)
        .filter(({ id }) => id < (before ?? Infinity))
        .slice(-most),
    events_after: ({ filter, after, most }) =>
      matching(filter)
        .filter(({ id }) => id > after)
        .slice(0, most),
    ...replies,
    journal,
    /** The parameters of each call of this name. */
    calls: (call) => calls.filter(([name]) => name === call).map(([, params]) => params),
    announce: (topic) => emit(topic).then(settled),
  };
  // As JSON, like the real thing, so that neither side holds the other's objects.
  const copy = (value) => JSON.parse(JSON.stringify(value ?? null));
  const answer = async (_command, { request: { call, params } }) => {
    calls.push([call, copy(params)]);
    const reply = copy(await (typeof app[call] === "function" ? app[call](params) : app[call]));
    return call === "roster" && reply ? { version: 1, keys: reply.agents.map(({ key }) => key), roster: reply } : reply;
  };
  mockIPC(answer, { shouldMockEvents: true });

  Object.assign(view, defaultView());
  Object.assign(actions, { running: [], questions: [] });
  actions.answers.clear();
  form.order = undefined;
  onTestFinished(async () => {
    cleanup();
    await settled();
    vi.restoreAllMocks();
  });
  return app;
}

export async function renderWindow() {
  render(App);
  await settled();
}

/** Starts the stand-in, and opens the window on `page`. */
export async function openWindow(replies, page = "agents") {
  const app = startApp(replies);
  view.page = page;
  await renderWindow();
  return app;
}

export const user = userEvent.setup();

export const find = (selector) => document.querySelector(selector);

export const text = (selector) => find(selector)?.textContent.replace(/\s+/g, " ").trim() ?? "";

export const shows = (selector, pattern) => waitFor(() => expect(text(selector)).toMatch(pattern));

export const button = (name) => screen.findByRole("button", { name });

export async function click(name) {
  await user.click(await button(name));
}

export async function choose(label, option) {
  await user.selectOptions(screen.getByLabelText(label), screen.getByRole("option", { name: option }));
}
