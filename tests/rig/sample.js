// A small fleet in the states that a newcomer should meet first.

export async function populate(world) {
  const agent = (name, title, flags = "--allowedTools Bash") => {
    world.model.inputTokens += 21_300;
    const cwd = world.mkdir(`home/project/${name}`);
    return world.agent({ name, cwd, flags: `--permission-mode manual --name '${title}' ${flags}` });
  };
  const idle = await agent("storefront", "Fix the checkout flow");
  const drafting = await agent("billing", "Move invoices to Postgres");
  await drafting.draft("and once that is merged, could you");
  const working = await agent("docs-site", "Rewrite the install guide");
  await working.say("Rewrite the install guide. {{slow:120}}");
  const asking = await agent("infra", "Rotate the certificates", "");
  await asking.say("{{bash:touch certificates.pem}}");
  await asking.shows(/Do you want to proceed/);
  const shell = await world.pane({ name: "shell" });

  // One session, so that one attach shows them all.
  for (const pane of world.panes) await pane.tmux("rename-window", await pane.format("session_name"));
  await idle.tmux("rename-session", "demo");
  for (const pane of [drafting, working, asking, shell])
    await world.tmux([], "move-window", "-d", "-s", pane.id, "-t", "demo:");
  await world.tmux([], "set-option", "-g", "mouse", "on");
  return { idle, drafting, working, asking, shell, socket: await idle.format("socket_path") };
}
