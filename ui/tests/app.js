// A stand-in for the app behind the window, and ways to use the window as a person would.

import { emit } from "@tauri-apps/api/event";
import { mockIPC } from "@tauri-apps/api/mocks";
import { cleanup, configure, render, screen, waitFor } from "@testing-library/svelte";
import userEvent from "@testing-library/user-event";
import { expect, onTestFinished, vi } from "vitest";

import App from "../src/App.svelte";
import { board } from "../src/board.svelte";
import { view } from "../src/view.svelte";
import * as samples from "./samples.js";

// Only a failing test waits this long, and a busy machine can stall a passing one for seconds.
configure({ asyncUtilTimeout: 5000 });

// Svelte finds a select's choice by `:checked`, which happy-dom matches only on inputs.
HTMLSelectElement.prototype.querySelector = function (selector) {
  if (selector === ":checked") return this.options[this.selectedIndex];
  return Element.prototype.querySelector.call(this, selector);
};

const FIRST_VIEW = JSON.stringify(view);

/** Runs everything that is waiting on a promise. */
export const settled = () => new Promise((resolve) => setTimeout(resolve));

/**
 * Each property of the result is the reply to the command of that name, or a function of the command's arguments.
 * `journal` holds the `cycles` and the `log` from which the commands that query them are answered.
 */
export function startApp({ cycles = [], log = [], ...replies } = {}) {
  const calls = [];
  const journal = { cycles, log };
  const app = {
    fleet: samples.fleet(),
    standing: samples.standing,
    settings: samples.settings,
    setup_state: "missing",
    destination: null,
    chains: [],
    sweeps: [],
    cycles: ({ pane }) => journal.cycles.filter(({ pane_key }) => !pane || pane_key === pane),
    cycle: ({ cycle }) => journal.cycles.find(({ id }) => id === cycle),
    events: ({ cycle, after, before = Infinity, most }) =>
      journal.log.filter((it) => it.id > after && it.id < before && (!cycle || it.cycle === cycle)).slice(-most),
    ...replies,
    journal,
    /** The arguments of each call of this command. */
    calls: (command) => calls.filter(([name]) => name === command).map(([, args]) => args),
    announce: (topic) => emit(topic).then(settled),
  };
  // As JSON, like the real thing, so that neither side holds the other's objects.
  const copy = (value) => JSON.parse(JSON.stringify(value ?? null));
  const answer = async (command, args) => {
    calls.push([command, copy(args)]);
    return copy(await (typeof app[command] === "function" ? app[command](args) : app[command]));
  };
  mockIPC(answer, { shouldMockEvents: true });

  Object.assign(view, JSON.parse(FIRST_VIEW));
  Object.assign(board, { fleet: null, cycles: [], chains: [], acting: false });
  board.standing = board.failure = board.outage = board.question = undefined;
  onTestFinished(async () => {
    cleanup();
    await settled();
    vi.restoreAllMocks();
  });
  return app;
}

/** Starts the stand-in, and opens the window on `page`. */
export async function openWindow(replies, page = "panes") {
  const app = startApp(replies);
  view.page = page;
  render(App);
  await settled();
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
