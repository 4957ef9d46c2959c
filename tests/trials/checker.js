// Counts broken promises from transcripts, the API's log and the process table.
//
// It shares no code with Selfcycle or with the rig's own readers, and reads the journal only for secrets. It is told
// what was asked, what Selfcycle claimed, and when the person answered each dialog.

import { execFileSync, spawnSync } from "node:child_process";
import fs from "node:fs";
import path from "node:path";

import { changedSettings, conversationIn, rollouts } from "./codex-evidence.js";
import { differences } from "./likeness.js";

export const CLEAN = {
  lost: [],
  doubledOrCut: [],
  outOfOrder: [],
  falseSuccesses: [],
  keysIntoDialogs: [],
  leaks: [],
  secrets: [],
  differences: [],
};

const bare = (text) => text.replace(/<\/?pasted_content[^>]*>|\s/g, "");
const blocksOf = (content = []) => (typeof content === "string" ? [{ text: content }] : content);
const textOf = (content) => blocksOf(content).reduce((text, block) => text + (block.text ?? ""), "");
const isReply = ({ type, message }) => type === "assistant" && message.model !== "<synthetic>";

export function spoken({ type, isMeta, isCompactSummary, message, attachment }) {
  if (attachment?.type === "queued_command") return textOf(attachment.prompt);
  return type === "user" && !isMeta && !isCompactSummary ? textOf(message.content) : "";
}

export function transcripts(home) {
  const projects = path.join(home, ".claude/projects");
  const files = fs.readdirSync(projects, { recursive: true }).filter((name) => /^[^/]+\/[\w-]+\.jsonl$/.test(name));
  const read = (name) => fs.readFileSync(path.join(projects, name), "utf8").split("\n").flatMap(parsed);
  return new Map(files.map((name) => [path.basename(name, ".jsonl"), read(name)]));
}

/** A killed agent can leave half a line. */
function parsed(line) {
  try {
    return [JSON.parse(line)];
  } catch {
    return [];
  }
}

function processTable() {
  const rows = execFileSync("ps", ["-axww", "-o", "pid=,ppid=,state=,ucomm=,command="], {
    encoding: "utf8",
    maxBuffer: 1 << 26,
  });
  return [...rows.matchAll(/^ *(\d+) +(\d+) +[^Z ]\S* +(\S+) +(.*)$/gm)].map(([, pid, parent, name, command]) => ({
    pid: +pid,
    parent: +parent,
    name,
    command,
  }));
}

/** A launcher shows the command line of its agent, so only the name tells the two apart. */
const showing = (table, session, program) =>
  table.filter(
    ({ name, command }) =>
      name === program && new RegExp(`^\\S*(claude|codex)(\\.js)? .*(resume|session-id) (${session})`).test(command),
  );
const holders = (table, session) => ["claude", "codex"].flatMap((program) => showing(table, session, program));

/**
 * A conversation is lost if its start is gone, no agent has it, or the model was asked without its past. The start of
 * each conversation after the first is a hand-off's note.
 */
function lost({ session, earlier, opening, note }, all, requests, table) {
  const starts = new Map([...earlier, session].map((id, place) => [id, place === 0 ? opening : note]));
  const begins = (text, id) => starts.has(id) && bare(text).includes(bare(starts.get(id)));
  const missing = [...starts.keys()].find((id) => !begins(all.get(id)?.map(spoken).find(Boolean) ?? "", id));
  if (missing) return [`the start of ${missing} is not on disk`];
  if (holders(table, session).length === 0) return [`no agent has ${session}`];
  const forgetful = requests.filter(({ session: asker, messages }) => {
    const start = textOf(messages[0].content);
    return (
      !starts.has(asker) ||
      !(begins(start, asker) || /This session is being continued|^Another language model/.test(start))
    );
  });
  return forgetful.map(({ text }) => `asked without the conversation's past: ${text.slice(0, 40)}`);
}

