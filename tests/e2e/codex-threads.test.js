// Which thread a pane of Codex shows, and what becomes of a Codex that has ended.

import assert from "node:assert/strict";

import { armSweep, sweepSays } from "../rig/fleet.js";
import { withCodex } from "../rig/scenario.js";
import { descendants, find, kill, processes, signal, until } from "../rig/system.js";

const boundTo = (world, pane, thread = pane.thread) =>
  until(`the binding to be ${thread}`, async () => (await world.listed(pane)).binding?.session_id === thread);

withCodex(
  "a pane is followed through /new, and a fork is refused until its name or its title tells it apart",
  async (world, codex) => {
    const [other, pane] = [await codex.agent(), await codex.agent()];
    const { agent_id } = await world.listed(pane);
    await pane.opensThread(() => pane.say("/new"));
    await boundTo(world, pane);
    await pane.ready();
    await pane.assertDelivered(await world.arm("send", pane, "in the new thread"), "in the new thread");
    await pane.converse("named by now");
    assert.equal((await world.listed(pane)).agent_id, agent_id);

    await pane.opensThread(() => pane.say("/fork"));
    await until("the refusal", async () =>
      /cannot tell which.*\/rename.*selfcycle setup/.test((await world.listed(pane)).refusal),
    );
    assert.equal((await world.cli("send", "--pane", pane.name, "to neither")).code, 3);
    await pane.ready();
    await pane.say("/rename The fork");
    await boundTo(world, pane);
    await pane.assertDelivered(await world.arm("refresh", pane, "in the fork"), "in the fork");
    assert.equal((await other.prompts()).length, 1);
  },
  { usual: ["daemon"] },
);

