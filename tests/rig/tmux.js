// A tmux pane, as a person uses it.

import { Pane } from "./pane.js";

export class TmuxPane extends Pane {
  constructor(world, server, id, serverPid) {
    super(world, `tmux:${id}`);
    Object.assign(this, { server, id, serverPid });
  }

  tmux(command, ...args) {
    return this.world.tmux(this.server, command, "-t", this.id, ...args);
  }

  async format(name) {
    return (await this.tmux("display-message", "-p", `#{${name}}`)).trim();
  }

  async rootPid() {
    return Number(await this.format("pane_pid"));
  }

  rawScreen() {
    return this.tmux("capture-pane", "-p", "-J");
  }

  press(...keys) {
    return this.tmux("send-keys", ...keys);
  }

  type(text) {
    return this.tmux("send-keys", "-l", "--", text);
  }

  close() {
    return this.tmux("kill-pane");
  }

  resize(columns, rows) {
    return this.tmux("resize-window", "-x", String(columns), "-y", String(rows));
  }
}
