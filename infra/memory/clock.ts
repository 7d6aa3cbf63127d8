import { setImmediate } from "node:timers/promises";
import type { Clock } from "../../shared/base/ports.ts";

/** Time that moves only when it is told to. */
export class FakeClock implements Clock {
  #nowMs: number;
  /** Earliest first. */
  readonly #timers: { atMs: number; fire(): void }[] = [];

  constructor(startMs = Date.UTC(2030, 0, 1)) {
    this.#nowMs = startMs;
  }

  now(): number {
    return this.#nowMs;
  }

  sleep(durationMs: number, signal?: AbortSignal): Promise<void> {
    return new Promise((resolve) => {
      if (signal?.aborted) return resolve();
      const cancel = (): void => {
        this.#timers.splice(this.#timers.indexOf(timer), 1);
        resolve();
      };
      const fire = (): void => {
        signal?.removeEventListener("abort", cancel);
        resolve();
      };
      const timer = { atMs: this.#nowMs + Math.max(0, durationMs), fire };
      this.#timers.splice(this.#timers.findLastIndex(({ atMs }) => atMs <= timer.atMs) + 1, 0, timer);
      signal?.addEventListener("abort", cancel, { once: true });
    });
  }

  /** When the next timer is due. Infinite if there is none. */
  nextAtMs(): number {
    return this.#timers[0]?.atMs ?? Number.POSITIVE_INFINITY;
  }

  /** Moves to the next timer, or to `limitMs` if that is sooner, and lets whatever was waiting run. */
  async tick(limitMs: number): Promise<void> {
    const timer = this.nextAtMs() <= limitMs ? this.#timers.shift() : undefined;
    this.#nowMs = Math.max(this.#nowMs, timer?.atMs ?? limitMs);
    timer?.fire();
    await setImmediate();
  }
}
