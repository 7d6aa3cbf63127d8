import { newlyOwed, type Owed, owed } from "../../engine/decide.ts";
import { CallClaim, CLAIM_KEEP_MS, UNKNOWN } from "../../storage/claims.ts";
import { sendCall, sendTo, workerOf } from "../../storage/queue/calls.ts";
import { sendWake } from "../../storage/queue/send.ts";
import { sendExpiry, sendTimer } from "../../storage/queue/timers.ts";
import { PREPARE_WAIT_MS } from "../calls/prepare.ts";
import type { StepContext } from "./context.ts";
import { deliver } from "./deliver.ts";
import type { Draft } from "./draft.ts";
import { toPrepare } from "./prepare.ts";
import { surroundingsOf } from "./surroundings.ts";

/** After this long without a record, a busy session may be waiting for a message that is among the dead letters. */
const SUSPICIOUS_MS = 5 * 60_000;

/** After a fresh input. Whatever was owed before it has a message of its own on the way. */
export async function performNew(ctx: StepContext, draft: Draft): Promise<void> {
  if (ctx.ports.clock.now() - draft.loaded.atMs > SUSPICIOUS_MS) return performAll(ctx, draft);
  await deliver(ctx, draft);
  await send(ctx, draft, newlyOwed(draft.loaded, draft.state, ctx.ports.clock.now()));
}

/** After a wake or a duplicate, when nothing is known about what has been sent. All of it is safe to repeat. */
export async function performAll(ctx: StepContext, draft: Draft, isPaused = false): Promise<void> {
  await deliver(ctx, draft);
  const nowMs = ctx.ports.clock.now();
  const all = owed(draft.state, nowMs, isPaused);
  // A live claim has a message that stays queued until its outcome is sent. Sending another would be safe, but
  // each duplicate outcome would then send all the other calls again, and the copies would multiply.
  const older = owed(draft.loaded, nowMs).calls.map(({ id }) => id);
  const isLive = await Promise.all(
    all.calls.map(async ({ id }) => {
      const claim = new CallClaim(ctx.ports, draft.ref, id);
      if (!older.includes(id)) return false;
      // After so long a silence, a call may have run and its claim have expired.
      if (nowMs - draft.loaded.atMs > CLAIM_KEEP_MS) await claim.giveUp(UNKNOWN, 0);
      return claim.isLive(await claim.read());
    }),
  );
  await send(ctx, draft, { ...all, calls: all.calls.filter((_, index) => !isLive[index]) });
}

async function send(ctx: StepContext, draft: Draft, due: Owed): Promise<void> {
  const [{ agent, ports }, { ref, state }] = [ctx, draft];
  const sends = [
    ...due.calls.map((call) => {
      const job = state.jobs.find((known) => known.call.id === call.id);
      return sendCall(ctx, ref, call, job?.surroundings ?? surroundingsOf(agent, state, call.tool));
    }),
    ...due.timersAtMs.map((atMs) => sendTimer(ports, ref, atMs)),
    ...(due.expiryAtMs === undefined ? [] : [sendExpiry(ports, ref, due.expiryAtMs)]),
    ...(due.wake ? [sendWake(ports, ref)] : []),
  ];
  const { turnId = "", untilMs = 0, on = [] } = due.prepare ?? {};
  for (const queue of on) {
    const own = toPrepare(ctx, draft.turn, queue);
    const tools = own.map(({ name }) => ({ name, surroundings: surroundingsOf(agent, state, name) }));
    const [{ session, epoch }, { prepareTry }] = [ref, draft.turn];
    const message = { kind: "prepare", session, epoch, turnId, untilMs, prepareTry, tools } as const;
    const delaySeconds = prepareTry && Math.max(0, Math.ceil((untilMs - PREPARE_WAIT_MS - ports.clock.now()) / 1000));
    sends.push(sendTo(ports, workerOf(ctx, own[0]?.name ?? ""), ref, message, delaySeconds));
  }
  // Even after one has failed, none may be left running when the function is frozen.
  await Promise.allSettled(sends);
  await Promise.all(sends);
}
