import assert from "node:assert/strict";
import fs from "node:fs";

import { scenario } from "../rig/scenario.js";
import { kill, quote, until } from "../rig/system.js";

const STARTUP = {
  bash: () => {},
  zsh: (world, variables) =>
    world.write(
      "home/.zshrc",
      `${variables.map(([name, value]) => `export ${name}=${quote(value)}\n`).join("")}PS1='shell$ '\n`,
    ),
  tcsh: (world, variables) =>
    world.write(
      "home/.tcshrc",
      `${variables.map(([name, value]) => `setenv ${name} ${quote(value)}\n`).join("")}set prompt='shell$ '\n`,
    ),
  fish: (world, variables) =>
    world.write(
      "home/.config/fish/config.fish",
      `${variables.map(([name, value]) => `set -gx ${name} ${quote(value)}\n`).join("")}set fish_greeting; set fish_autosuggestion_enabled 0\nfunction fish_prompt; echo 'shell$ '; end\n`,
    ),
};

for (const [shell, furnish] of Object.entries(STARTUP)) {
  scenario(
    `with ${shell}, in an awkward folder: a refresh, a revival, and the command that resumes by hand`,
    async (world) => {
      world.env.SHELL = ["/bin", "/usr/bin", "/opt/homebrew/bin", "/usr/local/bin"]
        .map((folder) => `${folder}/${shell}`)
        .find(fs.existsSync);
      assert.ok(world.env.SHELL, `${shell} is missing; tests/run.sh installs it`);
      // Or fish would spend its first minute reading every manual page.
      world.mkdir("home/.local/share/fish/generated_completions");
      world.exportAtLogin();
      furnish(
        world,
        Object.entries(world.env).filter(([name]) => name !== "TERM"),
      );
      const cwd = world.mkdir(`home/project/it's "日本" $é`);
      const pane = await world.agent({
        command: `exec ${world.env.SHELL}`,
        cwd,
        size: [200, 36],
        flags: `--permission-mode manual --name ${quote("Bob's $x")}`,
      });

      let before = await pane.agent();
      await world.cli("list");
      await kill(before.pid);
      await until("the crash to show", async () => (await world.json("list")).lost[0]?.pane);
      await pane.assertDelivered(await world.arm("refresh", pane, "revived"), "revived");
      before = await pane.assertRestarted(before);
      await pane.assertDelivered(await world.arm("refresh", pane, "refreshed"), "refreshed");
      await kill((before = await pane.assertRestarted(before)).pid);
      await pane.shell((await pane.shows(/^ +(cd .* && claude .*)/m))[1]);
      await pane.assertRestarted(before);
      assert.match(await pane.commandLine(), /--name Bob's \$x /);
    },
  );
}
