// Compares the morning's report with the transcripts and the alerts that arrived. It never reads the journal.

import path from "node:path";

import { spoken, transcripts } from "./checker.js";

/** `morning` has what each agent says of itself. Returns what does not match. */
export function check({ home }, { morning, alerts, report }) {
  const everyRecord = [...transcripts(home).values()].flat();
  return morning.flatMap(({ cwd, status }) => {
    const name = path.basename(cwd);
    const records = everyRecord.filter((record) => record.cwd === cwd);
    const { events, turns } = report.agents.find((agent) => agent.name === name);
    const prompts = records.filter(({ origin }) => origin?.kind === "human").map(spoken);
    const errors = records.filter(({ isApiErrorMessage }) => isApiErrorMessage);
    const limits = errors.filter(({ quotaLimits }) => quotaLimits).length;
    const ownAlerts = alerts.filter((alert) => alert.name === name);
    // An agent that was lost on an error comes back on that error.
    const untilReboot = events.slice(
      0,
      events.findLastIndex(({ kind }) => kind === "lost"),
    );
    const spells = (kind) => untilReboot.filter((event) => event.kind === kind).length;
    const cycles = events.filter(({ type }) => type === "cycle").map(({ id }) => id);
    const tags = prompts.flatMap((text) => text.match(/(?<=^\[selfcycle )\w+/) ?? []);
    const facts = {
      "is working or has alerted": [status === "busy" || ownAlerts.some(({ kind }) => kind !== "lost"), true],
      turns: [turns, prompts.length],
      "API errors": [spells("api_error"), errors.length - limits],
      "usage limits": [spells("usage_limit"), limits],
      alerts: [events.filter(({ alerted_at }) => alerted_at).length, ownAlerts.length],
      "prompts of cycles that it lacks": [tags.filter((id) => !cycles.includes(id)).length, 0],
    };
    return Object.entries(facts)
      .filter(([, [reported, seen]]) => reported !== seen)
      .map(([fact, [reported, seen]]) => `${name}, ${fact}: ${reported}, and not ${seen}`);
  });
}
