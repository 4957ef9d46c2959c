// Keeps a value from the engine up to date. The app announces that a topic has changed, and the window reads it again.

import { listen } from "@tauri-apps/api/event";
import { untrack } from "svelte";

import type { Failure } from "./bindings/Failure";
import type { Topic } from "./bindings/Topic";
import { asFailure } from "./failure";

export interface Resource<Value> {
  /** The latest answer. A failed read leaves it in place. */
  readonly value: Value | undefined;
  /** Why the latest read failed. */
  readonly failure: Failure | undefined;
  /** No read has ended yet for the current inputs. */
  readonly loading: boolean;
  /** Reads again without waiting for an announcement. */
  readonly reload: () => Promise<void>;
}

/**
 * Calls `read` now, and whenever the app announces `topic`, for as long as the calling component is on screen.
 *
 * The reactive values that `read` uses before its first `await` are its inputs. When an input changes, the resource
 * starts afresh and ignores late answers for the old inputs. It also drops its value, unless `keepWhileLoading` is set.
 */
export function resource<Value>(
  topic: Topic | "destination",
  read: (previous?: Value) => Promise<Value>,
  { keepWhileLoading = false } = {},
): Resource<Value> {
  let value = $state.raw<Value>();
  let failure = $state.raw<Failure>();
  let loading = $state(true);
  let reload = () => Promise.resolve();
  let isListening = $state(false);

  $effect(() => {
    const listening = listen(topic, () => void reload());
    void listening.then(() => (isListening = true));
    return () => void listening.then((stop) => stop());
  });

  $effect(() => {
    // A change between an earlier read and the start of listening would be missed.
    if (!isListening) return;
    let isCurrent = true;
    let previous: Value | undefined;
    const show = (answer: Value | undefined, problem?: Failure) => {
      if (!isCurrent) return;
      value = answer;
      failure = problem;
      loading = false;
    };
    if (!keepWhileLoading) value = undefined;
    failure = undefined;
    loading = true;
    reload = oneAtATime(async () => {
      if (!isCurrent) return;
      try {
        previous = await read(previous);
        show(previous);
      } catch (error) {
        show(
          untrack(() => value),
          asFailure(error),
        );
      }
    });
    void reload();
    return () => (isCurrent = false);
  });

  return {
    get value() {
      return value;
    },
    get failure() {
      return failure;
    },
    get loading() {
      return loading;
    },
    reload: () => reload(),
  };
}

/** Calls that come while `work` is running become one more run after it, so answers never arrive out of order. */
function oneAtATime(work: () => Promise<void>): () => Promise<void> {
  let running: Promise<void> | undefined;
  let isWanted = false;
  const runWhileWanted = async () => {
    while (isWanted) {
      isWanted = false;
      await work();
    }
    running = undefined;
  };
  return () => {
    isWanted = true;
    return (running ??= runWhileWanted());
  };
}
