// What cmux does for each method, and the shape of its answer.

import { randomUUID } from "node:crypto";

const SCREEN_CACHED_MS = 100;
/** `system.tree` is answered from a snapshot, which a change renews only later. */
const TREE_LAG_MS = 300;
const NOT_IN_OLDEST = ["terminal.paste", "surface.input_state"];
const OLDER_BINDING = "name kind command cwd checkpoint_id source environment auto_resume updated_at".split(" ");

export class Rejection extends Error {
  constructor(code, data) {
    super(code);
    Object.assign(this, { code, data });
  }
}

/** With no id, a call lands on the surface in focus. */
function surfaceFor(app, { surface_id, workspace_id }) {
  const surface = surface_id === undefined ? app.focused : app.surfaces.get(surface_id);
  if (!surface || (workspace_id && workspace_id !== surface.workspace.id)) throw new Rejection("not_found");
  return surface;
}

function terminalFor(app, params) {
  const surface = surfaceFor(app, params);
  if (surface.type !== "terminal") throw new Rejection("invalid_params");
  return surface;
}

/** Input starts a terminal that has never been shown. */
function input(app, params, give) {
  const surface = terminalFor(app, params);
  const queued = !surface.terminal;
  if (queued) app.start(surface);
  give(surface.terminal);
  return { ...ids(app, surface), queued };
}

function workspaceFor(app, id) {
  const workspace = id === undefined ? app.focused?.workspace : app.workspaces.find((workspace) => workspace.id === id);
  if (!workspace) throw new Rejection("not_found");
  return workspace;
}

const ref = (app, surface) => `surface:${[...app.surfaces.values()].indexOf(surface) + 1}`;
const ids = (app, surface) => ({
  workspace_id: surface.workspace.id,
  surface_id: surface.id,
  surface_ref: ref(app, surface),
});

function row(app, surface, index) {
  const { id, type, title, paneId } = surface;
  return { id, ref: ref(app, surface), index, type, title, focused: surface === app.focused, pane_id: paneId };
}

function binding(app, { binding }) {
  if (!binding) return null;
  const whole = { execution_location: "local", approval_policy: null, updated_at: Date.now() / 1000, ...binding };
  return app.modern ? whole : Object.fromEntries(OLDER_BINDING.map((field) => [field, whole[field] ?? null]));
}

const resume = (app, surface) => ({ ...ids(app, surface), cleared: false, resume_binding: binding(app, surface) });

