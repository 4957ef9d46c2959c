import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";

import { Desktop } from "../rig/desktop.js";
import { agentRuns, pausesWith, CHECKPOINT, setUp } from "../rig/steering.js";
import { until } from "../rig/system.js";
import { API_KEY } from "../rig/world.js";
import { AGENT, CYCLE } from "../rig/window.js";
import { inCmux } from "./scenario.js";

inCmux("no planted secret is in a file of ours, any JSON, a notification, the window or an export", async (world) => {
  const secrets = {
    variable: "plum-tree-77",
    flag: "medlar-jam-88",
    shaped: `ghp_${"a1".repeat(18)}`,
    key: API_KEY,
    token: world.cmux.token,
  };
  const all = Object.values(secrets).join(" and ");
  await setUp(world);
  const pane = await world.agent({
    prefix: `DEPLOY_TOKEN=${secrets.variable}`,
    flags: `--permission-mode manual --allowedTools Bash --settings '{"env":{"SERVICE_KEY":"${secrets.flag}"}}' --name ${secrets.variable}`,
  });
  const desktop = await Desktop.start(world);
  await desktop.launch();
  const window = await desktop.window();

  await agentRuns(world, pane, `selfcycle message '${all}'`);
  await until("the message", () => world.model.asked(secrets.shaped).length);
  pausesWith(world, `{{say:${CHECKPOINT} ${all}}}`);
  await world.reaches(await world.arm("pause", pane, "--checkpoint"), "done");
  await world.reaches(await world.arm("send", pane, `{{say:${all}}}`), "done");
  await world.cli("sweep", "--wait", all);
  await pane.ready();
  await pane.draft(all);
  const forced = await world.arm("refresh", pane, "--when", "now", all);
  await world.reaches(forced, "done");
  const failed = await world.arm("refresh", pane, "--check", `env; echo ${all}; exit 1`);
  await world.reaches(failed, "failed", /was told/);
  await desktop.notified(/failed/);
  const told = [desktop.notifications, await desktop.tray.items()];

  // A page that is still empty has no secret either, so each is read once it shows its data.
  const pages = {};
  const read = async (name, selector, data, { quotesSecrets = true } = {}) => {
    const { input: text } = await window.shows(selector, data);
    pages[`${name} in the window`] = await window.evaluate("return document.body.innerHTML");
    if (quotesSecrets) assert.match(text, /\[redacted\]/, name);
  };
  await read("the list", "[aria-label=Agents]", /project/, { quotesSecrets: false });
  await window.openAgent("project");
  await window.click("button", "Binding");
  await read("the binding", "[aria-label=Binding]", /--settings/);
  await read("the screen", ".screen", / and /);
  await read("a failure", CYCLE, /was told[^]*redacted/);
  await read("the timeline", AGENT, /(?=[^]*Checkpoint)(?=[^]*Message\s+Delivered)/);
  await window.click(`[data-entry='${forced}'] button`);
  await read("a proof", `[data-entry='${forced}']`, /as the transcript has it/i);
  await window.open("Report");
  await read("the report", "main", /project[^]*1 of 1 done/, { quotesSecrets: false });
  await window.open("Log");
  await window.shows(".footer", /^(The newest )?\d+ lines\s+Following/);
  pages["the end of the log"] = await window.evaluate("return document.body.innerHTML");
  await window.type("[type=search]", "discards this draft");
  await window.shows(".footer", /^1 line/);
  await window.click("[role=option]");
  await read("Log", "[aria-label='Picked line']", /discards this draft/);
  await window.replace("[type=search]", "");
  await window.shows(".footer", /^(The newest )?\d+ lines/);
  await window.click("button", "Export");
  const [, exported] = await window.shows(".footer", /Saved to (\S+)\./);

  const ofPane = ["screen", "checkpoints", "chain"].map((command) => [command, "--pane", pane.name]);
  const commands = [
    ["list"],
    ["status"],
    ["status", failed],
    ["logs"],
    ["doctor"],
    ["doctor", "--probe"],
    ["sweep", "--dry-run"],
    ...ofPane,
  ];
  const printed = [];
  for (const args of commands) printed.push(await world.cli("--json", ...args));
  // A restore needs an agent's flags exactly, so its file of flags keeps even a `--name` that is a secret.
  const files = {};
  for (const name of fs.readdirSync(world.state, { recursive: true })) {
    const file = path.join(world.state, name);
    if (!fs.statSync(file, { throwIfNoEntry: false })?.isFile()) continue;
    const text = world.read(file);
    files[name] = name.startsWith("flags/") ? text.replace(`"--name","${secrets.variable}"`, "") : text;
  }
  const places = {
    // Each file is a place of its own too, so that a failure names the file.
    ...files,
    files: Object.values(files),
    printed,
    told,
    ...pages,
    exported: world.read(exported),
    sidebar: (await world.cmux.state()).statuses,
  };
  for (const [place, content] of Object.entries(places)) {
    const text = JSON.stringify(content).replace(/\\+n|[\s|]/g, "");
    assert.deepEqual(
      Object.keys(secrets).filter((name) => text.includes(secrets[name])),
      [],
      place,
    );
    if (place !== "sidebar" && !(place in pages) && !(place in files)) assert.match(text, /\[redacted\]/, place);
  }
});
