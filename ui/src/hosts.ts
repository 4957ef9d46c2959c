// An id from another machine has that machine's name in front, as in `box/5f0c19ab`.

/** What the engine calls this machine. */
export const LOCAL = "local";

/** `own` is the id as its own machine knows it. */
export function splitId(id: string): { host: string; own: string } {
  const slash = id.indexOf("/");
  return { host: slash < 0 ? LOCAL : id.slice(0, slash), own: id.slice(slash + 1) };
}
