const STOP_SIGNALS = ["SIGTERM", "SIGINT"];

/** Runs `work` with a promise of the first signal that asks the process to end. A second one ends it at once. */
export async function withStopSignal<T>(work: (stop: Promise<string>) => Promise<T>): Promise<T> {
  let onSignal: (signal: string) => void = () => {};
  const stop = new Promise<string>((resolve) => {
    onSignal = resolve;
  });
  for (const signal of STOP_SIGNALS) process.once(signal, onSignal);
  try {
    return await work(stop);
  } finally {
    for (const signal of STOP_SIGNALS) process.off(signal, onSignal);
  }
}
