// Everything that can go wrong in a night, at once.

import assert from "node:assert/strict";

import { installBrokenRelease, processesOf } from "../rig/fleet.js";
import { killServer, restored } from "../rig/lost.js";
import { alerts, keepAlerts, NO_RETRIES, SUBSCRIBER, watch } from "../rig/night.js";
import { fullOnly } from "../rig/scenario.js";
import { CHECKPOINT, PAUSE } from "../rig/steering.js";
import { kill, until } from "../rig/system.js";
import { check } from "../trials/night-checker.js";

const WORK = "{{hold:morning}}";
const RULES = '[rules]\nrevive = true\nauto_continue = true\nretry_secs = 2\nfull_context = "handoff"';

/** What each agent is told in the evening, by its name. */
const EVENING = {
  steady: WORK,
  limited: "{{limit:10}}",
  overloaded: "{{error:529}}",
  refused: "{{error:400}}",
  crashing: WORK,
  full: "fill your context",
  upgraded: WORK,
  asking: "{{bash:rm -r build}}",
  answered: "{{bash:touch allowed}}",
  chatty: "one",
};

fullOnly(
  "after a night of faults each agent is working or has alerted, and the report says what happened",
  async (world) => {
    world.exportAtLogin({ CLAUDE_CODE_OAUTH_TOKEN: SUBSCRIBER.split("=")[1] });
    world.model.rules = [
      [PAUSE, `{{say:${CHECKPOINT}}}`],
      [/carry on with the task|handed your work off/, WORK],
    ];
    world.model.tokensFor = (text) => (text === EVENING.full ? 320_000 : 100);
    const panes = {};
    for (const name of Object.keys(EVENING)) {
      panes[name] = await world.agent({
        name,
        cwd: world.mkdir(`home/project/${name}`),
        prefix: `CLAUDE_CODE_NO_FLICKER=1 ${NO_RETRIES} ${name === "limited" ? SUBSCRIBER : ""}`,
        flags: `--permission-mode manual --settings '{"autoContinueAtUsageLimit":false}'`,
      });
    }
    const config = keepAlerts(world, 20) + RULES;
    const service = await watch(world, config);

    for (const [name, words] of Object.entries(EVENING)) {
      await panes[name].say(words);
      if (name === "answered") await panes.answered.answer("Yes");
    }
    for (const name of ["answered", "chatty"]) {
      await panes[name].ready();
      await until("watch to see its turn", async () => (await world.json("report", "-p", name)).agents[0].turns === 2);
      await panes[name].say(WORK);
    }
    await kill((await panes.crashing.agent()).pid);
    const carriesOn = (count) => until("the agents to go on", () => world.model.asked("carry on with").length >= count);
    await carriesOn(3);
    await until("the hand-off", () => world.model.asked("handed your work off").length);

    const mend = installBrokenRelease(world);
    await world.arm("refresh", panes.upgraded, "--when", "now");
    await carriesOn(4);
    await until("two alerts", () => alerts(world).length === 2);
    mend();

    world.model.rules = [];
    world.model.release("morning");
    await until("the cycles to end", async () => (await world.json("status")).cycles.every(({ ended_at }) => ended_at));
    const workers = Object.keys(EVENING).filter((name) => !["refused", "asking"].includes(name));
    for (const name of workers) {
      await panes[name].ready();
      await panes[name].say("{{hold:reboot}}");
    }
    await until("their turns", () => world.model.asked("{{hold:reboot}}").length === workers.length);
    await until(
      "watch to see that",
      async () =>
        (await world.json("report")).agents.filter(({ status }) => status.kind === "working").length === workers.length,
    );
    await kill(service.pid, "SIGTERM");
    await killServer(world, Object.values(panes), { unseen: true });
    await watch(world, config);
    await until(
      "an alert for each lost agent",
      () => alerts(world).filter(({ kind }) => kind === "lost").length === 10,
    );

    world.model.rules = [[/carry on with/, "{{bash:sleep 600}}"]];
    world.write("home/.claude/settings.json", { permissions: { allow: ["Bash(sleep:*)"] } });
    const back = await restored(world);
    const morning = await processesOf(back);
    const report = await world.json("report");
    assert.deepEqual(check(world, { morning, alerts: alerts(world), report }), []);
    assert.deepEqual(
      alerts(world)
        .filter(({ kind }) => kind !== "lost")
        .map(({ name, kind }) => `${name} ${kind}`)
        .toSorted(),
      ["asking question", "refused api_error"],
    );
    const story = (name) =>
      report.agents
        .find((agent) => agent.name === name)
        .events.map((event) => event.kind ?? `${event.mode} ${event.state}`);
    assert.deepEqual(story("full").slice(0, 1), ["handoff done"]);
    assert.ok(story("upgraded").includes("refresh failed"));
    assert.deepEqual(story("crashing").slice(0, 2), ["lost", "refresh done"]);
  },
);
