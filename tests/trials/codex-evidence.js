// Codex's rollouts and requests, in the form in which the checker reads those of Claude Code.

import fs from "node:fs";
import path from "node:path";

import { settingsOf } from "../rig/codex.js";

function asRecord({ timestamp, type, payload }) {
  const said = (type, content) => [{ type, timestamp, message: { content } }];
  const { item } = payload;
  if (type === "turn_context") return [{ settings: settingsOf(payload) }];
  if (item?.type === "UserMessage") return said("user", item.content);
  if (item?.type === "AgentMessage") return said("assistant", item.content);
  if (item?.type === "ContextCompaction") return [{ subtype: "compact_boundary", timestamp }];
  if (payload.type === "function_call")
    return said("assistant", [{ id: payload.call_id, input: { command: JSON.parse(payload.arguments).cmd } }]);
  if (item?.type === "CommandExecution")
    return said("tool", [{ tool_use_id: item.id, is_error: item.status === "declined" }]);
  return [];
}

/** `parse` gives the records of one line. */
export function rollouts(home, parse) {
  const sessions = path.join(home, ".codex/sessions");
  const files = fs.readdirSync(sessions, { recursive: true }).filter((name) => name.endsWith(".jsonl"));
  const read = (name) =>
    fs.readFileSync(path.join(sessions, name), "utf8").split("\n").flatMap(parse).flatMap(asRecord);
  return new Map(files.map((name) => [name.match(/([\w-]{36})\.jsonl$/)[1], read(name)]));
}

/** The request without Codex's own context. After a compaction, it begins with the summary. */
export function conversationIn(request) {
  const messages = request.messages.filter(({ role, content }) => role === "user" && !content.startsWith("<"));
  const summary = messages.findIndex(({ content }) => content.startsWith("Another language model"));
  return { ...request, messages: messages.slice(Math.max(summary, 0)) };
}

/** Every turn must have the model and the permissions of the first. */
export function changedSettings(records) {
  const [first, ...later] = records.flatMap(({ settings }) => settings ?? []);
  const differs = (name) => later.some((settings) => JSON.stringify(settings[name]) !== JSON.stringify(first[name]));
  return Object.keys(first ?? {})
    .filter(differs)
    .map((name) => `a turn had another ${name}`);
}
