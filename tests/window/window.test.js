import assert from "node:assert/strict";

import { populate } from "../rig/sample.js";
import { kill, until } from "../rig/system.js";
import { Window } from "../rig/window.js";
import { scenario } from "../rig/world.js";

const PANE = "[aria-label=Pane]";
const CYCLE = "[aria-label=Cycle]";
const LOG = "[role=log]";
const row = (pane) => `[data-pane='${pane.name}']`;

const newestCycle = (world, count = 1) =>
  until("a cycle", async () => (await world.json("status")).cycles.at(-count)?.id);

scenario("an agent appears by itself, and a click refreshes it with a prompt", (world) =>
  Window.during(world, async (window) => {
    await window.shows("main", /No panes yet/);
    await window.screenshot("empty");
    const pane = await world.agent();
    const before = await pane.agent();
    await window.shows(row(pane), /project\s+Idle/);
    await window.shows(PANE, new RegExp(`${before.version}[^]*${before.sessionId}[^]*${world.project}[^]*--resume`));
    await window.screenshot("first-pane");

    const text = `<b>bold</b> & "quoted"`;
    await window.type("textarea", text);
    await window.click(`${PANE} button`, "Refresh");
    await pane.assertDelivered(await newestCycle(world), text);
    const restarted = await pane.assertRestarted(before);
    await window.shows(CYCLE, /Done[^]*Prompt: <b>bold<\/b> & "quoted"/);
    await window.shows(LOG, /Restarting the agent[^]*prompt and reply in the transcript/);
    assert.equal(await window.evaluate("return document.querySelector('textarea').value"), "");

    await window.click(`${row(pane)} button`, "Refresh");
    await world.reaches(await newestCycle(world, 2), "done");
    await pane.assertRestarted(restarted);
    assert.equal(world.model.requests.length, 2);

    await window.type("textarea", "typed in");
    await window.click("button", "Send only");
    await pane.assertDelivered(await newestCycle(world, 3), "typed in");
  }),
);

for (const [theme, env] of [
  ["light", {}],
  ["dark", { GTK_THEME: "Adwaita:dark" }],
]) {
  scenario(`cycles from the CLI appear with a live log, and can be aborted or hurried (${theme})`, async (world) => {
    const { idle, drafting, working, shell } = await populate(world);
    const untouched = await drafting.agent();
    await idle.assertDelivered(await world.arm("refresh", idle, "Run the tests."), "Run the tests.");
    const body = async (window) => {
      const held = await world.arm("refresh", drafting, "The new MCP server is loaded. Carry on with the invoices.");
      await window.shows(`[data-cycle='${held}']`, /Refresh billing\s+Holding/);
      await window.shows(LOG, /Waiting for the draft[^]*a draft in the box/);
      await window.click(`${row(drafting)} .row`);
      await window.screenshot(`holding-${theme}`);
      await window.click("button", "Abort");
      await world.reaches(held, "aborted");
      await window.shows(LOG, /Aborted; nothing was touched/);
      await drafting.assertUntouched(untouched);

      const hurried = await world.arm("refresh", working, "sooner");
      await window.shows(CYCLE, /docs-site[^]*turn to end/);
      await window.click("button", "Stop waiting");
      await window.click(`${row(shell)} .row`);
      await window.shows(PANE, /No agent is running/);
      await window.screenshot(`confirm-${theme}`);
      assert.equal((await world.cycle(hurried)).state, "holding");
      await window.click("button", "Restart now");
      await working.assertDelivered(hurried, "sooner", { note: /interrupted/ });

      await window.click(`${row(idle)} .row`);
      await window.shows(CYCLE, /Refresh storefront\s+Done/);
      await window.shows(LOG, /Armed a refresh of tmux:%0[^]*Done/);
      await window.screenshot(`done-${theme}`);
    };
    await Window.during(world, body, { env });
  });
}

scenario("a refusal is shown and keeps the prompt, and a failure shows the pane as text", async (world) => {
  const pane = await world.agent();
  await Window.during(world, async (window) => {
    await window.type("textarea", "worth keeping");
    world.configure("[limits]\nhold_secs = 'long'");
    await window.click(`${PANE} button`, "Refresh");
    await window.shows("[role=alert]", /Bad config[^]*line 2/);

    world.configure("[limits]\nhold_secs = 1");
    await pane.draft("<img src=x>");
    await world.reaches(await world.arm("refresh", pane), "failed");
    await window.click("summary");
    await window.shows("pre", /<img src=x>/);

    world.script("claude", "exit 1");
    await window.click(`${PANE} button`, "Refresh");
    await window.shows("[role=alert]", /Nothing was touched: the program .* does not start/);
    assert.equal(await window.evaluate("return document.querySelector('textarea').value"), "worth keeping");
    await window.screenshot("refused");
  });
});

scenario("the app replaces a dead watchdog, and the cycle outlives the app", async (world) => {
  const pane = await world.agent();
  await pane.draft("x");
  const cycle = await world.arm("refresh", pane, "outlived");
  await Window.during(world, async (window) => {
    await kill((await world.cycle(cycle)).watchdog_pid);
    await window.shows(LOG, /watchdog had died/);
  });
  await pane.press("BSpace");
  await pane.assertDelivered(cycle, "outlived");
});
