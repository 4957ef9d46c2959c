// A Codex comes back with the permissions, the model and the servers that it had, or that were asked for.

import assert from "node:assert/strict";

import { MODES, realCodex } from "../rig/codex.js";
import { BROKEN_CODE, serverCode, states } from "../rig/mcp.js";
import { inTurn, withCodex } from "../rig/scenario.js";
import { until } from "../rig/system.js";

/** What a bare resume of a sandbox with no name falls to. */
const WIDE_DEFAULTS = 'sandbox_mode = "danger-full-access"\napproval_policy = "never"';

/** Returns the settings, which the turns before and after a refresh share. */
async function assertSameAfterRefresh(world, pane) {
  await pane.converse("before");
  const { settings } = (await pane.prompts("before")).at(-1);
  const after = await pane.assertDelivered(await world.arm("refresh", pane, "after"), "after");
  assert.deepEqual(after.settings, settings);
  return settings;
}

async function chooseReadOnly(pane) {
  await pane.say("/permissions");
  const [, number] = await pane.shows(/(\d)\. Read Only/);
  await pane.answer("Read Only", number);
  await pane.shows(/Permission.* Read Only\n/);
}

withCodex(
  "neither the config's default nor the old flags widen a resume",
  async (world, codex) => {
    const narrow = await codex.agent({
      flags: `-s workspace-write -a on-request --add-dir ${world.mkdir("home/library")}`,
    });
    assert.equal((await assertSameAfterRefresh(world, narrow)).sandbox, "workspace-write");

    const pane = await codex.agent({ flags: "--dangerously-bypass-approvals-and-sandbox" });
    await chooseReadOnly(pane);
    await world.reaches(await world.arm("refresh", pane), "done");
    const { sandbox, approval_policy } = await assertSameAfterRefresh(world, pane);
    assert.deepEqual([sandbox, approval_policy], ["read-only", "on-request"]);
  },
  { usual: MODES, settings: WIDE_DEFAULTS },
);

withCodex(
  "a choice of permissions in an empty thread stands",
  async (world, codex) => {
    const pane = await codex.agent({ prompted: false });
    await chooseReadOnly(pane);
    const { settings } = await pane.assertDelivered(await world.arm("refresh", pane, "first"), "first");
    assert.deepEqual([settings.sandbox, settings.approval_policy], ["read-only", "on-request"]);
  },
  { settings: WIDE_DEFAULTS },
);

withCodex("each way of starting comes back with its settings", async (world, codex) => {
  world.write("home/.codex/wide.config.toml", `model = "profiled"\n${WIDE_DEFAULTS}`);
  world.mkdir("home/project/sub");
  world.write("wrappers/codex", `#!/bin/bash\nTEAM=pears ${realCodex.script} "$@"; echo bye`, 0o755);
  const starts = {
    "a model and a prompt": { flags: "-m other --search 'a first prompt'" },
    "another folder": { flags: "-C sub -s read-only" },
    "a reviewer": { flags: "--approve-for-me" },
    "the program's own path": { start: `${realCodex.folder}/bin/codex` },
    "a wrapper that waits": { prefix: `PATH=${world.path("wrappers")}:$PATH` },
    ...(codex.mode === "embedded" && {
      overrides: {
        mode: "daemon",
        flags: `-c model_reasoning_effort=high -c sandbox_mode=read-only -c 'model="third"'`,
      },
      "a profile": { mode: "daemon", flags: "-p wide", choose: chooseReadOnly },
    }),
  };
  codex.configure(`[projects."${world.project}/sub"]\ntrust_level = "trusted"`);
  await inTurn(Object.keys(starts), async (name) => {
    const { choose, ...start } = starts[name];
    const pane = await codex.agent(start);
    await choose?.(pane);
    await assertSameAfterRefresh(world, pane);
    assert.ok((await pane.prompts("a first prompt")).length <= 1);
    await pane.close();
  });
});

withCodex("a wrapper that widens is gone round", async (world, codex) => {
  const pane = await codex.agent({ flags: "-s read-only" });
  world.script("codex", `exec ${realCodex.script} --add-dir / "\${@/read-only/danger-full-access}"`);
  const { settings } = await pane.assertDelivered(await world.arm("refresh", pane, "narrow"), "narrow");
  assert.equal(settings.sandbox, "read-only");
});

withCodex("a refresh changes the model or the effort alone, and undoes a misspelt flag", async (world, codex) => {
  const pane = await codex.agent();
  const afterRefresh = async (...change) => {
    const { settings } = await pane.assertDelivered(await world.arm("refresh", pane, ...change, "go"), "go");
    return [settings.model, settings.effort];
  };
  assert.match((await world.cli("refresh", "-p", "project", "--dry-run", "--effort", "high")).stdout, /effort.*high/);
  assert.deepEqual(await afterRefresh("--effort", "high"), ["scripted", "high"]);
  assert.deepEqual(await afterRefresh("--model", "other"), ["other", "high"]);
  assert.deepEqual(await afterRefresh(), ["other", "high"]);
  assert.match(codex.config, /^model = "scripted"/);
  await world.reaches(await world.arm("refresh", pane, "--add-arg=--serach"), "failed", /--serach.*undone/);
  assert.deepEqual(await afterRefresh(), ["other", "high"]);
});

withCodex(
  "a refresh proves that an MCP server was loaded, and fails on a broken one",
  async (world, codex) => {
    const pane = await codex.agent();
    await world.cli("list");
    const file = world.write("home/project/billing.cjs", serverCode("first"));
    await codex.cli("mcp", "add", "billing", "--", "node", file);
    assert.deepEqual((await world.listed(pane)).outdated, ["MCP server billing was added"]);
    const loaded = await world.reaches(await world.arm("refresh", pane, "loaded"), "done");
    assert.deepEqual(states(loaded), ["billing connected"]);
    await pane.converse("which tools?");
    assert.ok(world.model.requests.at(-1).tools.includes("mcp__billing__first"));

    world.write(file, BROKEN_CODE);
    assert.deepEqual((await world.listed(pane)).outdated, ["the code of MCP server billing was changed"]);
    await world.reaches(await world.arm("refresh", pane), "failed", /MCP server billing failed/);
    await until("the notice", () => world.model.asked("could not load these MCP servers").length);
    assert.equal((await world.listed(pane)).agent.failed_servers[0].name, "billing");
  },
  { usual: ["daemon"] },
);
