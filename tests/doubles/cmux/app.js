// A stand-in for the cmux app, written from its source: windows of workspaces of surfaces, behind its socket.
// The rig forks it, and plays the person at its window over the IPC channel.

import { randomUUID } from "node:crypto";
import { EventEmitter } from "node:events";

import { Listener } from "./socket.js";
import { Terminal } from "./terminal.js";

process.title = "cmux";

const uuid = () => randomUUID().toUpperCase();

class App {
  workspaces = [];
  surfaces = new Map();
  notifications = [];
  /** Every line that was let in: `{ pid, method, params, error }`. */
  requests = [];
  /** Every value that the sidebar has shown. */
  statuses = [];
  cachedReads = [];
  /** Open connections now, the most at one time, and how many were turned away. */
  connections = { open: 0, peak: 0, refused: 0 };
  /** By method: `{ times, act }`, where `act` is `ignore`, `mute`, `linger`, `hangUp` or an error code. */
  faults = {};
  events = new EventEmitter();

  constructor(settings) {
    this.settings = settings;
    this.modern = settings.version !== "0.64.14";
    this.listener = new Listener(this);
  }

  addWorkspace({ title = "workspace", window = 0 } = {}) {
    const workspace = { id: uuid(), title, window, sidebar: new Map() };
    this.workspaces.push(workspace);
    this.events.emit("event", "workspace.created");
    return workspace;
  }

  addSurface(workspace, { id = uuid(), type = "terminal", title = "Terminal", size = [100, 36], cwd, command, cold }) {
    const surface = { id, type, title, size, cwd, workspace, binding: null, tty: null, paneId: uuid() };
    this.surfaces.set(id, surface);
    if (type === "terminal" && !cold) this.start(surface, command);
    this.focused ??= surface;
    this.events.emit("event", "surface.created", id);
    return surface;
  }

  /** The surface goes when its command does. */
  start(surface, command) {
    const terminal = new Terminal(this.settings, surface, command, () => {
      if (surface.terminal === terminal) this.close(surface);
    });
    surface.terminal = terminal;
    // Only a shell's integration reports its tty.
    surface.tty = command ? null : terminal.tty;
  }

  close(surface) {
    this.surfaces.delete(surface.id);
    surface.terminal?.hangUp();
    if (!this.surfacesOf(surface.workspace).length) {
      this.workspaces = this.workspaces.filter((workspace) => workspace !== surface.workspace);
    }
    if (this.focused === surface) this.focused = [...this.surfaces.values()][0];
    this.events.emit("event", "surface.closed", surface.id);
  }

  surfacesOf(workspace) {
    return [...this.surfaces.values()].filter((surface) => surface.workspace === workspace);
  }
}

const app = new App(JSON.parse(process.argv[2]));
const at = (id) => app.surfaces.get(id);

const person = {
  listen: () => app.listener.open(),
  unplug: () => app.listener.close(),
  configure(changes) {
    Object.assign(app.settings, changes);
    return app.listener.reopen();
  },
  open({ beside, workspace, window, ...options }) {
    return app.addSurface(at(beside)?.workspace ?? app.addWorkspace({ title: workspace, window }), options).id;
  },
  close: (id) => app.close(at(id)),
  /** Its terminal goes, and the surface stays. */
  hibernate(id) {
    const { terminal } = at(id);
    Object.assign(at(id), { terminal: undefined, tty: null });
    terminal.hangUp();
  },
  move(id, title) {
    at(id).workspace = app.addWorkspace({ title });
  },
  set: (id, fields) => void Object.assign(at(id), fields),
  describe(id) {
    const { binding, terminal, tty: reportedTty, cwd } = at(id);
    return { binding, reportedTty, cwd, pid: terminal?.pid, tty: terminal?.tty, cursor: terminal?.cursor };
  },
  write: (id, bytes) => at(id).terminal.write(bytes),
  screen: (id) => at(id).terminal.text(),
  scroll: (id, rows) => at(id).terminal.scroll(rows),
  resize: (id, size) => at(id).terminal.resize((at(id).size = size)),
  plant: (method, act, times = 1) => void (app.faults[method] = { act, times }),
  state: () => ({
    focused: app.focused?.id,
    workspaces: app.workspaces.map(({ title }) => title),
    sidebar: app.workspaces.flatMap(({ title, sidebar }) => [...sidebar.values()].map((text) => `${title}: ${text}`)),
    statuses: app.statuses,
    cachedReads: app.cachedReads,
    notifications: app.notifications,
    requests: app.requests,
    connections: app.connections,
  }),
};

process.on("message", async ({ id, action, args }) => {
  try {
    process.send({ id, result: await person[action](...args) });
  } catch (error) {
    process.send({ id, error: error.stack });
  }
});
process.on("disconnect", () => process.exit());
