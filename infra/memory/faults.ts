// What can go wrong between a function and AWS. The simulation and `crashTest` both inject it from here.

/** At any await. A freeze makes a stale worker, which only the simulation's clocks can show. */
export const FAULTS = ["crash before", "crash after", "error", "lost reply", "applied twice", "freeze"] as const;
/** As a queue hands a message out. Throttling raises its count, and runs nothing. */
export const QUEUE_FAULTS = ["throttled", "delivered twice", "delete lost", "stale delete"] as const;

export type Fault = (typeof FAULTS)[number] | (typeof QUEUE_FAULTS)[number];

const INJECTED = "injected";

export interface Victim {
  /** Ends the process, and never comes back. */
  kill(): Promise<never>;
  /** What may happen between a request and its repeat. Without it, this request is of a kind that nothing repeats. */
  beforeRepeat?(): Promise<void>;
}

/** Does one thing that a process awaits, as it would go with this fault. */
export async function withFault<Result>(
  fault: Fault | undefined,
  perform: () => Promise<Result>,
  { kill, beforeRepeat }: Victim,
): Promise<Result> {
  if (fault === "crash before") await kill();
  if (fault === "error") throw new Error(INJECTED);
  // The SDK sends a request again when the first reply is lost, and others may act in between.
  if (fault === "applied twice" && beforeRepeat) await perform().then(beforeRepeat);
  const result = await perform();
  if (fault === "crash after") await kill();
  if (fault === "lost reply") throw new Error(INJECTED);
  return result;
}

/** Hands one receipt to `invoke`, as it would go with this fault. `invoke` deletes a message only if `mayDelete`. */
export function deliverWith(fault: Fault | undefined, invoke: (mayDelete: boolean, isFirst: boolean) => void): void {
  if (fault !== "throttled") invoke(fault !== "delete lost", true);
  if (fault === "delivered twice") invoke(true, false);
}
