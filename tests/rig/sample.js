// A small fleet in the states that a newcomer should meet first.

export async function populate(world) {
  const agent = (name) => world.agent({ name, cwd: world.mkdir(`home/project/${name}`) });
  const idle = await agent("storefront");
  const drafting = await agent("billing");
  await drafting.draft("and once that is merged, could you");
  const working = await agent("docs-site");
  await working.say("Rewrite the install guide. {{slow:120}}");
  const shell = await world.pane({ name: "shell" });

  // One session, so that one attach shows them all.
  for (const pane of world.panes) await pane.tmux("rename-window", await pane.format("session_name"));
  await idle.tmux("rename-session", "demo");
  for (const pane of [drafting, working, shell])
    await world.tmux([], "move-window", "-d", "-s", pane.id, "-t", "demo:");
  await world.tmux([], "set-option", "-g", "mouse", "on");
  return { idle, drafting, working, shell, socket: await idle.format("socket_path") };
}
