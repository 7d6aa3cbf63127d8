import type { Clock } from "../ports.ts";

const INSIST_TRIES = 6;
/** Without a reason, each abort would make an exception and its stack. */
const OVER = "over";

/**
 * Runs `work`, and beside it `tick`, which returns the pause before the next tick.
 * No tick outlives the call, because Lambda freezes whatever is left running. `tick` must not throw.
 */
export async function withInterval<T>(
  clock: Clock,
  firstTickMs: number,
  tick: () => Promise<number>,
  work: () => Promise<T>,
): Promise<T> {
  const done = new AbortController();
  const ticking = (async () => {
    for (let pauseMs = firstTickMs; ; pauseMs = await tick()) {
      await clock.sleep(pauseMs, done.signal);
      if (done.signal.aborted) return;
    }
  })();
  try {
    return await work();
  } finally {
    done.abort(OVER);
    await ticking;
  }
}

/** Runs `work` with a signal that aborts at `deadlineMs`. */
export async function withDeadline<T>(
  clock: Clock,
  deadlineMs: number,
  work: (signal: AbortSignal) => Promise<T>,
): Promise<T> {
  const [late, done] = [new AbortController(), new AbortController()];
  const expire = (): void => late.abort(new DOMException("The time is up.", "TimeoutError"));
  if (clock.now() >= deadlineMs) expire();
  else void clock.sleep(deadlineMs - clock.now(), done.signal).then(() => done.signal.aborted || expire());
  try {
    return await work(late.signal);
  } finally {
    done.abort(OVER);
  }
}

/** For code that may leave a listener behind, with which Node would never free a signal from `AbortSignal.any`. */
export function firstOf(...signals: AbortSignal[]): AbortSignal {
  const first = new AbortController();
  for (const signal of signals) {
    if (signal.aborted) first.abort(signal.reason);
    signal.addEventListener("abort", () => first.abort(signal.reason));
  }
  return first.signal;
}

/** Runs code that may never return, and leaves it behind with an error after `limitMs`. */
export function withTimeout<T>(clock: Clock, limitMs: number, work: (signal: AbortSignal) => Promise<T>): Promise<T> {
  return withDeadline(clock, clock.now() + limitMs, (signal) => {
    return new Promise((resolve, reject) => {
      signal.addEventListener("abort", () => reject(new Error(`it took over ${limitMs / 1000} s`)));
      work(signal).then(resolve, reject);
    });
  });
}

/** 1 s after the first failure, doubling up to a minute. */
export function backoffMs(failures: number): number {
  return Math.min(60_000, 1000 * 2 ** (failures - 1));
}

/** Tries `work` until it succeeds, a few times at most and not past `deadlineMs`. */
export async function retry<T>(
  clock: Clock,
  deadlineMs: number,
  work: () => Promise<T>,
  mayPass = (_error: unknown): boolean => true,
): Promise<T> {
  for (let failures = 1; ; failures++) {
    try {
      return await work();
    } catch (error) {
      if (failures === INSIST_TRIES || !mayPass(error) || clock.now() + backoffMs(failures) >= deadlineMs) throw error;
      await clock.sleep(backoffMs(failures) / 4);
    }
  }
}

/** How Scheduler names a moment, to the next whole second. */
export function atExpression(atMs: number): string {
  return `at(${new Date(Math.ceil(atMs / 1000) * 1000).toISOString().slice(0, 19)})`;
}
