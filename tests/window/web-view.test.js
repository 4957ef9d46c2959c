// What the web view cannot do.

import assert from "node:assert/strict";

import { Desktop } from "../rig/desktop.js";
import { scenario } from "./scenario.js";

scenario("the web view can run no program, and load nothing from outside", async (world) => {
  const window = await Desktop.window(world);
  const outcome = (promise) => window.evaluateAsync(`${promise}.then(() => "allowed", String).then(arguments[0])`);
  const invoke = (command) => outcome(`__TAURI_INTERNALS__.invoke("${command}", { program: "true", args: [] })`);
  assert.equal(
    await outcome(`__TAURI_INTERNALS__.invoke("app", { request: { call: "status", params: {} } })`),
    "allowed",
  );
  for (const command of ["shell|execute", "shell|spawn", "shell|open"]) {
    assert.match(await invoke(`plugin:${command}`), /not allowed/);
  }
  assert.match(await outcome(`fetch("${world.model.url}", { mode: "no-cors" })`), /TypeError/);
});

scenario("the web view cannot give a refresh a command to run as its check", async (world) => {
  const pane = await world.agent();
  const [before, window] = [await pane.agent(), await Desktop.window(world)];
  const file = world.path("check-ran");
  const plain = { mode: "refresh", pane: pane.name, agent: null, prompt: "go on", when: "safe", focus: null };
  const request = { ...plain, trust_binding: false, checkpoint: false, accepted_losses: [] };
  const check = `touch ${file}`;
  const script =
    "const [command, request, reply] = arguments; __TAURI_INTERNALS__.invoke(command, { request }).then(reply, reply)";
  const invoke = (command, request) => window.evaluateAsync(script, command, request);
  const send = (call, params) => invoke("engine", { call, params });

  assert.match(await send("arm", { request: { ...request, check }, options: {} }), /unknown field `check`/);
  assert.match(await send("arm", { request, options: {}, check }), /unknown field `check`/);
  assert.match(await send("arm_with_check", { request, check, will_wait: false }), /unknown variant/);
  assert.match((await send("arm", { request, options: { check } })).message, /\[checks\] in the config has no/);
  const edit = { call: "save_settings", params: { edits: [{ table: "checks", key: "mine", value: check }] } };
  assert.match((await invoke("app", edit)).message, /only the file itself can set it/);
  assert.deepEqual((await world.json("status")).cycles, []);

  // The same request without the check is accepted, so the check was the only reason.
  const armed = await send("arm", { request, options: {} });
  assert.ok(armed.cycle, JSON.stringify(armed));
  await pane.assertDelivered(armed.cycle, "go on");
  await pane.assertRestarted(before);
  assert.ok(!world.exists(file), "the web view ran a shell command");
});
