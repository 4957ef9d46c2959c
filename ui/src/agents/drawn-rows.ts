// Which rows of a long list to draw.

export const ROW_PX = 32;
/** Up to this many rows, all are drawn. */
const SHORT_LIST = 60;
const SPARE_ROWS = 4;

/**
 * The indexes of the rows in view, in order. `focused` are the rows that have or may get the keyboard.
 * Those are drawn wherever they are, with every row that one key leads to from them.
 */
export function drawnRows(count: number, scrollTop: number, height: number, focused: number[]): number[] {
  if (count <= SHORT_LIST) return Array.from({ length: count }, (_, index) => index);
  const length = Math.ceil(height / ROW_PX) + 2 * SPARE_ROWS;
  const first = Math.min(Math.floor(scrollTop / ROW_PX) - SPARE_ROWS, count - length);
  const inView = Array.from({ length }, (_, index) => first + index);
  const rows = new Set([0, count - 1, ...inView, ...focused.flatMap((index) => [index - 1, index, index + 1])]);
  return [...rows].filter((index) => index >= 0 && index < count).sort((one, other) => one - other);
}
