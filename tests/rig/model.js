// A scripted model on loopback, behind the APIs of both Claude Code and Codex. The newest user text steers the answer:
//
//   {{bash:COMMAND}}   call the Bash tool          {{task:COMMAND}}  the same, in the background
//   {{agent:PROMPT}}   start a background subagent {{say:TEXT}}      reply with this text
//   {{hold:NAME}}      wait for release(NAME)      {{slow:SECONDS}}  wait this long
//   {{error:STATUS}}   fail with this HTTP status  {{call:NAME}}     make the tool call that `calls` has by this name
//   {{limit:SECONDS}}  fail as a subscription's usage limit does, which resets in this long
//
// Where the text is not a test's to write, `rules` add such words to any that matches.

import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";

import { serveResponses } from "./responses.js";

/** In the request for a summary. */
export const COMPACTION = "Respond with TEXT ONLY";

export class Model {
  /** Every turn that reached the model: `{ at, text, model, effort, session, key, messages }`. */
  requests = [];
  /** The answer to an unscripted turn. */
  reply = "Understood.";
  inputTokens = 100;
  /** The size of the context that a reply reports, by the newest user text. */
  tokensFor = () => this.inputTokens;
  /** `[pattern, words]`, where `words` may be a function of the match. */
  rules = [];
  /** `[tool, input]`, by the name that a script uses. */
  calls = {};
  #holds = new Map();
  #server = createServer((request, response) => this.#serve(request, response).catch(() => response.destroy()));

  async start() {
    await once(this.#server.listen(0, "127.0.0.1"), "listening");
    this.url = `http://127.0.0.1:${this.#server.address().port}`;
  }

  stop() {
    this.#server.close();
    this.#server.closeAllConnections();
  }

  release(name) {
    this.#hold(name).release();
  }

  /** The requests whose newest user text contains `text`. */
  asked(text) {
    return this.requests.filter((request) => request.text.includes(text));
  }

  /** The words that steer the answer to this text, by their names. */
  scriptFor(text) {
    const added = this.rules.map(([pattern, words]) => {
      const match = text.match(pattern);
      return match && (typeof words === "function" ? words(match) : words);
    });
    const words = [text, ...added].join(" ").matchAll(/\{\{(\w+):(.*?)\}\}(?!\})/gs);
    return Object.fromEntries([...words].map((match) => match.slice(1)));
  }

  async delay({ hold, slow }) {
    if (hold) await this.#hold(hold).released;
    if (slow) await sleep(slow * 1000, undefined, { ref: false });
  }

  #hold(name) {
    if (!this.#holds.has(name)) {
      const hold = {};
      hold.released = new Promise((resolve) => (hold.release = resolve));
      this.#holds.set(name, hold);
    }
    return this.#holds.get(name);
  }

  async #serve(request, response) {
    const at = performance.now();
    const route = request.method === "POST" && new URL(request.url, this.url).pathname;
    if (route === "/v1/responses") return serveResponses(this, request, response);
    if (route !== "/v1/messages") return void response.writeHead(404).end("{}");
    const body = await json(request);
    const text = newestText(body.messages);
    body.inputTokens = this.tokensFor(text);
    if (text.startsWith("[SUGGESTION MODE")) return answer(response, body, { type: "text", text: "run the tests" });
    // Titles and permission checks come without tools, and are no turn.
    if (!body.tools?.length) return answer(response, body, { type: "text", text: "{}" });

    const session = request.headers["x-claude-code-session-id"];
    this.requests.push({
      at,
      text,
      session,
      key: request.headers["x-api-key"],
      model: body.model,
      effort: body.output_config?.effort,
      messages: body.messages,
      tools: body.tools.map(({ name }) => name),
      betas: request.headers["anthropic-beta"] ?? "",
    });
    const script = this.scriptFor(text);
    if (script.call) return answer(response, body, tool(...this.calls[script.call]));
    if (script.agent) return answer(response, body, block(script));
    await this.delay(script);
    const say = text.includes(COMPACTION) ? "<summary>Some work was done.</summary>" : this.reply;
    if (script.limit) return fail(response, 429, usageLimit(script.limit));
    if (script.error) return fail(response, Number(script.error));
    return answer(response, body, block({ say, ...script }));
  }
}

const usageLimit = (seconds) => ({
  "anthropic-ratelimit-unified-status": "rejected",
  "anthropic-ratelimit-unified-representative-claim": "five_hour",
  "anthropic-ratelimit-unified-reset": Math.ceil(Date.now() / 1000 + Number(seconds)),
});

function fail(response, status, headers = {}) {
  const type = { 429: "rate_limit_error", 500: "api_error", 529: "overloaded_error" }[status];
  response.writeHead(status, { "content-type": "application/json", ...headers });
  response.end(
    JSON.stringify({ type: "error", error: { type: type ?? "invalid_request_error", message: "scripted failure" } }),
  );
}

/** What the user or a Stop hook said since the model last spoke, without the agent's own reminders. */
function newestText(messages) {
  const since = messages.slice(messages.findLastIndex((message) => message.role === "assistant") + 1);
  const blocks = since
    .filter((message) => message.role === "user")
    .flatMap(({ content }) => (typeof content === "string" ? [{ text: content }] : content));
  const texts = blocks.map(
    ({ text = "" }) => text.match(/^(Stop hook feedback:[^]*)\n<\/system-reminder>/m)?.[1] ?? text,
  );
  return texts.findLast((text) => text && !text.trimStart().startsWith("<system-reminder>")) ?? "";
}

const tool = (name, input) => ({ type: "tool_use", id: `toolu_${randomUUID().replaceAll("-", "")}`, name, input });

function block({ bash, task, agent, say }) {
  if (agent) {
    const prompt = `{{hold:${agent}}}`;
    return tool("Agent", { description: "helper", prompt, subagent_type: "general-purpose", run_in_background: true });
  }
  if (bash ?? task) return tool("Bash", { command: bash ?? task, description: "scripted", run_in_background: !bash });
  return { type: "text", text: say };
}

function answer(response, body, content) {
  const usage = { input_tokens: body.inputTokens, output_tokens: 5 };
  const stop_reason = content.type === "text" ? "end_turn" : "tool_use";
  const message = { id: `msg_${randomUUID()}`, type: "message", role: "assistant", model: body.model, usage };
  if (!body.stream) {
    response.writeHead(200, { "content-type": "application/json" });
    return void response.end(JSON.stringify({ ...message, content: [content], stop_reason }));
  }
  const [empty, delta] =
    content.type === "text"
      ? [{ text: "" }, { type: "text_delta", text: content.text }]
      : [{ input: {} }, { type: "input_json_delta", partial_json: JSON.stringify(content.input) }];
  const events = [
    { type: "message_start", message: { ...message, content: [] } },
    { type: "content_block_start", index: 0, content_block: { ...content, ...empty } },
    { type: "content_block_delta", index: 0, delta },
    { type: "content_block_stop", index: 0 },
    { type: "message_delta", delta: { stop_reason }, usage },
    { type: "message_stop" },
  ];
  response.writeHead(200, { "content-type": "text/event-stream" });
  response.end(events.map((event) => `event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`).join(""));
}
