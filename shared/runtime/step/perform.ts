import { newlyOwed, type Owed, owed } from "../../engine/decide.ts";
import { CallClaim, CLAIM_KEEP_MS, UNKNOWN } from "../../storage/claims.ts";
import { sendCall, sendTo, workerOf } from "../../storage/queue/calls.ts";
import { sendWake } from "../../storage/queue/send.ts";
import { sendExpiry, sendTimer } from "../../storage/queue/timers.ts";
import { PREPARE_WAIT_MS } from "../calls/prepare.ts";
import { callContextOf } from "./call-context.ts";
import { deliver } from "./deliver.ts";
import type { StepDeps } from "./deps.ts";
import { toPrepare } from "./prepare.ts";
import type { Transaction } from "./transaction.ts";

/** After this long without a record, a busy session may be waiting for a message that is among the dead letters. */
const SUSPICIOUS_MS = 5 * 60_000;

/** After a fresh input. Whatever was owed before it has a message of its own on the way. */
export async function performNew(deps: StepDeps, tx: Transaction): Promise<void> {
  if (deps.ports.clock.now() - tx.loaded.atMs > SUSPICIOUS_MS) return performAll(deps, tx);
  await deliver(deps, tx);
  await send(deps, tx, newlyOwed(tx.loaded, tx.state, deps.ports.clock.now()));
}

/** After a wake or a duplicate, when nothing is known about what has been sent. All of it is safe to repeat. */
export async function performAll(deps: StepDeps, tx: Transaction, isPaused = false): Promise<void> {
  await deliver(deps, tx);
  const nowMs = deps.ports.clock.now();
  const all = owed(tx.state, nowMs, isPaused);
  // A live claim has a message that stays queued until its outcome is sent. Sending another would be safe, but
  // each duplicate outcome would then send all the other calls again, and the copies would multiply.
  const older = owed(tx.loaded, nowMs).calls.map(({ id }) => id);
  const isLive = await Promise.all(
    all.calls.map(async ({ id }) => {
      const claim = new CallClaim(deps.ports, tx.ref, id);
      if (!older.includes(id)) return false;
      // After so long a silence, a call may have run and its claim have expired.
      if (nowMs - tx.loaded.atMs > CLAIM_KEEP_MS) await claim.giveUp(UNKNOWN, 0);
      return claim.isLive(await claim.read());
    }),
  );
  await send(deps, tx, { ...all, calls: all.calls.filter((_, index) => !isLive[index]) });
}

async function send(deps: StepDeps, tx: Transaction, due: Owed): Promise<void> {
  const [{ agent, ports }, { ref, state }] = [deps, tx];
  const sends = [
    ...due.calls.map((call) => {
      const job = state.jobs.find((known) => known.call.id === call.id);
      return sendCall(deps, ref, call, job?.surroundings ?? callContextOf(agent, state, call.tool));
    }),
    ...due.timersAtMs.map((atMs) => sendTimer(ports, ref, atMs)),
    ...(due.expiryAtMs === undefined ? [] : [sendExpiry(ports, ref, due.expiryAtMs)]),
    ...(due.wake ? [sendWake(ports, ref)] : []),
  ];
  const { turnId = "", untilMs = 0, on = [] } = due.prepare ?? {};
  for (const queue of on) {
    const own = toPrepare(deps, tx.turn, queue);
    const tools = own.map(({ name }) => ({ name, surroundings: callContextOf(agent, state, name) }));
    const [{ session, epoch }, { prepareTry }] = [ref, tx.turn];
    const message = { kind: "prepare", session, epoch, turnId, untilMs, prepareTry, tools } as const;
    const delaySeconds = prepareTry && Math.max(0, Math.ceil((untilMs - PREPARE_WAIT_MS - ports.clock.now()) / 1000));
    sends.push(sendTo(ports, workerOf(deps, own[0]?.name ?? ""), ref, message, delaySeconds));
  }
  // Even after one has failed, none may be left running when the function is frozen.
  await Promise.allSettled(sends);
  await Promise.all(sends);
}
