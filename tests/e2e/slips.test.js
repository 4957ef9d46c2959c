// A slip of the hand restarts nobody.

import assert from "node:assert/strict";

import { crash, lost } from "../rig/lost.js";
import { scenario } from "../rig/scenario.js";
import { agentRuns } from "../rig/steering.js";

scenario(
  "a pane's id or a flag's name in place of a prompt is refused, with the command that was meant",
  async (world) => {
    const pane = await world.agent();
    const before = await pane.agent();
    assert.match(
      await agentRuns(world, pane, "selfcycle refresh %4"),
      /^SELFCYCLE_ABORT .*`selfcycle refresh --pane %4`.*\nexit 3/,
    );
    const swept = await world.cli("sweep", "outdated");
    assert.match(swept.stdout, /^SELFCYCLE_ABORT .*`selfcycle sweep --outdated`/);
    assert.deepEqual([swept.code, await world.json("status")], [3, { cycles: [], sweeps: [] }]);
    await pane.assertUntouched(before);

    await pane.assertDelivered(await world.arm("refresh", pane, "--", "now"), "now");
  },
);

scenario("restoring or forgetting an unknown conversation is refused, with the ones that are lost", async (world) => {
  const { sessionId } = await crash(world, await world.agent());
  for (const args of [["typo"], [""], [sessionId, "--session", "typo"], ["typo", "--forget"], ["", "--forget"]]) {
    const { code, stdout } = await world.cli("restore", "--session", ...args);
    assert.match(stdout, new RegExp(`^SELFCYCLE_ABORT no lost agent .*\`selfcycle restore --session ${sessionId}\``));
    assert.equal(code, 3);
  }
  assert.deepEqual([(await lost(world)).length, (await world.json("status")).sweeps], [1, []]);
});
