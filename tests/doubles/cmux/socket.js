// cmux's control socket: who is let in, how lines are framed, and how often a client may poll.

import { spawnSync } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import { createServer } from "node:net";

import { Rejection, methodsOf, sidebar } from "./methods.js";

const POLLS = ["system.tree", "system.identify", "surface.list", "surface.read_text"];
const BURST = 9;
const REFILL_MS = 100;
const IDLE_MS = 30_000;
const MOST_CONNECTIONS = 32;

/** Node cannot ask a socket for its peer. */
function peerOf(socket) {
  const option = process.platform === "darwin" ? "0, 2" : "1, 17";
  const script = `open(S, "+<&=3"); print unpack("i", getsockopt(S, ${option}))`;
  return Number(spawnSync("/usr/bin/perl", ["-e", script], { stdio: [0, "pipe", 2, socket._handle.fd] }).stdout);
}

function isDescendant(pid) {
  const table = spawnSync("/bin/ps", ["-axo", "pid=,ppid="], { encoding: "utf8" }).stdout;
  const parents = new Map([...table.matchAll(/(\d+) +(\d+)/g)].map(([, child, parent]) => [+child, +parent]));
  while (pid > 1 && pid !== process.pid) pid = parents.get(pid);
  return pid === process.pid;
}

export class Listener {
  #server;
  #sockets = new Set();

  constructor(app) {
    this.app = app;
  }

  async open() {
    const { socket, mode } = this.app.settings;
    if (mode === "off") return;
    fs.rmSync(socket, { force: true });
    this.#server = createServer((client) => {
      const { connections } = this.app;
      client.on("error", () => {});
      if (this.#sockets.size >= MOST_CONNECTIONS) {
        connections.refused += 1;
        const error = { code: "overloaded", data: { retry_after_ms: 100 } };
        return void client.end(`${JSON.stringify({ ok: false, error })}\n`).resume();
      }
      connections.open = this.#sockets.add(client).size;
      connections.peak = Math.max(connections.peak, connections.open);
      client.on("close", () => (this.#sockets.delete(client), (connections.open = this.#sockets.size)));
      new Connection(this.app, client);
    });
    await once(this.#server.listen(socket), "listening");
  }

  close() {
    this.#server?.close();
    this.#sockets.forEach((socket) => socket.destroy());
  }

  /** A change of access mode drops every connection. */
  reopen() {
    this.close();
    return this.open();
  }
}

class Connection {
  #unread = Buffer.alloc(0);
  #loggedIn = false;
  #polls = BURST;
  #refilled = Date.now();
  #descends;

  constructor(app, socket) {
    Object.assign(this, { app, socket, pid: peerOf(socket) });
    // The older app hangs up on a stranger before it has read or said anything.
    if (!app.modern && !this.#admits()) socket.destroy();
    socket.setTimeout(IDLE_MS, () => socket.destroy());
    socket.on("data", (chunk) => this.#receive(chunk));
  }

  #admits(token) {
    const { mode, token: issued } = this.app.settings;
    return mode !== "cmuxOnly" || token === issued || (this.#descends ??= isDescendant(this.pid));
  }

  #receive(chunk) {
    // The older app drops a character that two reads split, and any of them may be.
    this.#unread = Buffer.concat([this.#unread, this.app.modern ? chunk : chunk.filter((byte) => byte < 128)]);
    for (let end; (end = this.#unread.indexOf("\n")) >= 0; this.#unread = this.#unread.subarray(end + 1)) {
      this.#line(this.#unread.subarray(0, end).toString());
    }
  }

  #send(reply) {
    this.socket.write(`${typeof reply === "string" ? reply : JSON.stringify(reply)}\n`);
  }

  #line(received) {
    const [, token, line] = (this.app.modern && received.match(/^_cmux_capability_v1 (\S+) (.*)/s)) || [0, 0, received];
    if (!this.#admits(token)) {
      return void this.socket.end("ERROR: アクセスが拒否されました\n");
    }
    const locked = this.app.settings.mode === "password" && !this.#loggedIn;
    if (!line.startsWith("{")) {
      return this.#send(locked ? "ERROR: Authentication required" : sidebar(this.app, line));
    }
    const { id, method, params = {} } = JSON.parse(line);
    const entry = { pid: this.pid, method, params: method === "auth.login" ? {} : params };
    this.app.requests.push(entry);
    const planted = this.app.faults[method];
    const fault = planted && planted.times-- > 0 && planted.act;
    if (fault === "hangUp") return void this.socket.destroy();
    try {
      if (locked && method !== "auth.login") throw new Rejection("auth_required");
      if (fault && !["ignore", "mute", "linger"].includes(fault)) throw new Rejection(fault, { retry_after_ms: 50 });
      if (method === "events.stream" && !this.app.settings.without.includes(method)) return this.#stream(params);
      const result = fault === "ignore" ? {} : this.#perform(method, params, fault);
      if (fault !== "mute") this.#send({ id, ok: true, result });
    } catch (error) {
      if (!(error instanceof Rejection)) throw error;
      entry.error = error.code;
      this.#send({ id, ok: false, error: { code: error.code, message: "(in the user's language)", data: error.data } });
    }
  }

  #perform(method, params, fault) {
    if (method === "auth.login") {
      if (params.password !== this.app.settings.password) throw new Rejection("auth_failed");
      return { authenticated: (this.#loggedIn = true) };
    }
    if (this.app.modern && POLLS.includes(method)) this.#spendPoll();
    const perform = methodsOf(this.app)[method];
    if (!perform) throw new Rejection("method_not_found");
    return perform(this.app, params, fault);
  }

  #spendPoll() {
    const waited = Date.now() - this.#refilled;
    if (waited >= REFILL_MS) {
      this.#polls = Math.min(BURST, this.#polls + Math.floor(waited / REFILL_MS));
      this.#refilled = Date.now();
    }
    if (!this.#polls) throw new Rejection("rate_limited", { retry_after_ms: REFILL_MS - waited });
    this.#polls -= 1;
  }

  #stream({ names = [] }) {
    const frame = { protocol: "cmux-events", version: 1, boot_id: String(process.pid) };
    let seq = 0;
    const forward = (name, surface_id = null) => {
      if (!names.length || names.includes(name)) this.#send({ ...frame, type: "event", seq: ++seq, name, surface_id });
    };
    this.#send({ ...frame, type: "ack", heartbeat_interval_seconds: 15, replay_count: 0, resume: { gap: false } });
    const heartbeat = setInterval(() => this.#send({ ...frame, type: "heartbeat", latest_seq: seq }), 15_000);
    this.app.events.on("event", forward);
    this.socket.on("close", () => (clearInterval(heartbeat), this.app.events.off("event", forward)));
  }
}
