import { codeOf } from "../../base/errors.ts";
import { writingAt } from "../../base/logger.ts";
import type { Delivery, Where } from "../../base/ports.ts";
import { withInterval } from "../../base/time/timers.ts";
import { decide } from "../../engine/decide.ts";
import { hasSeen } from "../../engine/seen.ts";
import { isDeleted } from "../../storage/directory.ts";
import { writeNeverSent } from "../../storage/live.ts";
import { WriteConflict } from "../../storage/log.ts";
import { consume, hideFor, type Verdict } from "../../storage/queue/consume.ts";
import { decodeUnlessDeleted, InboxMessage } from "../../storage/queue/messages.ts";
import { sendAndInterrupt } from "../../storage/stop.ts";
import { isLate, purgeLeftovers } from "../operate/late.ts";
import { expire } from "../operate/retention.ts";
import { admit } from "./admit.ts";
import { admitAlert, alertAndThrow, raiseAlerts } from "./alerts.ts";
import { admitBeat } from "./beats.ts";
import type { HandlerDeps, StepDeps } from "./deps.ts";
import { admitIncoming } from "./incoming.ts";
import { showCalls } from "./live.ts";
import { performAll, performNew } from "./perform.ts";
import { admitPost } from "./posts.ts";
import { reportOn } from "./report.ts";
import { think } from "./think.ts";
import { Transaction } from "./transaction.ts";

/** A dead step holds its session for this long, and not for the queue's whole visibility timeout. */
const LEASE_MS = 60_000;
const COMMIT_MS = 20_000;
const CONFLICTS_MAX = 3;

/** Handles one message of the inbox: load, admit or ask, commit, perform. */
export function handleInbox(deps: HandlerDeps, delivery: Delivery): Promise<Verdict> {
  const where: Where = {};
  const ports = writingAt(deps.ports, where);
  const ctx = { ...deps, ports, deadlineMs: delivery.deadlineMs - COMMIT_MS };
  const renew = async (): Promise<number> => {
    await hideFor(delivery, LEASE_MS);
    return LEASE_MS / 3;
  };
  // Before anything else, since whatever follows may be what kills the process.
  return consume(ports, delivery, async () =>
    withInterval(ports.clock, await renew(), renew, async () => {
      const message = await decodeUnlessDeleted(ports, delivery.body, InboxMessage);
      if (message === undefined) return undefined;
      where.session = message.session;
      await step(ctx, message, delivery.receiveCount > 1, where).catch((error: unknown) =>
        alertAndThrow(ctx, message, error),
      );
      return undefined;
    }),
  );
}

async function step(deps: StepDeps, message: InboxMessage, isRedelivery: boolean, where: Where): Promise<void> {
  const { agent, ports, logs } = deps;
  for (let conflicts = 0; ; conflicts++) {
    const [startMs, snapshot] = [ports.clock.now(), await logs.load(message.session)];
    const { session } = snapshot.ref;
    // A chat with a new id goes on in its old session, and only that session's own group keeps its steps in order.
    if (session !== message.session) return sendAndInterrupt(ports, agent.name, { ...message, session });
    const tx = new Transaction(logs, snapshot, where);
    try {
      if (message.kind === "expire") return await expire(agent, ports, snapshot, message.day);
      if (message.kind === "purge" || isLate(message, snapshot)) return await purgeLeftovers(ports, snapshot, message);
      return await handle(deps, tx, message, isRedelivery, conflicts > 0);
    } catch (error) {
      // What a deletion has removed under a step looks damaged. That step has lost its race too.
      if (conflicts < CONFLICTS_MAX && codeOf(error) === "E_DAMAGED" && (await isDeleted(ports, snapshot.ref)))
        continue;
      if (!(error instanceof WriteConflict) || conflicts === CONFLICTS_MAX) throw error;
    } finally {
      ports.report(reportOn(message, tx.written, ports.clock.now() - startMs));
      await raiseAlerts(deps, tx);
    }
  }
}

async function handle(
  deps: StepDeps,
  tx: Transaction,
  message: Exclude<InboxMessage, { kind: "expire" | "purge" }>,
  isRedelivery: boolean,
  hasLost: boolean,
): Promise<void> {
  if (message.kind === "progress") return showCalls(deps, tx);
  if (message.kind === "probe")
    return hasSeen(tx.committed, message.id) ? undefined : writeNeverSent(deps.ports, tx.ref, message.id);
  if (message.kind !== "wake" && !(await admitAny(deps, tx, message))) return;
  if (message.kind === "wake" || endsWait(deps, tx, message)) {
    // A step that lost a race may have called the model already, so it only passes the turn on to a new wake.
    const isPaused = !hasLost && (await think(deps, tx, isRedelivery));
    await tx.commit();
    return performAll(deps, tx, isPaused);
  }
  await tx.commit();
  return tx.committed === tx.loaded ? performAll(deps, tx) : performNew(deps, tx);
}

/** Whether this was the last that the turn awaited from its tools, and nothing else would be kept waiting by a request. */
function endsWait({ ports }: StepDeps, { state, loaded }: Transaction, message: InboxMessage): boolean {
  const isFromTools = message.kind === "input" && ["outcome", "prepared"].includes(message.input.kind);
  const owesNothing = state.turn?.id === loaded.turn?.id && state.posts.length + state.unsent.length === 0;
  return isFromTools && owesNothing && ["ask", "read"].includes(decide(state, ports.clock.now()).kind);
}

/** False if the message is no business of this session's. */
function admitAny(
  deps: StepDeps,
  tx: Transaction,
  message: Extract<InboxMessage, { kind: "input" | "beat" | "incoming" | "alert" }>,
): Promise<boolean> {
  switch (message.kind) {
    case "input": {
      const { input } = message;
      if (input.kind === "message" && input.from !== undefined) return admitPost(deps, tx, input, input.from);
      return admit(deps, tx, input).then(() => true);
    }
    case "beat":
      return admitBeat(deps, tx, message);
    case "incoming":
      return admitIncoming(deps, tx, message);
    case "alert":
      return admitAlert(deps, tx, message);
  }
}
