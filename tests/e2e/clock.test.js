import { falseClock } from "../doubles/clock.js";
import { needsLinux, scenario } from "../rig/scenario.js";

const onLinux = { skip: needsLinux("libfaketime") };

scenario(
  "a clock that is set back holds nothing up, and a night asleep does not expire a hold",
  async (world) => {
    const pane = await world.agent();
    const afterJump = async (seconds, text) => {
      const { env, jump } = falseClock(world);
      await pane.draft("x");
      const cycle = await world.arm("refresh", pane, text, { env });
      await world.reaches(cycle, "holding", /draft/);
      jump(seconds);
      await pane.press("BSpace");
      return cycle;
    };
    await pane.assertDelivered(await afterJump(-3600, "in time"), "in time");
    await pane.ready();
    await pane.assertDelivered(await afterJump(36_000, "good morning"), "good morning");
  },
  onLinux,
);

scenario(
  "a suspend in the middle of a restart does not fail it",
  async (world) => {
    const pane = await world.agent();
    const [{ env, jump }, pause] = [falseClock(world), world.pauseAt("launcher-begun")];
    const cycle = await world.arm("refresh", pane, "good morning", { env });
    await pause.reached();
    jump(36_000);
    await world.reaches(cycle, "running", /restarting|to start/);
    pause.release();
    await pane.assertDelivered(cycle, "good morning");
  },
  onLinux,
);
