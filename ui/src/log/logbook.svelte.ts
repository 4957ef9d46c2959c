// The whole log, in memory, so that scrolling and filtering ask nothing of the engine.

import type { LogEvent } from "../bindings/LogEvent";
import { board } from "../board.svelte";
import { engine, follow, type LogFilter } from "../engine";

export const MOST_LINES = 200_000;
/** Small enough that reading one does not hold up a frame. */
const PAGE = 2000;
const SEVERITY = { info: 0, warn: 1, error: 2 };

export interface Line extends LogEvent {
  /** Everything that the filter searches, in lower case. */
  searched: string;
}

function line(event: LogEvent): Line {
  const searched = [event.cycle, event.message, event.seen, event.excerpt].join("\n").toLowerCase();
  return Object.assign(event, { searched });
}

export class Logbook {
  lines = $state.raw<Line[]>([]);
  loading = $state(true);

  /** Reads the newest lines first, then the older ones behind them. Returns how to stop. */
  follow(): () => void {
    let stopped = false;
    const readOlder = async () => {
      for (let page = PAGE; page === PAGE && !stopped && this.lines.length < MOST_LINES;) {
        const older = await engine.events({ before: this.lines[0]?.id ?? 0 }, PAGE);
        this.lines = older.map(line).concat(this.lines);
        page = older.length;
      }
      this.loading = false;
    };
    let older: Promise<void> | undefined;
    const readNewer = async () => {
      const newer = await engine.events({ after: this.lines.at(-1)?.id ?? 0 }, older ? MOST_LINES : PAGE);
      if (newer.length > 0) this.lines = this.lines.concat(newer.map(line));
      older ??= board.attempt(readOlder);
    };
    const stop = follow("journal", readNewer, board.report);
    return () => {
      stopped = true;
      stop();
    };
  }

  matching({ pane, level, text }: LogFilter): Line[] {
    const [wanted, least] = [text.toLowerCase(), SEVERITY[level]];
    if (!pane && !wanted && least === 0) return this.lines;
    return this.lines.filter(
      (line) => (!pane || line.pane_key === pane) && SEVERITY[line.level] >= least && line.searched.includes(wanted),
    );
  }
}