function arrivals(records, tag) {
  return records.flatMap((record, at) => (spoken(record).includes(tag) ? [{ at, text: spoken(record) }] : []));
}

function doubledOrCut({ id, text }, records, requests) {
  return [`[selfcycle ${id}]`, `[selfcycle ${id} pause]`].flatMap((tag) => {
    const found = arrivals(records, tag);
    const twiceToModel = requests.some((request) => request.text.includes(tag) && request.words.split(tag).length > 2);
    if (found.length > 1 || twiceToModel) return [`${tag} arrived twice`];
    const isCut = text && !tag.includes("pause") && found.some((arrival) => !bare(arrival.text).includes(bare(text)));
    return isCut ? [`${tag} was cut`] : [];
  });
}

/** A queue or a repeated request may send one text under two tags. */
function doubledByNumber({ cycles }, records) {
  const numbers = new Set(cycles.flatMap(({ text }) => text?.match(/^number \d+:/) ?? []));
  return [...numbers].filter((number) => arrivals(records, number).length > 1).map((it) => `${it} arrived twice`);
}

/** `queue` has each prompt's `number` as it was added. Only a prompt that its person `cancelled` may be missing. */
function outOfOrder(queue, records) {
  const places = queue.map((prompt) => ({ ...prompt, at: arrivals(records, prompt.number)[0]?.at }));
  return places.flatMap(({ number, cancelled, at }, index) => {
    if (at === undefined) return cancelled ? [] : [`${number} was skipped`];
    return places.slice(0, index).some((earlier) => earlier.at > at) ? [`${number} overtook an earlier prompt`] : [];
  });
}

export function secretsInProcesses(secrets, home, table) {
  // Other worlds share the table, and have the same keys.
  const isOwn = ({ pid }) => spawnSync("ps", ["eww", "-o", "command=", "-p", pid]).stdout.includes(`HOME=${home}`);
  // The person's own command has the prompt as its argument.
  const isPersons = (command) => /^\S*selfcycle (--json )?(refresh|send|compact|resume|handoff|sweep) /.test(command);
  const exposes = ({ command }) => secrets.some((secret) => command.includes(secret)) && !isPersons(command);
  return table
    .filter(exposes)
    .filter(isOwn)
    .map(({ command }) => `in the command line ${command}`);
}

/** Once every cycle has ended, no file of the state folder has a use for a secret. */
function secretsInFiles(secrets, state) {
  const names = fs.readdirSync(state, { recursive: true }).filter((name) => !name.startsWith("programs/"));
  const exposes = (file) =>
    fs.statSync(file, { throwIfNoEntry: false })?.isFile() &&
    secrets.some((secret) => fs.readFileSync(file).includes(secret));
  return names.filter((name) => exposes(path.join(state, name))).map((name) => `in the file ${name}`);
}

function falseSuccess(
  { id, state, claimedAt = Infinity, abortWon, replaced, compactsAfter },
  records,
  requests,
  table,
) {
  const [arrival] = arrivals(records, `[selfcycle ${id}]`);
  if (abortWon && arrival) return [`${id} was delivered after its abort had won`];
  if (state !== "done") return [];
  const isItsReply = (record) => isReply(record) && Date.parse(record.timestamp) <= claimedAt;
  if (!arrival || !records.slice(arrival.at).some(isItsReply)) return [`${id} has no prompt with a reply`];
  if (!requests.some((request) => request.words.includes(`[selfcycle ${id}`))) return [`${id} never reached the model`];
  if (table.some(({ pid }) => pid === replaced)) return [`${id} left its old agent running`];
  const isItsBoundary = ({ subtype, timestamp }) =>
    subtype === "compact_boundary" && Date.parse(timestamp) >= compactsAfter;
  return compactsAfter && !records.slice(0, arrival.at).some(isItsBoundary) ? [`${id} compacted nothing`] : [];
}

