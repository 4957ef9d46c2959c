// What the window asks before an action that ends work or loses something.

import type { AgentRow } from "./bindings/AgentRow";
import type { CycleSummary } from "./bindings/CycleSummary";
import type { Loss } from "./bindings/Loss";
import type { When } from "./bindings/When";
import { listed, sentence } from "./words";

export interface QuestionText {
  title: string;
  detail: string;
  /** The label of the button that says yes. */
  action: string;
}

/** `work` is everything that a stop would end at this moment. More may start while the question is open. */
export function beforeHastyRestart(name: string, when: When, work: string[], hasPrompt: boolean): QuestionText {
  const ending = work.length > 0 ? `This ends ${listed(work)}.` : "This ends whatever is running in the pane by then.";
  const detail =
    when === "now"
      ? ending
      : `The restart waits for the turn and a draft, and for nothing else. ${
          work.length > 0 ? `The pane now has ${listed(work)}.` : ""
        }`;
  const afterwards = hasPrompt ? "" : " An agent whose work is cut off is then told to carry on.";
  return { title: `Restart ${name} without waiting?`, detail: detail.trim() + afterwards, action: "Restart" };
}

export function beforeProceeding({ name, mode }: CycleSummary, work: string[]): QuestionText {
  const ending = work.length > 0 ? listed(work) : "whatever is running in the pane by then";
  return {
    title: `${mode === "park" ? "Park" : "Restart"} ${name} now?`,
    detail: `This ends ${ending}.`,
    action: mode === "park" ? "Park now" : "Restart now",
  };
}

export function beforeLosing(name: string, losses: Loss[]): QuestionText {
  return {
    title: `${name} would not come back the same`,
    detail: losses.map(({ text, advice }) => `${sentence(text)}. To keep that, ${advice}.`).join(" "),
    action: losses.length === 1 ? "Accept the loss" : "Accept the losses",
  };
}

export function beforeForgetting({ name, binding }: AgentRow): QuestionText {
  return {
    title: `Forget ${name}?`,
    detail: `Selfcycle will no longer offer to bring it back. Its conversation, ${binding?.session_id ?? "if it had one"}, stays on disk.`,
    action: "Forget",
  };
}
