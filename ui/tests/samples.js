// Replies of the app, in the shapes of src/bindings. Those with the same folder belong together.

const binding = (folder) => ({ session_id: `session-${folder}`, cwd: `/home/me/${folder}`, command: null });

export const status = (kind, urgency = "idle", text = kind.replace("_", " ")) => ({ kind, text, urgency });

export function pane(folder, { agent, ...rest } = {}) {
  const idle = { kind: "claude", pid: 100, version: "2.1.0", state: "idle", context_tokens: 21_300 };
  return {
    id: `tmux:${folder}`,
    key: `key-${folder}`,
    agent_id: `agent-${folder}`,
    name: folder,
    status: status("idle"),
    since: null,
    asks: null,
    mux: "tmux",
    type: "terminal",
    title: "Task",
    place: "demo:1",
    workspace: "demo",
    agent:
      agent === null
        ? null
        : { ...idle, paused: false, stopped_on: null, teammate: false, failed_servers: [], ...agent },
    binding: binding(folder),
    tracked: null,
    refusal: null,
    refusal_kind: null,
    outdated: [],
    unreadable: null,
    lost: null,
    exempt: false,
    ...rest,
  };
}

export function shell(name, rest) {
  const empty = { agent: null, agent_id: null, name: null, binding: null, status: status("no_agent") };
  return pane(name, { ...empty, title: name, refusal: "no agent is running", refusal_kind: "no_agent", ...rest });
}

/** The agents of these panes, in this order. */
export function roster(...panes) {
  const row = (pane) => {
    const { agent_id: id, key, name, status, asks, binding } = pane;
    return { key: id ?? key, id, name, status, detail: asks, binding, pane };
  };
  const other_panes = panes.filter(({ name }) => !name);
  return { agents: panes.filter(({ name }) => name).map(row), other_panes, problems: [], hosts: [], lockout: null };
}

export function cycle(folder, state, rest) {
  return {
    id: `cycle-${folder}`,
    mode: "refresh",
    agent_id: `agent-${folder}`,
    name: folder,
    pane: `tmux:${folder}`,
    pane_key: `key-${folder}`,
    state,
    reason: "the reason",
    watchdog_pid: null,
    binding: binding(folder),
    prompt: null,
    proof: null,
    compaction: null,
    compared: [],
    would_end: [],
    changes: [],
    handoff: null,
    loaded: null,
    submitted_by: null,
    sweep: null,
    rule: null,
    armed_by: { kind: "person" },
    can_abort: state === "holding",
    can_proceed: state === "holding",
    armed_at: 1000,
    ended_at: ["holding", "running", "needs_person"].includes(state) ? null : 2000,
    ...rest,
  };
}

export function event(id, rest) {
  const nothing = { cycle: null, agent_id: null, sweep: null, pane_key: null, state: null, seen: null, excerpt: null };
  return { id, at: id * 1000, level: "info", message: `line ${id}`, ...nothing, ...rest };
}

/** A log of so many plain lines. */
export const lines = (count) => Array.from({ length: count }, (_, index) => event(index + 1));

export const serviceStatus = { config_problem: null, relaunch_waits_for: null, relaunch_problem: null };

export const settings = {
  path: "/home/me/config.toml",
  checks: ["tests"],
  flags: ["library"],
  has_alert_command: false,
  values: {
    limits: { hold_secs: 60, box_wait_secs: 30, deadline_secs: 600 },
    refresh: { default_prompt: "Carry on.", resume_from: "full" },
    messages: { max_depth: 5 },
    sweep: { at_once: 3 },
    rules: {
      refresh_outdated: false,
      idle_secs: 300,
      refresh_large: false,
      memory_mb: 2000,
      revive: false,
      revive_limit: 3,
      park_idle: false,
      park_after_secs: 14400,
      full_context: "off",
      context_percent: 75,
      auto_continue: false,
      retry_secs: 60,
      retry_limit: 6,
    },
    alerts: { after_secs: 120 },
    notifications: { done: true, failed: true, needs_you: true },
    app: { start_at_login: false },
    history: { keep_days: 30 },
  },
};
