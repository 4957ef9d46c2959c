// Faults, planted as scripts in front of the real programs.

import { realAgent } from "../rig/world.js";

export const realTmux = `${process.env.SELFCYCLE_SANDBOX}/tools/tmux`;

/** Counts in a file, and leaves the count in `$n`. */
const count = (world, name) => `echo >>${world.path(name)}; n=$(wc -l <${world.path(name)})`;

/** Runs `shell` ahead of the real agent, on a resume only. */
export function beforeResume(world, shell) {
  world.script("claude", `if [[ " $* " == *" --resume "* ]]; then\n${shell}\nfi\nexec -a claude ${realAgent} "$@"`);
}

export function dieAtStartUp(world, times) {
  beforeResume(world, `${count(world, "starts")}; [ $n -gt ${times} ] || { echo "planted crash $((n))"; exit 1; }`);
}

/** tmux reports success for the first `times` calls that mention `words`, and does nothing. */
export function swallow(world, words, times) {
  const swallowed = `${count(world, "calls")}; [ $n -gt ${times} ] || exit 0`;
  world.script("tmux", `if [[ "$*" == *${words}* ]]; then ${swallowed}; fi\nexec ${realTmux} "$@"`);
  return { calls: () => world.read("calls").length };
}

/** The multiplexer reports success for our first `times` presses of Enter, and does nothing. */
export async function dropEnters(world, times) {
  if (!world.cmux) return swallow(world, "Enter", times);
  await world.cmux.do("plant", "surface.send_key", "ignore", times);
  return { calls: async () => (await world.cmux.requests("surface.send_key")).length };
}

/** The question that Claude Code puts to subscribers who resume a large, old conversation. */
export function askAboutSummary(world) {
  beforeResume(
    world,
    String.raw`
labels=("Resume from summary (instant, recommended)" "Resume full session as-is" "Don't ask me again")
at=0
while :; do
  printf '\e[2J\e[H────────────────────\n  This session is 3h old and 400k tokens.\n\n'
  for i in 0 1 2; do
    [ $i = $at ] && mark='❯' || mark=' '
    printf '  %s %d. %s\n' "$mark" $((i + 1)) "${"$"}{labels[i]}"
  done
  printf '\n  enter to confirm · esc to cancel\n'
  IFS= read -rsn1 key
  [ -n "$key" ] || break
  read -rsn2 key
  [ "$key" = '[B' ] && at=$(((at + 1) % 3)) || at=$(((at + 2) % 3))
done
printf '\e[2J\e[H'
echo "$at" >${world.path("chosen")}`,
  );
}
