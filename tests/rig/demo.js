// `./run.sh --sandbox`: the app, on a few real agents that talk to the scripted model.

import { spawn } from "node:child_process";
import { once } from "node:events";
import path from "node:path";

import { populate } from "./sample.js";
import { signal } from "./system.js";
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
const env = { ...world.env, DISPLAY, XAUTHORITY, WAYLAND_DISPLAY, NO_AT_BRIDGE: "1" };
if (process.platform !== "darwin") {
  const bus = spawn("dbus-daemon", ["--session", "--print-address"], { env, stdio: ["ignore", "pipe", "ignore"] });
  env.DBUS_SESSION_BUS_ADDRESS = (await once(bus.stdout, "data")).toString().trim();
  world.cleanups.push(() => bus.kill());
}
// The desktop's libraries chatter, so what the app says is shown only after a failure.
const app = spawn(path.join(programs, "selfcycle-app"), { env, stdio: ["ignore", "ignore", "pipe"] });
let complaints = "";
app.stderr.on("data", (chunk) => (complaints += chunk));
// Its successors inherit the pipe, so a relaunch does not close it.
const [code] = await Promise.race([
  once(app, "close"),
  ...["SIGINT", "SIGTERM", "SIGHUP"].map((name) => once(process, name)),
]);
const newest = [...world.log.matchAll(/the app has started as pid (\d+)/g)].at(-1)?.[1];
if (newest && typeof code === "string") signal(Number(newest), "SIGTERM");
if (Number(code)) console.error(complaints);
await world.destroy();
process.exit(Number(code) || 0);
