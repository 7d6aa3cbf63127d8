import { surroundingsOf } from "./background.ts";
import { callContextOf } from "./call-context.ts";
import type { Effect } from "./effects.ts";
import { prepareOn } from "./prepare.ts";
import type { Deciding, Transaction } from "./transaction.ts";
import { isForModel, runningIn, type Wait, waitsAt, waitsOf } from "./waits.ts";

// A wait is armed once the message that will end it is on a queue. All such messages are safe to repeat.

/** After a fresh input. Whatever the session waited for before has a message on the way. */
export function* armNew(tx: Transaction): Deciding {
  const armed = byMessage(waitsAt(tx.loaded, tx.nowMs), tx.nowMs);
  const fresh = [...byMessage(waitsAt(tx.state, tx.nowMs), tx.nowMs)].filter(([name]) => !armed.has(name));
  yield* tx.performAll(fresh.flatMap(([, wait]) => effectsOf(tx, wait, tx.nowMs)));
}

/** After a wake or a duplicate, when nothing is known about what has been sent. With `isPaused`, `resume` will wake the turn. */
export function* armAll(tx: Transaction, isPaused: boolean): Deciding {
  const { nowMs, loaded } = tx;
  const waits = waitsAt(tx.state, nowMs).filter(({ kind }) => !(isPaused && kind === "pause"));
  // A live claim has a message that stays queued until its outcome is sent. Sending another would be safe, but
  // each duplicate outcome would then send all the other calls again, and the copies would multiply.
  const before = runningIn(waitsOf(loaded));
  const older = runningIn(waits).filter((id) => before.includes(id));
  const silentMs = nowMs - loaded.atMs;
  const isLive = yield* tx.performAll(older.map((callId) => ({ kind: "checkClaim", callId, silentMs }) as const));
  const live = older.filter((_, index) => isLive[index]);
  const due = [...byMessage(waits, nowMs).values()].filter(({ key }) => !live.includes(key));
  yield* tx.performAll(due.flatMap((wait) => effectsOf(tx, wait, nowMs)));
}

/** One wait for each message that they need, by a name for that message. All that need a wake share one. */
function byMessage(waits: readonly Wait[], nowMs: number): Map<string, Wait> {
  return new Map(waits.map((wait) => [needsWake(wait, nowMs) ? "wake" : `${wait.key} ${wait.untilMs}`, wait]));
}

function needsWake(wait: Wait, nowMs: number): boolean {
  const isDue = (wait.untilMs ?? Number.POSITIVE_INFINITY) <= nowMs;
  return isForModel(wait) || (isDue && (wait.kind === "reply" || wait.kind === "storm"));
}

/** An open approval or a parked call needs only its timeout, so it can wait for days at no cost. */
function effectsOf(tx: Transaction, wait: Wait, nowMs: number): Effect[] {
  if (needsWake(wait, nowMs)) return [{ kind: "enqueueWake" }];
  if ("call" in wait) {
    const job = tx.state.jobs.find(({ call }) => call.id === wait.key);
    const context = job ? surroundingsOf(tx.state, job) : callContextOf(tx, wait.call);
    return [{ kind: "enqueueCall", call: wait.call, context }];
  }
  if (wait.untilMs === undefined) return [];
  if (wait.kind === "parked" || wait.kind === "human") {
    const timeout: Effect[] = wait.key === firstToTimeOut(tx) ? [{ kind: "setTimeout", atMs: wait.untilMs }] : [];
    if (wait.kind !== "parked" || wait.parked.on !== "event") return timeout;
    return [...timeout, { kind: "listen", callId: wait.key, wait: wait.parked }];
  }
  const timer: Effect = { kind: "setTimer", atMs: wait.untilMs, isExpiry: wait.kind === "approval" };
  return wait.kind === "prepare" ? [timer, ...wait.on.map((queue) => prepareOn(tx, queue, wait.untilMs))] : [timer];
}

/** Only it gets a timer, whose wake arms the next. If each wake set them all, every timeout would double the rest. */
function firstToTimeOut({ state }: Transaction): string | undefined {
  const waits = waitsOf(state).filter(({ kind, untilMs }) => (kind === "parked" || kind === "human") && untilMs);
  return waits.sort((a, b) => Number(a.untilMs) - Number(b.untilMs))[0]?.key;
}
