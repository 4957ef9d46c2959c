// `./run.sh --sandbox`: the app, on a few real agents that talk to the scripted model.

import { spawn } from "node:child_process";
import { once } from "node:events";
import path from "node:path";

import { populate } from "./sample.js";
import { programs, World } from "./world.js";

const world = await World.create();
const { socket } = await populate(world);
console.log(`
The sandbox is ready, and goes when you press Ctrl-C here. To watch its agents, run in another terminal:

  tmux -S ${socket} attach -E

  storefront  is idle. Refresh restarts it at once.
  billing     has a draft. Refresh holds until you send or clear it.
  docs-site   is in a two-minute turn. Refresh waits for its end.
  infra       is asking for a permission. Refresh waits for your answer.

Tell an agent {{bash:selfcycle refresh 'carry on'}} to see it refresh itself.`);

const { DISPLAY, XAUTHORITY, WAYLAND_DISPLAY } = process.env;
const app = path.join(programs, "selfcycle-app");
const [program, ...args] = process.platform === "darwin" ? [app] : ["dbus-run-session", "--", app];
const env = { ...world.env, DISPLAY, XAUTHORITY, WAYLAND_DISPLAY, NO_AT_BRIDGE: "1" };
// The bus chatters, so what it and the app say is shown only after a failure.
const window = spawn(program, args, { env, stdio: ["ignore", "ignore", "pipe"] });
let complaints = "";
window.stderr.on("data", (chunk) => (complaints += chunk));
const [code] = await Promise.race([
  once(window, "exit"),
  ...["SIGINT", "SIGTERM", "SIGHUP"].map((name) => once(process, name)),
]);
window.kill();
if (Number(code)) console.error(complaints);
await world.destroy();
process.exit(Number(code) || 0);
