// The README and the guides, with their commands run on real agents.

import assert from "node:assert/strict";
import fs from "node:fs";
import { createServer } from "node:http";
import path from "node:path";
import { text as bodyOf } from "node:stream/consumers";
import test from "node:test";

import { follow, readGuide } from "../rig/guide.js";
import { machine } from "../rig/hosts.js";
import { killServer } from "../rig/lost.js";
import { watch } from "../rig/night.js";
import { busy } from "../rig/queue.js";
import { serverCode } from "../rig/mcp.js";
import { scenario } from "../rig/scenario.js";
import { pausesWith, setUp } from "../rig/steering.js";
import { kill, until } from "../rig/system.js";
import { olderAgent, realAgent, root } from "../rig/world.js";

const guide = (name) => `docs/guides/${name}.md`;
const ASKS = { flags: "--permission-mode manual" };

async function named(world, names, options) {
  world.model.inputTokens = 41_000;
  const panes = [];
  for (const name of names) {
    const cwd = world.mkdir(`home/project/${name}`);
    panes.push(await world.agent({ name, cwd, prefix: "CLAUDE_CODE_NO_FLICKER=1", ...options }));
  }
  return panes;
}

function addServer(world) {
  const settings = JSON.parse(world.read("home/.claude.json"));
  const billing = { command: "node", args: ["-e", serverCode("list_invoices")] };
  const project = { hasTrustDialogAccepted: true, mcpServers: { billing } };
  settings.projects[world.path("home/project/api")] = project;
  world.write("home/.claude.json", settings);
}

async function oneAsksAndOneIsIdle(world) {
  const [, web] = await named(world, ["api", "web"], ASKS);
  await web.say("{{bash:rm -r build}}");
  await web.shows(/Do you want to proceed/);
  await web.status("waiting");
  await world.cli("list");
  world.model.reply = "The billing server answers. It has four tools.";
  return web;
}

scenario("the README's first screen", async (world) => {
  await oneAsksAndOneIsIdle(world);
  await follow(world, "README.md", { 1: { before: () => addServer(world) } });
});

scenario("the first five minutes", async (world) => {
  const web = await oneAsksAndOneIsIdle(world);
  await follow(world, guide("first-five-minutes"), {
    2: { before: () => addServer(world) },
    4: { before: () => world.cli("wait", "-p", "api") },
  });

  const [, lines] = readGuide(guide("first-five-minutes")).match(/```tmux\n([^]*?)```/);
  await world.tmux([], "set-environment", "-g", "PATH", world.env.PATH);
  await world.tmux([], "source-file", world.write("tmux.conf", lines));
  const viewer = await world.pane({ server: ["-L", "viewer"], command: "TMUX= exec tmux attach -t api" });
  await viewer.shows(/1 needs you, 1 idle/);
  await viewer.press("C-b", "N");
  await viewer.shows(/Do you want to proceed/);
  assert.equal(await web.format("pane_in_mode"), "0");
});

