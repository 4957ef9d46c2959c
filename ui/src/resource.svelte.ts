// Keeps a value from the engine up to date. The app announces that a topic has changed, and the window reads it again.

import { listen } from "@tauri-apps/api/event";

import type { Failure } from "./bindings/Failure";
import type { Topic } from "./bindings/Topic";
import { asFailure } from "./failure";

export class Resource<Value> {
  /** The latest answer. A failed read leaves it in place. */
  value = $state.raw<Value>();
  /** Why the latest read failed. */
  failure = $state.raw<Failure>();
  /** No read has ended yet for the current inputs. */
  loading = $state(true);
  /** Reads again without waiting for an announcement. */
  reload = () => Promise.resolve();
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
  const result = new Resource<Value>();
  let isListening = $state(false);

  $effect(() => {
    const listening = listen(topic, () => void result.reload());
    void listening.then(() => (isListening = true));
    return () => void listening.then((stop) => stop());
  });

  $effect(() => {
    // A change between an earlier read and the start of listening would be missed.
    if (!isListening) return;
    let isCurrent = true;
    let previous: Value | undefined;
    const show = (outcome: { value?: Value; failure: Failure | undefined }) => {
      if (isCurrent) Object.assign(result, outcome, { loading: false });
    };
    if (!keepWhileLoading) result.value = undefined;
    result.failure = undefined;
    result.loading = true;
    result.reload = oneAtATime(async () => {
      if (!isCurrent) return;
      try {
        previous = await read(previous);
        show({ value: previous, failure: undefined });
      } catch (error) {
        show({ failure: asFailure(error) });
      }
    });
    void result.reload();
    return () => (isCurrent = false);
  });

  return result;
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
