import type { Clock } from "../ports.ts";

export const systemClock: Clock = {
  now: () => Date.now(),
  // Most sleeps are cut short, and `timers/promises` would make an exception and its stack for each.
  sleep: (durationMs, signal) =>
    new Promise((resolve) => {
      if (signal?.aborted) return resolve();
      const end = (): void => {
        clearTimeout(timer);
        signal?.removeEventListener("abort", end);
        resolve();
      };
      const timer = setTimeout(end, Math.max(0, durationMs));
      signal?.addEventListener("abort", end);
    }),
};
