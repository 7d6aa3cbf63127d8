import { warnOf } from "../../base/logger.ts";
import type { Delivery, Ports } from "../../base/ports.ts";
import { backoffMs } from "../../base/time/timers.ts";

/** `done` lets the queue delete the message. `again` leaves it there. */
export type Verdict = "done" | "again";

/**
 * Runs `handle`, which may ask to see the message again at a later time. A failure brings the message back
 * after a short pause, rather than after the queue's whole visibility timeout.
 */
export async function consume(
  ports: Pick<Ports, "clock" | "warn">,
  delivery: Delivery,
  handle: () => Promise<{ againAtMs: number } | undefined>,
): Promise<Verdict> {
  let pauseMs: number;
  try {
    const postponed = await handle();
    if (postponed === undefined) return "done";
    pauseMs = postponed.againAtMs - ports.clock.now();
  } catch (error) {
    warnOf(ports, `A message failed on delivery ${delivery.receiveCount} and stays queued.`, error);
    pauseMs = backoffMs(delivery.receiveCount);
  }
  await hideFor(delivery, pauseMs);
  return "again";
}

/** A failure here only changes when the message comes back, so it is ignored. */
export async function hideFor(delivery: Delivery, durationMs: number): Promise<void> {
  await delivery.hideFor(Math.max(1, Math.ceil(durationMs / 1000))).catch(() => {});
}
