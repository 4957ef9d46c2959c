// `scripts/screenshots.sh`: every screen in both themes, wide and narrow, on real agents.

import fs from "node:fs";
import path from "node:path";

import { DARK, Desktop } from "./desktop.js";
import { populate } from "./sample.js";
import { agentRuns, pause, setUp } from "./steering.js";
import { kill } from "./system.js";
import { root, World } from "./world.js";

const IN_THE_MANUAL = ["panes-light", "panes-dark", "fleet-light", "cycles-light", "log-dark"];
const SIZES = { "": [1180, 780], "-narrow": [430, 700] };

async function tour(window, { idle, drafting, working, paused }, suffix) {
  const shoot = (name) => window.screenshot(name + suffix);
  const pick = async (pane, tab) => {
    await window.open("Panes");
    await window.click(`[data-pane='${pane.name}'] .row`);
    await window.click(".detail .tab", tab);
  };
  await pick(idle, "Cycle");
  await window.shows("[aria-label=Proof]", /reply/i);
  await shoot("panes");
  await window.click("button", "History");
  await shoot("history");
  await pick(working, "Screen");
  await window.shows("[aria-label=Screen]", /install guide/);
  await shoot("screen");
  await window.click("button", "Messages");
  await window.shows("[aria-label=Messages]", /Stop the chain/);
  await shoot("messages");
  await pick(paused, "Checkpoints");
  await window.shows("[aria-label=Checkpoints]", /Active/);
  await window.click("button", "Compact");
  await shoot("checkpoints");
  await pick(drafting, "Cycle");
  await window.shows("[aria-label=Cycle]", /draft/);
  await shoot("holding");
  await window.click("button", "Proceed");
  await shoot("confirm");
  await window.click("button", "Cancel");
  await window.open("Panes");
  await shoot("list");
  await window.open("Fleet");
  await window.shows("[aria-label=Agents]", /MCP server/);
  await shoot("fleet");
  await window.open("Cycles");
  await window.shows("[aria-label=Cycles]", /Done/);
  await shoot("cycles");
  await window.open("Log");
  await window.click("[role=option]:last-child");
  await shoot("log");
  await window.open("Settings");
  await window.shows("[aria-label=Settings]", /Start at login/);
  await shoot("settings");
}

const world = await World.create();
try {
  await setUp(world);
  const sample = await populate(world);
  const flags = "--permission-mode manual --name 'Speed up the search index'";
  sample.paused = await world.agent({ name: "search", cwd: world.mkdir("home/project/search"), flags });
  await pause(world, sample.paused);
  await sample.working.press("Escape");
  await sample.working.status("idle");
  await sample.working.press("C-u");
  world.model.rules = [[/^Stop hook/, "{{slow:300}}"]];
  await agentRuns(world, sample.working, "selfcycle message 'The install guide is done. Next: check its links.'");
  const prompt = "The new MCP server is loaded. Run the checkout tests again.";
  world.model.reply = "All 214 checkout tests pass with the new server. Next I will update the changelog.";
  await world.reaches(await world.arm("refresh", sample.drafting, "--when=now"), "done");
  await sample.drafting.ready();
  await sample.drafting.draft("and once that is merged, could you");
  await world.reaches(await world.arm("refresh", sample.drafting, "Carry on with the invoices."), "holding", /draft/);
  await world.cli("sweep", "--wait", "--pane", sample.paused.name);
  await sample.idle.assertDelivered(await world.arm("refresh", sample.idle, prompt), prompt);
  for (const name of ["storefront", "docs-site", "infra"]) {
    world.write(`home/project/${name}/.mcp.json`, { mcpServers: { linear: { command: "linear-mcp" } } });
  }
  const crashing = await world.agent({
    name: "mobile",
    cwd: world.mkdir("home/project/mobile"),
    flags: "--permission-mode manual",
  });
  await world.cli("list");
  await kill((await crashing.agent()).pid);
  for (const [theme, env] of Object.entries({ light: {}, dark: DARK })) {
    const window = await Desktop.window(world, env);
    for (const [suffix, size] of Object.entries(SIZES)) {
      await window.resize(...size);
      await tour(window, sample, `-${theme}${suffix}`);
    }
    await kill((await window.desktop.apps())[0].pid, "SIGTERM");
  }
} finally {
  await world.destroy();
}
for (const name of IN_THE_MANUAL) {
  fs.copyFileSync(path.join(root, `target/screenshots/${name}.png`), path.join(root, `docs/images/${name}.png`));
}
