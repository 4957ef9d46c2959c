// When a timed prompt is due.

const UNIT_MS: Record<string, number> = { s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000 };

/** Takes `1h30m`, or a time of day, which means the next time that the clock shows it. An empty text is no time. */
export function dueAt(text: string, now: Date): number | null {
  const words = text.toLowerCase().replace(/^\s*(in|at)\b|\s/g, "");
  if (words === "") return null;

  const [, hours, minutes] = /^([01]?\d|2[0-3]):([0-5]\d)$/.exec(words) ?? [];
  if (hours) {
    const due = new Date(now);
    due.setHours(Number(hours), Number(minutes), 0, 0);
    if (due <= now) due.setDate(due.getDate() + 1);
    return due.getTime();
  }
  if (!/^(\d+[smhd])+$/.test(words))
    throw new Error("Give a length of time such as 20m or 1h30m, or a time such as 07:30");
  const parts = [...words.matchAll(/(\d+)(\w)/g)];
  return parts.reduce((due, [, count, unit = ""]) => due + Number(count) * (UNIT_MS[unit] ?? 0), now.getTime());
}
