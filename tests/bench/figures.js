// Collecting figures, and printing each beside its target.

import os from "node:os";

const figures = [];

export function median(samples) {
  return samples.toSorted((a, b) => a - b)[samples.length >> 1];
}

export function spread(samples, digits = 0) {
  const [middle, least, most] = [median(samples), Math.min(...samples), Math.max(...samples)].map((ms) =>
    ms.toFixed(digits),
  );
  return `${middle} ms (${least}-${most})`;
}

/** The milliseconds that `act` takes. */
export async function timed(act) {
  const began = performance.now();
  await act();
  return performance.now() - began;
}

export function report(figure, measured, target = "", met = true) {
  figures.push({ figure, measured, target, met });
}

/** The process exits with 1 if a target was missed. */
export function printFigures() {
  console.log(`${os.cpus().length} cores of ${os.cpus()[0].model}; medians, with their range`);
  console.table(figures);
  process.exitCode = figures.every(({ met }) => met) ? 0 : 1;
}
