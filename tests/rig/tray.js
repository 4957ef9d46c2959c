// The app's tray icon, as a desktop's panel reads it from the session bus.

import { createHash } from "node:crypto";

import { until } from "./system.js";

const MENU = ["/MenuBar", "com.canonical.dbusmenu"];
const ITEM = ["/StatusNotifierItem", "org.kde.StatusNotifierItem"];

export class Tray {
  constructor(desktop) {
    this.desktop = desktop;
  }

  async names() {
    return (await this.desktop.names()).filter((name) => name.startsWith("org.kde.StatusNotifierItem-"));
  }

  #name() {
    return until("the tray", async () => (await this.names())[0]);
  }

  /** `{ id, label, enabled }` for each item, with the label as a panel would show it. */
  async items() {
    const asked = ["GetLayout", "iias", "0", "-1", "2", "label", "enabled"];
    const [, [, , items]] = await this.desktop.call("call", await this.#name(), ...MENU, ...asked);
    return items
      .map(({ data: [id, { label, enabled }] }) => ({ id, label: label?.data, enabled: enabled?.data ?? true }))
      .filter(({ label }) => label)
      .map((item) => ({ ...item, label: item.label.replace(/_(.)/g, "$1").trim() }));
  }

  shows(pattern) {
    return until(`the tray to show ${pattern}`, async () =>
      (await this.items()).find(({ label }) => pattern.test(label)),
    );
  }

  /** The ids change with each new menu, and a click on an old one is an error. */
  click(pattern) {
    return until(`a click on ${pattern}`, async () => {
      const { id, enabled } = await this.shows(pattern);
      const click = ["Event", "isvu", String(id), "clicked", "s", "", "0"];
      const clicked = async () => this.desktop.call("call", await this.#name(), ...MENU, ...click);
      // Quit can end the app before it has answered.
      const arrived = (error) => /disconnected|reset by peer|NoReply/i.test(error.message);
      return enabled && clicked().then(() => true, arrived);
    });
  }

  async clickIcon() {
    await this.desktop.call("call", await this.#name(), ...ITEM, "Activate", "ii", "1", "1");
  }

  /** A fingerprint of its picture. */
  async icon() {
    const pixels = await this.desktop.call("get-property", await this.#name(), ...ITEM, "IconPixmap");
    return createHash("sha1").update(JSON.stringify(pixels)).digest("hex");
  }
}
