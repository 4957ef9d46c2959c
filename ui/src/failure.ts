import type { Failure } from "./bindings/Failure";

/** Our Rust rejects a call with a `Failure`. Tauri itself rejects with a string, and the browser with an `Error`. */
export function asFailure(error: unknown): Failure {
  const isFailure = typeof error === "object" && error !== null && "refusal" in error;
  return isFailure
    ? (error as Failure)
    : { refusal: null, losses: [], message: error instanceof Error ? error.message : String(error) };
}
