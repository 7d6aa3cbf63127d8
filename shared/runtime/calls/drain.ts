import type { ToolReturn } from "../../agent/tool-return.ts";
import type { Clock } from "../../base/ports.ts";
import { render } from "../../base/text/render.ts";
import type { Outcome } from "../../engine/outcome.ts";
import type { Yielded } from "./yielded.ts";

/** How a run ended: by the tool's own doing, by its signal, or because `keep` would take no more. */
export type Ending = Pick<Outcome, "status" | "problem"> | "aborted" | "too-much";

/** How long a tool has to notice its signal and clean up, before it is left behind. */
export const GRACE_MS = 2000;
const BREATH_MS = 50;
const BREATH_VALUES = 2000;

/** Hands a tool's values to `keep`. A failure of the tool is an ending; a failure of `keep` is thrown. */
export async function drain(
  values: Yielded,
  keep: (part: ToolReturn, returned: boolean) => Promise<boolean>,
  signal: AbortSignal,
  clock: Clock,
): Promise<Ending> {
  const patience = new Patience(signal, clock);
  try {
    for (let [turns, breathAtMs] = [1, clock.now() + BREATH_MS]; !signal.aborted; turns++) {
      let next: Awaited<ReturnType<Yielded["next"]>> | undefined;
      try {
        next = await patience.wait(values.next());
      } catch (error) {
        if (signal.aborted) return "aborted";
        return {
          status: "error",
          problem: render(error) || "The tool failed without a message.",
        };
      }
      if (next === undefined) return "aborted";
      if (next.done) return signal.aborted ? "aborted" : { status: "ok" };
      const { part, returned } = next.value;
      if (part !== undefined && !(await keep(part, returned))) return "too-much";
      if (returned) return signal.aborted ? "aborted" : { status: "ok" };
      if (clock.now() < breathAtMs && turns % BREATH_VALUES !== 0) continue;
      // A generator that never waits would keep every timer from running, its own timeout among them.
      await clock.sleep(1);
      breathAtMs = clock.now() + BREATH_MS;
    }
    return "aborted";
  } finally {
    await patience.wait(values.return()).catch(() => {});
    patience.end();
  }
}

/** Waits for a tool until `GRACE_MS` after its signal aborts. `Promise.race` would hold on to every value. */
class Patience {
  readonly #over = new AbortController();
  #isSpent = false;
  #giveUp = (): void => {};

  constructor(signal: AbortSignal, clock: Clock) {
    const countDown = async (): Promise<void> => {
      await clock.sleep(GRACE_MS, this.#over.signal);
      this.#isSpent = true;
      this.#giveUp();
    };
    signal.addEventListener("abort", countDown, { signal: this.#over.signal });
  }

  wait<T>(promise: Promise<T>): Promise<T | undefined> {
    return new Promise((resolve, reject) => {
      this.#giveUp = () => resolve(undefined);
      promise.then(resolve, reject);
      if (this.#isSpent) this.#giveUp();
    });
  }

  end(): void {
    this.#over.abort("over");
  }
}
