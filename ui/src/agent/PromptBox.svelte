<script lang="ts">
  import { actions } from "../actions.svelte";
  import type { AgentRow } from "../bindings/AgentRow";
  import { engine } from "../bindings/engine";
  import Answer from "../components/Answer.svelte";
  import { newOrder } from "../jobs/order";
  import { carryOut } from "../jobs/running";
  import { MODIFIER } from "../keys";
  import { verbatim } from "../verbatim";
  import { markSent, view } from "../view.svelte";
  import { shortTime } from "../words";
  import { dueAt } from "./due-time";

  const { agent }: { agent: AgentRow } = $props();

  const target = $derived(`prompt ${agent.key}`);
  const timeBox = $derived(`time ${agent.key}`);

  function typedPrompt(): string {
    const prompt = view.prompts[agent.key] ?? "";
    if (!prompt.trim()) throw new Error("Write a prompt first");
    return prompt;
  }

  async function enqueue(): Promise<string> {
    const prompt = typedPrompt();
    const time = view.prompts[timeBox] ?? "";
    const due_at = dueAt(time, new Date());
    const request = { recipients: { Agents: [agent.key] }, prompt, due_at, will_wait: false };
    const [queued] = await engine.enqueue({ request });
    markSent(agent.key, prompt, queued?.cycle);
    markSent(timeBox, time);
    return due_at ? `Kept until ${shortTime(due_at)}` : `Queued, in place ${String(queued?.position)}`;
  }

  function send(event: Event) {
    event.preventDefault();
    // The queue keeps a prompt for later, and for an agent that has no process now.
    const needsQueue = Boolean(view.prompts[timeBox]?.trim()) || !agent.pane?.agent;
    const sendNow = () => carryOut(newOrder("send", [agent]), { prompt: typedPrompt(), focus: "" });
    return actions.act(target, needsQueue ? enqueue : sendNow);
  }
</script>

<form aria-label="Prompt" onsubmit={send}>
  <textarea
    {...verbatim}
    class="field"
    aria-label="Prompt for {agent.name}"
    rows="3"
    placeholder="A prompt for {agent.name}"
    bind:value={view.prompts[agent.key]}
    onkeydown={(event) => event.key === "Enter" && (event.ctrlKey || event.metaKey) && send(event)}></textarea>
  <div class="line">
    <input
      {...verbatim}
      class="field"
      name="time"
      aria-label="Keep it for later"
      placeholder="Later: 20m or 07:30"
      bind:value={view.prompts[timeBox]}
    />
    <span class="grow"></span>
    <button
      class="button"
      type="button"
      title="After the prompts that wait"
      onclick={() => actions.act(target, enqueue)}
    >
      Queue
    </button>
    <button class="button primary" title="{MODIFIER}Enter">Send</button>
  </div>
  <Answer {target} />
</form>

<style>
  form {
    display: grid;
    gap: 8px;
  }

  input {
    width: 170px;
  }
</style>
