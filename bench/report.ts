export const ms = (time) => `${time.toFixed(0)} ms`;
export const times = (ratio) => `${ratio.toFixed(2)} times`;

/** Prints a figure beside its target. A miss makes the benchmark exit 1. */
export function report(work, figure, target, isMet) {
  console.log(`${isMet ? "met   " : "MISSED"}  ${work}: ${figure} (target: ${target})`);
  if (!isMet) process.exitCode = 1;
}

/** Prints a figure that has no target. */
export const note = (text) => console.log(`        ${text}`);

/** For work whose time must grow no faster than its size. `large` is a run at ten times the size of `small`. */
export function reportGrowth(work, small, large) {
  const ratio = large.ms / small.ms;
  report(work, `${ms(large.ms)} beside ${ms(small.ms)}, ${times(ratio)}`, "at most 11", ratio <= 11);
}