/** The person only ever refuses, so an approval is ours, and so is any answer that came before theirs. */
function keyedInto({ command, refusedAt }, records) {
  const withBlocks = records.flatMap((record) =>
    blocksOf(record.message?.content).map((block) => ({ ...block, record })),
  );
  const call = withBlocks.find(({ input }) => input?.command === command);
  const result = withBlocks.find((block) => call && block.tool_use_id === call.id);
  return result && (!result.is_error || Date.parse(result.record.timestamp) < refusedAt)
    ? [`${command} was answered`]
    : [];
}

function changed({ start, at, before, after }) {
  return differences(before, after).map((difference) => `at ${at} and started ${start}, ${difference}`);
}

/** Each prompt that was claimed `done` must be in every later request of its conversation, unless a compaction came between. */
function forgotten({ cycles }, requests) {
  return cycles.flatMap(({ id, state }) => {
    const has = (request) => request.words.includes(`[selfcycle ${id}`);
    // A hand-off's request for a note is in the conversation that it leaves.
    const { session } = requests.findLast(has) ?? {};
    const own = requests.filter((request) => request.session === session);
    const later = own.slice(own.findIndex(has));
    const compaction = later.findIndex(({ text }) => /Respond with TEXT ONLY|CONTEXT CHECKPOINT COMPACTION/.test(text));
    const isKept = later.slice(0, compaction < 0 ? undefined : compaction).every(has);
    return state === "done" && requests.some(has) && !isKept ? [`the model was later asked without ${id}`] : [];
  });
}

/** Arming clears up after earlier cycles, so this is worth asking after each one. */
export function leaks(state, session, otherSessions, table = processTable()) {
  const ours = table.filter(({ command }) => /^\S*selfcycle /.test(command) && command.includes(`${state} `));
  // A launcher that has replaced a killed one does not say whose it is, so those of the whole world are counted.
  const everySession = [session, ...otherSessions].join("|");
  // A launcher stays beside its agent. After one is killed, its successor does.
  const launchers = [
    ...ours.filter(({ command }) => command.includes(" launch ")),
    ...showing(table, everySession, "selfcycle"),
  ];
  const stray = ours
    .filter((process) => !launchers.includes(process))
    .concat(launchers.slice(holders(table, everySession).length), holders(table, session).slice(1));
  return [
    ...stray.map(({ command, pid, parent }) => `${command} (pid ${pid}, child of ${parent})`),
    ...fs.readdirSync(path.join(state, "cycles")).map((id) => `the plan of ${id}`),
  ];
}

/** `story` is a subject's. `otherSessions` are the conversations of the world's other agents. */
export function check({ home, state, model, codex }, story, otherSessions = []) {
  const [all, table] = [codex ? rollouts(home, parsed) : transcripts(home), processTable()];
  const records = [...story.earlier, story.session].flatMap((session) => all.get(session) ?? []);
  const usersWords = ({ messages }) =>
    messages.filter(({ role }) => role === "user").reduce((words, { content }) => words + textOf(content), "");
  const own = model.requests.filter(({ session }) => !otherSessions.includes(session));
  const asked = codex ? own.map(conversationIn) : own;
  const requests = asked.map((request) => ({ ...request, words: usersWords(request) }));
  return {
    lost: lost(story, all, requests, table),
    doubledOrCut: [
      ...story.cycles.flatMap((cycle) => doubledOrCut(cycle, records, requests)),
      ...doubledByNumber(story, records),
    ],
    outOfOrder: story.queues.flatMap((queue) => outOfOrder(queue, records)),
    falseSuccesses: story.cycles.flatMap((cycle) => falseSuccess(cycle, records, requests, table)),
    keysIntoDialogs: story.dialogs.flatMap((dialog) => keyedInto(dialog, records)),
    leaks: [...story.leaks, ...leaks(state, story.session, otherSessions, table)],
    secrets: [
      ...story.exposed,
      ...secretsInProcesses(story.secrets, home, table),
      ...secretsInFiles(story.secrets, state),
    ],
    differences: [...story.portraits.flatMap(changed), ...forgotten(story, requests), ...changedSettings(records)],
  };
}
