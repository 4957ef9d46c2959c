// `scripts/screenshots.sh`: every screen in both themes, wide and narrow, on 20 real agents. It fails if axe finds a fault.

import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";

import { DARK, Desktop } from "./desktop.js";
import { addServer, serverCode } from "./mcp.js";
import { NO_RETRIES, SUBSCRIBER, watch } from "./night.js";
import { pause, pausesWith, setUp } from "./steering.js";
import { kill } from "./system.js";
import { CYCLE, FORM, KEY, QUESTION, row, UNDER_WAY } from "./window.js";
import { root, World } from "./world.js";

const IN_THE_MANUAL = ["agents-light", "agents-dark", "agent-light", "form-light", "report-light", "log-dark"];
const SIZES = { "": [1180, 780], "-narrow": [640, 780] };

/** What each agent said last. */
const LAST_WORDS = {
  analytics: "The funnel query now takes 0.4 s, down from 11 s.",
  api: "All 214 tests pass. Shall I open the pull request?",
  auth: "Sessions now expire after 30 days. Next is the refresh token.",
  billing: "The schema is migrated. Refunds still round the wrong way.",
  cli: "I have added --json to every command.",
  "design-system": "The new tokens are in. Six components still use the old grey.",
  "docs-site": "I am rewriting the install guide, starting with Linux.",
  emails: "The welcome email renders well in all five clients.",
  exports: "CSV export streams now, so memory stays flat.",
  i18n: "German and French are complete. Japanese lacks 41 strings.",
  infra: "The new certificates are ready to be installed.",
  ingest: "I found the duplicate rows. They come from the retry in the loader.",
  mobile: "The crash on rotation is fixed.",
  notifications: "Push works on both platforms.",
  onboarding: "The checklist is behind a flag, and off by default.",
  payments: "The webhook is idempotent now.",
  reports: "The monthly report matches the ledger to the cent.",
  search: "Indexing is three times as fast with batches of 500.",
  storefront: "The checkout flow is fixed, and has a test for the empty cart.",
  workers: "I am tracing the stuck jobs to their lock.",
};

async function populate(world) {
  world.exportAtLogin();
  const agents = {};
  for (const [index, [name, reply]] of Object.entries(LAST_WORDS).entries()) {
    Object.assign(world.model, { reply, inputTokens: 20_000 + ((index * 67_000) % 310_000) });
    const prefix = `CLAUDE_CODE_NO_FLICKER=1 ${NO_RETRIES} ${name === "reports" ? SUBSCRIBER : ""}`;
    agents[name] = await world.agent({
      name,
      prefix,
      cwd: world.mkdir(`home/project/${name}`),
      flags: "--permission-mode manual",
    });
  }
  await world.pane({ name: "shell" });
  const service = await watch(world, '[checks]\ntests = "make test"\n[flags]\nlibrary = ["--add-dir=../lib"]');

  const { storefront } = agents;
  world.model.reply = LAST_WORDS.storefront;
  pausesWith(world);
  for (const step of [90, 170, 280, "compact", 60, 190, 310, "handoff", 70, 140]) {
    world.model.inputTokens = 1000 * (Number(step) || 30);
    const args = Number(step) ? ["send", storefront, "Go on with the checkout."] : [step, storefront];
    await world.reaches(await world.arm(...args), "done");
  }
  addServer(world, "payments", serverCode("charge"), { folder: "home/project/storefront" });
  await world.reaches(
    await world.arm("refresh", storefront, "The payments server is loaded. Run the checkout tests."),
    "done",
  );

  await pause(world, agents.search);
  await world.reaches(await world.arm("park", agents.emails), "done");
  await agents.infra.say("{{bash:cp certificates/* /etc/ssl/private}}");
  await agents.ingest.say("{{bash:psql -c 'DELETE FROM events WHERE duplicate'}}");
  await agents.exports.say("{{error:529}}");
  await agents.reports.say("{{limit:7200}}");
  for (const name of ["docs-site", "workers", "auth", "billing"]) await agents[name].say("Go on. {{slow:900}}");
  for (const prompt of ["Fix the rounding of refunds.", "Then update the changelog."])
    await world.cli("send", "-p", "billing", "--queue", prompt);
  await world.cli("send", "-p", "infra", "--at", "07:30", "Check that the new certificates are being served.");
  await world.arm("refresh", agents["docs-site"], "Carry on with the guide.");
  for (const name of ["api", "cli", "i18n"])
    addServer(world, "linear", serverCode("issues"), { folder: `home/project/${name}` });
  await setUp(world);
  await kill((await agents.mobile.agent()).pid);
  await world.logs(/mobile crashed/);
  await kill(service.pid, "SIGTERM");
}

async function tour(window, suffix) {
  const faults = [];
  const shoot = async (name) => {
    await window.screenshot(name + suffix);
    faults.push(...(await window.violations()).map((fault) => `${name}${suffix}: ${fault}`));
  };
  const escape = (selector) => window.press(KEY.escape).then(() => window.gone(selector));

  await window.open("Agents");
  await window.shows(row("docs-site"), /Refresh: waiting/);
  await shoot("agents");
  for (const name of ["api", "cli"]) await window.click(`${row(name)} input`);
  await shoot("selected");
  await window.click("button", "Refresh…");
  await window.shows("[aria-label='Dry run']", /cli/);
  await shoot("form");
  await escape(FORM);
  await window.click("button", "Clear");

  await window.openAgent("storefront");
  await window.shows(CYCLE, /Steps/i);
  await window.shows(".screen", /checkout/);
  await shoot("agent");
  await window.click("button", "Binding");
  await window.click("button", "More");
  await window.shows("[role=menu]", /Park/);
  await shoot("menu");
  await escape("[role=menu]");
  await window.openAgent("infra");
  await window.shows(".screen", /Do you want/);
  await shoot("asking");
  await window.openAgent("docs-site");
  await window.click(`${UNDER_WAY} button`, "Proceed");
  await window.shows(QUESTION, /now\?/);
  await shoot("question");
  await escape(QUESTION);
  await window.openAgent("mobile");
  await shoot("lost");

  await window.press(KEY.control, "k");
  await window.keys("pa");
  await shoot("palette");
  await escape(FORM);
  await window.open("Report");
  await window.shows("[aria-label=Report]", /storefront/);
  await shoot("report");
  await window.open("Log");
  await window.click("[role=option]:last-child");
  await shoot("log");
  await window.open("Settings");
  await window.shows("[aria-label=Settings]", /Start at login/);
  await shoot("settings");
  return faults;
}

const world = await World.create();
const faults = [];
try {
  await populate(world);
  for (const [theme, env] of Object.entries({ light: {}, dark: DARK })) {
    const window = await Desktop.window(world, env);
    for (const [suffix, size] of Object.entries(SIZES)) {
      await window.resize(...size);
      faults.push(...(await tour(window, `-${theme}${suffix}`)));
    }
    await kill((await window.desktop.apps())[0].pid, "SIGTERM");
  }
} finally {
  await world.destroy();
}
for (const name of IN_THE_MANUAL) {
  fs.copyFileSync(path.join(root, `target/screenshots/${name}.png`), path.join(root, `docs/images/${name}.png`));
}
assert.deepEqual(faults, []);
