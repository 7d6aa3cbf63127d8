/**
 * The result of `work`, or nothing if it takes too long, when its signal aborts too.
 * Unlike that of `AbortSignal.timeout`, this timer keeps the process alive if the work `isAwaited`.
 */
export async function inTime<Result>(
  durationMs: number,
  signal: AbortSignal,
  work: (signal: AbortSignal) => Promise<Result>,
  { isAwaited = true } = {},
): Promise<Result | undefined> {
  signal.throwIfAborted();
  const over = new AbortController();
  const stop = (): void => over.abort();
  const timer = setTimeout(stop, durationMs);
  if (!isAwaited) timer.unref();
  signal.addEventListener("abort", stop);
  try {
    const late = new Promise<undefined>((resolve) => over.signal.addEventListener("abort", () => resolve(undefined)));
    const result = await Promise.race([late, work(over.signal)]);
    signal.throwIfAborted();
    return result;
  } finally {
    clearTimeout(timer);
    signal.removeEventListener("abort", stop);
  }
}
