import { withInterval } from "../../base/time/timers.ts";
import { textOf } from "../../engine/input.ts";
import { hasSeen } from "../../engine/seen.ts";
import { fromItem } from "../../storage/items.ts";
import { FIRST_SK, stopKey } from "../../storage/keys.ts";
import { InboxMessage } from "../../storage/queue/messages.ts";
import { isStop } from "./commands.ts";
import type { StepDeps } from "./deps.ts";
import { foresee } from "./incoming.ts";
import type { Transaction } from "./transaction.ts";

// A `/stop` waits in the queue behind the step that it is meant to end. So its sender leaves a copy in the table, and
// a step that finds one gives its request up. The command itself is still admitted in its turn, by the next step.

const LOOK_MS = 1000;
/** A command that has not arrived by then may be among the dead letters, and must not end every later request. */
const PATIENCE_MS = 15_000;

export interface Interrupt {
  /** Aborts once a stop is known to be on its way. */
  signal: AbortSignal;
  /** Looks now. It does not throw, since that would throw away a paid answer. */
  isDue(): Promise<boolean>;
}

export function whileInterruptible(
  deps: StepDeps,
  tx: Transaction,
  work: (interrupt: Interrupt) => Promise<void>,
): Promise<void> {
  const stop = new AbortController();
  const isDue = async (): Promise<boolean> => {
    if (!stop.signal.aborted && (await isStopQueued(deps, tx).catch(() => false))) stop.abort("stopped");
    return stop.signal.aborted;
  };
  const look = (): Promise<number> => isDue().then(() => LOOK_MS);
  return withInterval(deps.ports.clock, LOOK_MS, look, () => work({ signal: stop.signal, isDue }));
}

async function isStopQueued(deps: StepDeps, tx: Transaction): Promise<boolean> {
  const { ports } = deps;
  for await (const item of ports.table.query({ ...stopKey(tx.ref, ""), sk: FIRST_SK })) {
    const queued = await fromItem(ports, item, InboxMessage);
    const sent = queued.kind === "incoming" ? { ...queued, id: queued.incoming.id } : "input" in queued && queued.input;
    if (!sent || !("atMs" in sent) || hasSeen(tx.committed, sent.id)) continue;
    const text = sent.kind === "message" ? textOf(sent) : (await foresee(deps, tx, sent))?.message.text;
    const isMeant = isStop(text ?? "");
    if (!isMeant || sent.atMs < ports.clock.now() - PATIENCE_MS) await ports.table.delete(item);
    if (isMeant) return true;
  }
  return false;
}