withCodex(
  "after setup, namesakes and forks are told apart, and its removal leaves the config as it was",
  async (world, codex) => {
    const first = await codex.agent({ prompted: "{{title:Same}}" });
    const config = codex.config;
    assert.equal((await world.cli("setup")).code, 0);
    assert.match((await world.cli("setup")).stdout, /nothing changed/);
    const pane = await codex.agent({ flags: "--dangerously-bypass-hook-trust", prompted: "{{title:Same}}" });
    await boundTo(world, pane);
    await pane.opensThread(() => pane.say("/fork"));
    await boundTo(world, pane);
    await pane.ready();
    await pane.assertDelivered(await world.arm("send", pane, "in the fork"), "in the fork");
    assert.equal((await first.prompts()).length, 1);

    assert.equal((await world.cli("setup", "--remove")).code, 0);
    // Codex itself counts how often it has shown a tip.
    const settings = (text) =>
      text
        .replace(/^"gpt.*= \d+$/m, "")
        .replace(/\n+/g, "\n")
        .trim();
    assert.equal(settings(codex.config), settings(config));
    assert.ok(!world.exists("home/.codex/selfcycle"));
  },
);

withCodex(
  "a pane that switches to another's thread is followed there, and neither is refreshed",
  async (world, codex) => {
    const [owner, pane] = [await codex.agent(), await codex.agent()];
    await pane.say(`/resume ${owner.thread}`);
    await boundTo(world, pane, owner.thread);
    for (const viewer of [owner, pane])
      assert.match((await world.cli("refresh", "--pane", viewer.name)).stdout, /shows this thread too/);
  },
  { modes: ["daemon"] },
);

withCodex(
  "a refresh that only joins the old thread fails, and withholds its prompt",
  async (world, codex) => {
    const pane = await codex.agent();
    // A viewer in no pane, as an editor would be.
    const hidden = await codex.agent({
      server: ["-S", world.path("hidden.sock")],
      flags: `resume ${pane.thread}`,
      prompted: false,
      prefix: `CODEX_HOME=${codex.home} HOME=${world.mkdir("elsewhere")}`,
    });
    const cycle = await world.arm("refresh", { name: `tmux:default:${pane.id}` }, "never");
    await world.reaches(cycle, "failed", /without loading its conversation anew/);
    await hidden.assertNotDelivered(cycle);
  },
  { modes: ["daemon"] },
);

withCodex(
  "a killed Codex is lost and comes back, and one that a person has closed is not",
  async (world, codex) => {
    world.exportAtLogin();
    const pane = await codex.agent({ flags: "-s read-only" });
    for (const startedBy of ["a person", "our launcher", "a killed launcher"]) {
      const before = await pane.ready();
      if (startedBy === "a killed launcher") {
        await kill((await find((await find(before.pid)).parent)).parent);
        await world.logs(/another waits beside agent/);
      }
      await world.cli("list");
      await kill(before.pid);
      await until(
        `the loss of what ${startedBy} started`,
        async () => (await world.listed(pane)).lost === "crashed or was killed",
      );
      const prompt = `back from ${startedBy}`;
      assert.equal(
        (await pane.assertDelivered(await world.arm("refresh", pane, prompt), prompt)).settings.sandbox,
        "read-only",
      );
    }
    const byHand = await codex.agent();
    await world.cli("list");
    for (const closed of [pane, byHand]) {
      await closed.ready();
      await closed.say("/quit");
      await closed.shows(/shell\$\n$/);
    }
    assert.deepEqual((await world.json("list")).lost, []);
  },
  { usual: ["daemon"] },
);

withCodex(
  "after a reboot each is restored in its mode, and one in mid-turn is told to carry on",
  async (world, codex) => {
    world.exportAtLogin();
    const panes = [await codex.agent({ flags: "-a never" }), await codex.agent({ cwd: world.mkdir("home/busy") })];
    const before = await Promise.all(panes.map((pane) => pane.agent()));
    await panes[1].say("{{hold:forever}}");
    await until("the request", () => world.model.asked("forever").length);
    await world.cli("list");
    const table = await processes();
    const everything = [panes[0].serverPid, ...descendants(table, panes[0].serverPid).map(({ pid }) => pid)];
    for (const pid of everything) signal(pid, "SIGSTOP");
    for (const pid of everything) await kill(pid);

    await sweepSays(world, await armSweep(world, "restore"), /^done/);
    const restored = (await world.json("list")).panes.filter(({ agent }) => agent);
    assert.deepEqual(
      restored.map(({ binding }) => binding.session_id).sort(),
      before.map(({ sessionId }) => sessionId).sort(),
    );
    assert.deepEqual(
      world.model.asked("in the middle of your turn").map(({ session }) => session),
      [before[1].sessionId],
    );
    assert.equal(
      restored.every(({ binding }) => binding.command.includes("--no-daemon")),
      codex.mode === "embedded",
    );
  },
);

withCodex(
  "a viewer that is killed in mid-turn comes back to that turn",
  async (world, codex) => {
    world.exportAtLogin();
    const pane = await codex.agent();
    await pane.say("{{hold:turn}}");
    const { pid } = await pane.status("busy");
    await world.cli("list");
    await kill(pid);
    await until("the loss", async () => (await world.listed(pane)).lost);
    const cycle = await world.arm("refresh", pane, "afterwards");
    await pane.shows(/resume|esc to interrupt/);
    await until("the new viewer", async () => (await world.listed(pane)).agent?.state === "busy");
    world.model.release("turn");
    await pane.assertDelivered(cycle, "afterwards");
    assert.ok((await pane.prompts("{{hold:turn}}"))[0].answered);
  },
  { modes: ["daemon"] },
);

withCodex(
  "after setup, a prompt that is holding does not go to a thread that the pane has left",
  async (world, codex) => {
    assert.equal((await world.cli("setup")).code, 0);
    const pane = await codex.agent({ flags: "--dangerously-bypass-hook-trust" });
    const parent = pane.thread;
    await pane.opensThread(() => pane.say("/fork"));
    await boundTo(world, pane);
    await pane.ready();
    await pane.draft(`/resume ${parent}`);
    const cycle = await world.arm("refresh", pane, "for the fork");
    await world.reaches(cycle, "holding", /draft/);
    await pane.say("");
    await world.reaches(cycle, "failed", /conversation/);
    assert.deepEqual(world.model.asked("for the fork"), []);
  },
);