scenario("upgrade every agent", async (world) => {
  world.install(olderAgent);
  const [, , web] = await named(world, ["api", "docs", "web"]);
  await busy(web, "turn");
  world.install(realAgent);
  await follow(world, guide("upgrade-every-agent"), {
    3: { during: () => world.logs(/waiting for the agent's turn to end/).then(() => world.model.release("turn")) },
  });
});

scenario("an agent that restarts itself", async (world) => {
  const text = readGuide(guide("an-agent-that-restarts-itself"));
  await setUp(world);
  const [pane] = await named(world, ["api"]);
  const before = await pane.agent();
  world.model.rules = [
    [/^Add the billing/, `{{bash:${text.match(/^selfcycle refresh .*/m)[0]}}}`],
    [/Next: list/, "{{say:Two invoices are open: 1041 and 1057.}}"],
  ];
  await pane.say(text.match(/^> (.*)/m)[1]);
  await pane.status("busy");
  await follow(world, guide("an-agent-that-restarts-itself"));
  await pane.assertRestarted(before);
});

scenario("script several agents", async (world) => {
  const [, script] = readGuide(guide("script-several-agents")).match(/```sh\n(ask[^]*?)```/);
  assert.equal(script.trim().split("\n").length, 10);
  world.write("home/review.sh", script);
  const [writer] = await named(world, ["writer", "reviewer"], ASKS);
  world.model.rules = [
    [/Name the next/, "{{say:Halcyon}}"],
    [/Write the release note/, "{{say:Halcyon starts twice as fast.}}"],
    [/Review this: Halcyon starts twice as fast\./, "{{say:Twice as fast as what? Name the last release.}}"],
    [/Delete the old/, "{{bash:rm -r drafts}}"],
    [/Rewrite the whole/, "{{hold:manual}}"],
    [/Sum up your day/, "{{say:I reviewed one note.}}"],
  ];
  const finish = async (step) => {
    await step();
    await world.cli("wait", "-p", "writer", "--through-questions");
  };
  await follow(world, guide("script-several-agents"), {
    5: { before: () => finish(() => writer.answer("Yes")) },
    7: { before: () => finish(() => world.model.release("manual")) },
    10: { before: () => busy(writer, "night") },
    13: { before: () => world.logs(/queued prompt \w+ is waiting for the agent's turn/) },
  });
});

scenario("after a reboot", async (world) => {
  world.exportAtLogin();
  pausesWith(world);
  const panes = await named(world, ["api", "web"]);
  await busy(panes[0], "turn");
  await follow(world, guide("after-a-reboot"), {
    1: { during: () => world.logs(/queued behind/).then(() => world.model.release("turn")) },
    2: { before: () => killServer(world, panes) },
    5: { before: () => world.cli("wait", "--all") },
  });
  for (const { id } of (await world.json("list")).panes.filter(({ agent }) => agent)) await world.opened(id);
  await until("the resume", () => world.model.asked("Resume your paused work").length === 1);
});

scenario("through the night", async (world) => {
  const text = readGuide(guide("through-the-night"));
  const blocks = (language) =>
    [...text.matchAll(new RegExp(`\`\`\`${language}\n([^]*?)\`\`\``, "g"))].map(([, it]) => it);
  const [rules, ntfy, slack] = blocks("toml");
  const posts = [];
  const server = createServer(async (request, response) => {
    posts.push({ url: request.url, headers: request.headers, event: JSON.parse(await bodyOf(request)) });
    response.end();
  });
  await new Promise((resolve) => server.listen(0, "127.0.0.1", resolve));
  world.cleanups.push(() => server.close());
  const local = (config) => config.replace(/https:\/\/[^/]+/, `http://127.0.0.1:${server.address().port}`);
  ["ntfy", "slack"].forEach((name, index) => world.write(`home/.config/${name}.curl`, local(blocks("ini")[index])));

  world.exportAtLogin();
  const [api, web] = await named(world, ["api", "web"], ASKS);
  await watch(world, `${rules}${slack}after_secs = 1`);
  const night = async () => {
    await world.cli("report");
    await kill((await api.agent()).pid);
    await world.reaches(await world.nthCycle(), "done");
    await web.say("{{bash:sort <names >sorted}}");
    await until("the alert", () => posts.some(({ event }) => event.text.startsWith("web")));
  };
  await follow(world, guide("through-the-night"), { 2: { before: night } });
  assert.deepEqual(posts.at(-1).event, { text: "web needs you: Bash command: sort &lt;names &gt;sorted" });

  world.configure(ntfy);
  await world.cli("doctor", "--alert");
  const { url, headers, event } = posts.at(-1);
  assert.deepEqual([url, headers["x-message"], event.kind], ["/YOUR-TOPIC", "{{.text}}", "trial"]);
});

scenario("agents on other machines", async (world) => {
  const box = await machine(world, "box");
  await Promise.all([named(world, ["api"]), named(box, ["billing", "search"])]);
  box.model.reply = "Only the refunds.";
  await follow(world, guide("agents-on-other-machines"), { 5: { before: () => box.link.goDown() } });
});

const pages = [
  ...["README.md", "CHANGELOG.md", "CONTRIBUTING.md"],
  ...fs.readdirSync(`${root}/docs`, { recursive: true }).map((name) => `docs/${name}`),
].filter((file) => file.endsWith(".md"));

test("every guide is followed by a test", () => {
  const tests = fs.readFileSync(new URL(import.meta.url), "utf8");
  const guides = pages.filter((file) => file.startsWith("docs/guides/")).map((file) => path.basename(file, ".md"));
  assert.equal(guides.filter((name) => tests.includes(`follow(world, guide("${name}")`)).length, guides.length);
  assert.ok(guides.length > 0);
});

test("every link of the manual leads to a page and a heading", () => {
  const anchor = (heading) =>
    heading
      .toLowerCase()
      .replace(/[^\w -]/g, "")
      .replaceAll(" ", "-");
  const isBroken = (page, link) => {
    const [file, wanted] = link.split("#");
    const target = file ? path.join(path.dirname(page), file) : page;
    if (!fs.existsSync(path.join(root, target))) return true;
    return wanted && !(readGuide(target).match(/(?<=^#+ ).*/gm) ?? []).map(anchor).includes(wanted);
  };
  const links = pages.flatMap((page) =>
    (readGuide(page).match(/(?<=\]\()(?!http)[^)]+/g) ?? []).map((to) => [page, to]),
  );
  assert.ok(links.length > 100);
  assert.deepEqual(
    links.filter(([page, link]) => isBroken(page, link)),
    [],
  );
});
