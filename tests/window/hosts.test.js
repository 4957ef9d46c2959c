import assert from "node:assert/strict";

import { Desktop } from "../rig/desktop.js";
import { agentNamed, host } from "../rig/hosts.js";
import { AGENT, row, TOP_LINE } from "../rig/window.js";
import { scenario } from "./scenario.js";

const BANNER = "[aria-label='Unreachable hosts']";

scenario("the window and the tray show and steer a host's agent, and miss nothing while it is away", async (world) => {
  const box = await host(world, "box");
  const [here, there] = await Promise.all([agentNamed(world, "api"), agentNamed(box, "api")]);
  const before = [await here.agent(), await there.agent()];
  const window = await Desktop.window(world);
  const { desktop } = window;

  await window.openAgent("box/api");
  await window.shows(`${AGENT} [aria-label=Screen]`, /hello/);
  await window.type(`${AGENT} textarea`, "{{hold:turn}}{{say:Held and released.}}");
  await window.click(`${AGENT} form .primary`);
  await there.status("busy");
  await window.shows(`${AGENT} .head`, /Working/);
  await window.screenshot("host-agent");

  box.link.goDown();
  await window.shows(BANNER, /^box is unreachable: .* Last seen/);
  await window.shows(`${AGENT} [aria-label=Lead]`, /does not answer/);
  await window.screenshot("host-agent-unreachable");
  await window.open("Agents");
  await window.shows(row("box/api"), /Unreachable[^]*Last seen: working$/);
  await desktop.tray.shows(/^box is unreachable…$/);
  await window.screenshot("host-unreachable");
  assert.deepEqual(await window.violations(), []);
  box.model.release("turn");
  await box.reaches(await box.nthCycle(), "done");
  await box.cli("refresh", "-p", "api", "--wait");

  box.link.comeBack();
  await window.gone(BANNER);
  await desktop.notified(/^(box\/api: refresh done|2 cycles: 2 done)$/);
  await window.shows(row("box/api"), /Idle[^]*Held and released/);

  before[1] = await there.agent();
  await window.click("[aria-label='Select all']");
  await window.click(`${TOP_LINE} button`, "Refresh");
  await window.submit();
  await window.shows(TOP_LINE, /Refresh done: 2 of 2 done/);
  await Promise.all([here, there].map((pane, index) => pane.assertRestarted(before[index])));

  await window.openAgent("box/api");
  await window.click(`${AGENT} summary`, "Steps");
  await window.click(`${AGENT} button`, "Show in the log");
  await window.shows("[aria-label=Log]", /box\/api[^]*armed a refresh/);
  await window.choose("[aria-label=Machine]", "local");
  await window.shows("main", /No line matches/);
  await window.replace("[aria-label='Filter by text']", "");
  await window.choose("[aria-label=Machine]", "box");
  await window.shows("[aria-label=Log]", /box\/api/);
  await window.screenshot("host-log");
  await window.open("Report");
  await window.shows("[aria-label=Sweep]", /api[^]*box\/api/);
  await window.shows("[aria-label=Report]", /api[^]*box\/api/);
  await window.screenshot("host-report");
  assert.equal(desktop.notifications.filter(({ title }) => /box\/api: refresh done|2 cycles/.test(title)).length, 1);
});
