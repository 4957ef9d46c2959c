// The scripted model behind the Responses API, which Codex speaks. `model.js` lists the words that steer it. Two more:
//
//   {{escalate:COMMAND}}  ask to run this outside the sandbox
//   {{title:NAME}}        name the thread so, if this is its first prompt

import { randomUUID } from "node:crypto";
import { json } from "node:stream/consumers";

/** In Codex's request for a summary. */
export const COMPACTION = "CONTEXT CHECKPOINT COMPACTION";

const textOf = ({ content = [] }) => content.map(({ text = "" }) => text).join("");
/** A hook's text reaches the model as XML. */
const unescaped = (text) =>
  text.replace(/&(lt|gt|quot|apos|amp);/g, (_, name) => ({ lt: "<", gt: ">", quot: '"', apos: "'", amp: "&" })[name]);

/** What the user or a hook has said since the model last spoke or called a tool. */
function newestText(input) {
  const isModels = ({ role, type }) => role === "assistant" || type.endsWith("_call");
  const texts = input
    .slice(input.findLastIndex(isModels) + 1)
    .filter(({ role }) => role === "user")
    .map(textOf);
  const text = texts.findLast((text) => !/^<(?!hook_prompt)\w+>/.test(text)) ?? "";
  return text.startsWith("<hook_prompt") ? unescaped(text) : text;
}

const message = (text) => ({
  type: "message",
  role: "assistant",
  id: `msg_${randomUUID()}`,
  content: [{ type: "output_text", text }],
});

const call = (name, input, namespace) => ({
  type: "function_call",
  name,
  namespace,
  call_id: `call_${randomUUID()}`,
  arguments: JSON.stringify(input),
});

function item(model, { call: named, agent, bash, task, escalate, say = model.reply }) {
  if (named) return call(...model.calls[named]);
  if (agent) return call("spawn_agent", { message: `{{hold:${agent}}}` }, "multi_agent_v1");
  if (escalate)
    return call("exec_command", { cmd: escalate, sandbox_permissions: "require_escalated", justification: "scripted" });
  // A command that outlasts this time becomes a background terminal.
  if (bash ?? task) return call("exec_command", { cmd: bash ?? task, yield_time_ms: bash ? 30_000 : 250 });
  return message(say);
}

export async function serveResponses(model, request, response) {
  const at = performance.now();
  const body = await json(request);
  const text = newestText(body.input);
  const script = model.scriptFor(text);
  const answer = (item) => {
    const tokens = model.tokensFor(text);
    const id = `resp_${randomUUID()}`;
    const usage = { input_tokens: tokens, output_tokens: 5, total_tokens: tokens + 5 };
    const events = [
      { type: "response.created", response: { id } },
      { type: "response.output_item.done", item },
      { type: "response.completed", response: { id, usage } },
    ];
    response.writeHead(200, { "content-type": "text/event-stream" });
    response.end(events.map((event) => `event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`).join(""));
  };
  // The request for a title is no turn.
  if (body.text?.format)
    return answer(message(JSON.stringify({ title: script.title ?? `Task ${randomUUID().slice(0, 6)}` })));

  model.requests.push({
    at,
    text,
    session: request.headers["thread-id"],
    key: request.headers.authorization?.replace("Bearer ", ""),
    client: `${request.headers.originator} ${request.headers["user-agent"]}`,
    model: body.model,
    effort: body.reasoning?.effort,
    messages: body.input.filter(({ role }) => role).map((item) => ({ role: item.role, content: textOf(item) })),
    results: body.input.filter(({ type }) => type.endsWith("_output")).map(({ output }) => JSON.stringify(output)),
    tools: (body.tools ?? []).flatMap(({ name, tools }) => tools?.map((tool) => `${name}__${tool.name}`) ?? name),
  });
  await model.delay(script);
  if (script.limit) {
    const resets_at = Math.ceil(Date.now() / 1000 + Number(script.limit));
    const headers = {
      "x-codex-primary-used-percent": 100,
      "x-codex-primary-window-minutes": 300,
      "x-codex-primary-reset-at": resets_at,
    };
    return void response
      .writeHead(429, headers)
      .end(JSON.stringify({ error: { type: "usage_limit_reached", plan_type: "plus", resets_at } }));
  }
  if (script.error)
    return void response.writeHead(Number(script.error)).end('{"error":{"message":"scripted failure"}}');
  answer(text.includes(COMPACTION) ? message("Some work was done.") : item(model, script));
}
