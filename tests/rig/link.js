// The network between two machines, which a test can slow down, freeze or cut.

import { once } from "node:events";
import { connect, createServer } from "node:net";

export class Link {
  /** How many connections have been tried. */
  connections = 0;
  /** How many packets the last connection has carried, in both directions. */
  packets = 0;
  /** Each way. */
  delayMs = 0;
  /** While this is set, a connection is accepted and nothing gets through. */
  isFrozen = false;
  /** While this is set, each new connection is closed at once. */
  isDown = false;
  /** The next connection is cut in place of carrying its packet of this number. */
  cutAtPacket;
  #afterPacket;
  #sockets = new Set();
  #server;

  static async to(port) {
    const link = new Link();
    link.#server = createServer({ noDelay: true }, (near) => link.#carry(near, port));
    await once(link.#server.listen(0, "127.0.0.1"), "listening");
    return Object.assign(link, { port: link.#server.address().port });
  }

  #carry(near, port) {
    this.connections++;
    if (this.isDown) return near.destroy();
    const far = connect({ port, host: "127.0.0.1", noDelay: true });
    const { cutAtPacket } = this;
    Object.assign(this, { packets: 0, cutAtPacket: undefined });
    const later = (act) => (this.delayMs ? setTimeout(act, this.delayMs) : act());
    for (const [from, to] of [
      [near, far],
      [far, near],
    ]) {
      this.#sockets.add(from);
      from.on("error", () => {});
      from.on("close", () => this.#sockets.delete(from) && later(() => to.end()));
      from.on("data", (packet) => {
        if (++this.packets === cutAtPacket) [near, far].forEach((socket) => socket.destroy());
        else if (!this.isFrozen) later(() => to.write(packet));
        this.#afterPacket?.();
      });
    }
  }

  /** Freezes once the next connection has carried this many packets. Resolves then, or else with `ended`. */
  async freezesAtPacket(packet, ended) {
    const frozen = new Promise((resolve) => {
      this.#afterPacket = () => this.packets === packet && resolve((this.isFrozen = true));
    });
    await Promise.race([frozen, ended]);
    this.#afterPacket = undefined;
  }

  /** Ends the open connections. */
  cut() {
    this.#sockets.forEach((socket) => socket.destroy());
  }

  goDown() {
    this.isDown = true;
    this.cut();
  }

  comeBack() {
    if (this.isFrozen) this.cut();
    Object.assign(this, { isDown: false, isFrozen: false });
  }

  stop() {
    this.#server.close();
    this.cut();
  }
}