const METHODS = {
  "system.ping": () => ({ pong: true }),
  "system.capabilities": (app) => ({
    protocol: "cmux-socket",
    version: 2,
    socket_path: app.settings.socket,
    access_mode: app.settings.mode,
    methods: Object.keys(methodsOf(app)).sort(),
  }),
  "system.identify": (app) => ({ socket_path: app.settings.socket, app_bundle_path: app.settings.bundle }),
  "system.tree"(app, { all_windows }) {
    const windows = all_windows ? new Set(app.workspaces.map(({ window }) => window)) : [app.focused.workspace.window];
    const pane = (surface, index) => ({
      id: surface.paneId,
      index,
      surfaces: [{ ...row(app, surface, index), tty: surface.tty, url: null }],
    });
    const workspace = (it, index) => ({ id: it.id, index, title: it.title, panes: app.surfacesOf(it).map(pane) });
    const window = (index) => ({
      index,
      workspaces: app.workspaces.filter((it) => it.window === index && !(Date.now() < it.listedAt)).map(workspace),
    });
    return { active: null, caller: null, windows: [...windows].map(window) };
  },
  "workspace.create"(app, { title }) {
    const surface = app.addSurface(app.addWorkspace({ title }), { cold: true });
    surface.workspace.listedAt = Date.now() + TREE_LAG_MS;
    return app.modern ? ids(app, surface) : { workspace_id: surface.workspace.id };
  },
  "workspace.close"(app, { workspace_id = "" }) {
    app.surfacesOf(workspaceFor(app, workspace_id)).forEach((surface) => app.close(surface));
    return { workspace_id };
  },
  "surface.list"(app, { workspace_id }) {
    const extra = (surface) => (surface.type === "terminal" ? { resume_binding: binding(app, surface) } : {});
    const surfaces = app.surfacesOf(workspaceFor(app, workspace_id));
    return { workspace_id, surfaces: surfaces.map((surface, at) => ({ ...row(app, surface, at), ...extra(surface) })) };
  },
  "surface.read_text"(app, params) {
    const surface = terminalFor(app, params);
    if (!surface.terminal) throw new Rejection("internal_error");
    const reads = (surface.reads ??= {});
    if (app.modern && Date.now() - reads[params.lines]?.at < SCREEN_CACHED_MS) app.cachedReads.push(params);
    else reads[params.lines] = { at: Date.now(), text: surface.terminal.text(params.lines) };
    const { text } = reads[params.lines];
    return { ...ids(app, surface), text, base64: Buffer.from(text).toString("base64") };
  },
  "surface.input_state"(app, params) {
    const surface = surfaceFor(app, params);
    // An idle agent that was resumed is still called running.
    const agent = { agent: true, lifecycle: "running", waiting_on_human: false, terminal: true };
    return { ...ids(app, surface), ...agent, ...(surface.terminal?.inputState() ?? { state: "unknown" }) };
  },
  "surface.send_text": (app, params) => input(app, params, (terminal) => terminal.type(params.text)),
  "surface.send_key": (app, params) =>
    input(app, params, (terminal) => {
      if (!terminal.press(params.key)) throw new Rejection("invalid_params");
    }),
  "terminal.paste": (app, { submit_key = "return", ...params }) =>
    input(app, params, (terminal) => {
      terminal.paste(params.text);
      if (submit_key !== "none") terminal.press("enter");
    }),
  "surface.respawn"(app, params, fault) {
    const surface = terminalFor(app, params);
    const old = surface.terminal;
    Object.assign(surface, { binding: null, cwd: params.working_directory });
    app.start(surface, params.command);
    if (fault !== "linger") old?.hangUp();
    return { ...ids(app, surface), type: "terminal" };
  },
  "surface.report_tty"(app, params) {
    if (!params.workspace_id || !params.tty_name) throw new Rejection("invalid_params");
    return ids(app, Object.assign(terminalFor(app, params), { tty: params.tty_name }));
  },
  "surface.focus"(app, { surface_id = "" }) {
    return ids(app, (app.focused = surfaceFor(app, { surface_id })));
  },
  "surface.resume.get": (app, params) => resume(app, surfaceFor(app, params)),
  "surface.resume.set"(app, { surface_id, ...fields }) {
    return resume(app, Object.assign(surfaceFor(app, { surface_id }), { binding: fields }));
  },
  "surface.resume.clear"(app, params) {
    const surface = surfaceFor(app, params);
    if (surface.binding?.checkpoint_id === params.checkpoint_id) surface.binding = null;
    return resume(app, surface);
  },
  "notification.create"(app, { title, subtitle, body, ...params }) {
    const surface = surfaceFor(app, params);
    app.notifications.push({ surface: surface.id, title, subtitle, body });
    return { ...ids(app, surface), id: randomUUID() };
  },
};

export function methodsOf({ modern, settings }) {
  const absent = [...settings.without, ...(modern ? [] : NOT_IN_OLDEST)];
  return Object.fromEntries(Object.entries(METHODS).filter(([name]) => !absent.includes(name)));
}

/** The text protocol. Without `--tab`, a command lands on the workspace in view. */
export function sidebar(app, line) {
  const unquote = (word) => word.replace(/^"(.*)"$/s, (_, inner) => inner.replace(/\\(["\\])/g, "$1"));
  const [command, ...words] = line.match(/"(?:\\.|[^"\\])*"|\S+/g).map(unquote);
  const [key, ...value] = words.filter((word) => !word.startsWith("--"));
  const tab = words.findLast((word) => word.startsWith("--tab="))?.slice("--tab=".length);
  const workspace = tab ? app.workspaces.find(({ id }) => id === tab) : app.focused?.workspace;
  if (command === "clear_status") workspace?.sidebar.delete(key);
  else if (command === "set_status" && value.length) {
    workspace?.sidebar.set(key, value.join(" "));
    app.statuses.push(value.join(" "));
  } else return `ERROR: Unknown command '${line}'`;
  return "OK";
}
