// The lines of the log that match one filter, read from the engine a page at a time.
// Each filter gets a new `PagedLog`, so a late answer for an old filter cannot reach the lines of a new one.

import { engine } from "../bindings/engine";
import type { Failure } from "../bindings/Failure";
import type { LogEvent } from "../bindings/LogEvent";
import type { LogFilter } from "../bindings/LogFilter";
import { asFailure } from "../failure";

/** A few screens of lines. Each key in the filter reads one page, so a page must be quick to send. */
const PAGE_SIZE = 200;
/** After this many new lines at once, we skip to the newest page instead of reading them all. */
const MOST_NEW_LINES = 1000;

export const WHOLE_LOG: LogFilter = {
  cycle: null,
  agent: null,
  host: null,
  level: "info",
  text: "",
  notices_only: false,
};

export class PagedLog {
  readonly filter: LogFilter;
  /** Oldest first, with no gaps. */
  lines = $state.raw<LogEvent[]>([]);
  /** There may be matching lines before the first of `lines`. */
  hasOlder = $state(false);
  /** Why the last older page could not be read. */
  failure = $state.raw<Failure>();
  /** Not reactive, unlike `lines`, so that it is not an input of the `resource` that calls `readNewer`. */
  #newestId: number | undefined;
  #isReadingOlder = false;
  /** The page that comes before the line `before`, asked for ahead of the scroll that needs it. */
  #ahead: { before: number; page: Promise<LogEvent[]> } | undefined;

  constructor(filter: LogFilter) {
    this.filter = filter;
  }

  /** Reads the newest page at first, and after that only what has been added. */
  async readNewer(): Promise<this> {
    const { filter } = this;
    const after = this.#newestId;
    const added = after === undefined ? undefined : await engine.events_after({ filter, after, most: MOST_NEW_LINES });
    if (added === undefined || added.length === MOST_NEW_LINES) {
      this.lines = await engine.last_events({ filter, before: null, most: PAGE_SIZE });
      this.hasOlder = this.lines.length === PAGE_SIZE;
    } else if (added.length > 0) {
      this.lines = this.lines.concat(added);
    }
    this.#newestId = this.lines.at(-1)?.id;
    return this;
  }

  #pageBefore(before: number): Promise<LogEvent[]> {
    if (this.#ahead?.before !== before) {
      this.#ahead = { before, page: engine.last_events({ filter: this.filter, before, most: PAGE_SIZE }) };
    }
    return this.#ahead.page;
  }

  /** Asks for the next older page, and shows nothing yet. */
  readAhead(): void {
    const oldest = this.lines[0];
    // `readOlder` asks again, and shows the failure.
    if (oldest && this.hasOlder) this.#pageBefore(oldest.id).catch(() => (this.#ahead = undefined));
  }

  async readOlder(): Promise<void> {
    const oldest = this.lines[0];
    if (!oldest || !this.hasOlder || this.#isReadingOlder) return;
    this.#isReadingOlder = true;
    try {
      const page = await this.#pageBefore(oldest.id);
      // If `readNewer` has skipped ahead meanwhile, this page would leave a gap.
      if (this.lines[0] !== oldest) return;
      this.lines = page.concat(this.lines);
      this.hasOlder = page.length === PAGE_SIZE;
      this.failure = undefined;
    } catch (error) {
      this.#ahead = undefined;
      this.failure = asFailure(error);
    } finally {
      this.#isReadingOlder = false;
    }
  }
}
