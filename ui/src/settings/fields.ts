// The config's keys, as the form shows them.

import type { Config } from "../bindings/Config";

type Key = { [Table in keyof Config]: { table: Table; key: keyof Config[Table] } }[keyof Config];

export type Field = Key & {
  label: string;
  hint?: string;
  unit?: "seconds" | "days" | "in a row" | "MB" | "an hour" | "times" | "%" | "at a time";
  /** Labels, by value. */
  choices?: Record<string, string>;
};

export const SECTIONS: Record<string, Field[]> = {
  General: [
    {
      table: "app",
      key: "start_at_login",
      label: "Start at login",
      hint: "In the tray, with no window. cmux 0.64 and 0.65 shut it out until you set their Socket Control Mode to Automation.",
    },
    { table: "history", key: "keep_days", label: "Keep history for", hint: "Ended cycles and their log", unit: "days" },
  ],
  "Notify me when a cycle": [
    { table: "notifications", key: "done", label: "Is done" },
    { table: "notifications", key: "failed", label: "Fails or gets no answer" },
    { table: "notifications", key: "needs_you", label: "Needs me", hint: "Or has been holding for five minutes" },
  ],
  Alerts: [
    {
      table: "alerts",
      key: "after_secs",
      label: "Alert me once an agent has needed me for",
      hint: "To reach your phone too, set a command under [alerts] in the config file",
      unit: "seconds",
    },
  ],
  Rules: [
    { table: "rules", key: "refresh_outdated", label: "Refresh outdated agents", hint: "One first, as a sweep does" },
    { table: "rules", key: "idle_secs", label: "Once they have been idle for", unit: "seconds" },
    { table: "rules", key: "refresh_large", label: "Refresh agents that use much memory" },
    { table: "rules", key: "memory_mb", label: "More than", unit: "MB" },
    {
      table: "rules",
      key: "revive",
      label: "Restore agents that crash",
      hint: "Unless their pane has been used since",
    },
    { table: "rules", key: "revive_limit", label: "Each at most", unit: "an hour" },
    { table: "rules", key: "park_idle", label: "Park idle agents", hint: "A prompt or Enter in the pane wakes one" },
    { table: "rules", key: "park_after_secs", label: "Park them after", unit: "seconds" },
    {
      table: "rules",
      key: "full_context",
      label: "When an agent's context is nearly full",
      hint: "At its next safe moment",
      choices: { off: "Do nothing", compact: "Compact it", handoff: "Hand it off" },
    },
    { table: "rules", key: "context_percent", label: "Nearly full means", unit: "%" },
    {
      table: "rules",
      key: "auto_continue",
      label: "Continue agents after a usage limit or an API error",
      hint: "Unless they continue by themselves",
    },
    {
      table: "rules",
      key: "retry_secs",
      label: "First retry after",
      hint: "Each pause is twice as long",
      unit: "seconds",
    },
    { table: "rules", key: "retry_limit", label: "Retry at most", unit: "times" },
  ],
  Refresh: [
    { table: "sweep", key: "at_once", label: "In a sweep, restart", unit: "at a time" },
    {
      table: "refresh",
      key: "resume_from",
      label: "Resume a long conversation from",
      hint: "Our answer when Claude Code asks",
      choices: { full: "Its full history", summary: "A summary" },
    },
    {
      table: "refresh",
      key: "default_prompt",
      label: "Prompt after an interrupted turn",
      hint: "Sent when the refresh has no prompt of its own",
    },
  ],
  Limits: [
    { table: "messages", key: "max_depth", label: "Messages and cycles that agents set off", unit: "in a row" },
    { table: "limits", key: "hold_secs", label: "Wait for a safe moment", unit: "seconds" },
    { table: "limits", key: "box_wait_secs", label: "Wait for the agent to appear", unit: "seconds" },
    { table: "limits", key: "deadline_secs", label: "From the first act to the reply", unit: "seconds" },
  ],
};
