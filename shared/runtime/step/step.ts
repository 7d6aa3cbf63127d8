import { portsFor } from "../../agent/manifest.ts";
import { agentFor } from "../../agent/subagents.ts";
import { codeOf } from "../../base/errors.ts";
import { writingAt } from "../../base/logger.ts";
import type { Delivery, Where } from "../../base/ports.ts";
import { withInterval } from "../../base/time/timers.ts";
import { decide } from "../../engine/decide.ts";
import type { Deciding, Facts } from "../../engine/transaction.ts";
import { isDeleted } from "../../storage/directory.ts";
import { type Snapshot, WriteConflict } from "../../storage/log.ts";
import { queueName, workerOf } from "../../storage/queue/calls.ts";
import { consume, hideFor, type Verdict } from "../../storage/queue/consume.ts";
import { decodeUnlessDeleted, InboxMessage } from "../../storage/queue/messages.ts";
import { isSpread } from "../../storage/spread.ts";
import { sendAndInterrupt } from "../../storage/stop.ts";
import { isLate, purgeLeftovers } from "../operate/late.ts";
import { expire } from "../operate/retention.ts";
import { loadWaits } from "../waits/load.ts";
import type { StepDeps } from "./deps.ts";
import { answerProbe, resolveInput } from "./input.ts";
import { showCalls } from "./live.ts";
import { alertAndThrow, type Observer, observe } from "./observe.ts";
import { perform } from "./perform.ts";

/** A dead step holds its session for this long, and not for the queue's whole visibility timeout. */
const LEASE_MS = 60_000;
/** What a step keeps back to check and commit a reply. Hooks may take as long again. */
const COMMIT_MS = 20_000;
const CONFLICTS_MAX = 3;
const DUPLICATE = { kind: "duplicate" } as const;

/** Handles one message of the inbox, and holds it meanwhile. */
export function handleInbox(given: StepDeps, delivery: Delivery): Promise<Verdict> {
  const where: Where = {};
  const ports = writingAt(portsFor(given.agent, given.ports), where);
  const renew = async (): Promise<number> => {
    await hideFor(delivery, LEASE_MS);
    return LEASE_MS / 3;
  };
  // Before anything else, since whatever follows may be what kills the process.
  return consume(ports, delivery, async () =>
    withInterval(ports.clock, await renew(), renew, async () => {
      const message = await decodeUnlessDeleted(ports, delivery.body, InboxMessage);
      if (message === undefined) return undefined;
      const deps = { ...given, agent: agentFor(given.agent, message.session), ports };
      if (message.kind === "event") return void (await (await loadWaits()).deliverEvent(deps, message));
      where.session = message.session;
      await step(deps, message, delivery, where).catch((error: unknown) => alertAndThrow(deps, message, error));
      if (message.kind === "input" && message.enclosures !== undefined) {
        const owner = { agent: deps.agent.name, session: message.session };
        await (await import("./enclosures.ts")).discardUploads(ports, owner, message.enclosures);
      }
      return undefined;
    }),
  );
}

/** Loads the session and has the engine decide. If another step writes first, it begins again. */
async function step(
  deps: StepDeps,
  message: Exclude<InboxMessage, { kind: "event" }>,
  delivery: Delivery,
  where: Where,
): Promise<void> {
  const { agent, ports, logs } = deps;
  for (let conflicts = 0; ; conflicts++) {
    const [startMs, snapshot] = [ports.clock.now(), await logs.load(message.session)];
    const { session } = snapshot.ref;
    // A chat with a new id goes on in its old session, and only that session's own group keeps its steps in order.
    if (session !== message.session) return sendAndInterrupt(ports, agent.name, { ...message, session });
    const observer = observe(deps, message, snapshot.state, where);
    try {
      // These ask nothing of the engine.
      if (message.kind === "purge" || isLate(message, snapshot)) return await purgeLeftovers(ports, snapshot, message);
      if (message.kind === "expire") return await expire(agent, ports, snapshot, message.day);
      if (message.kind === "progress") return await showCalls(deps, snapshot);
      if (message.kind === "probe") return await answerProbe(deps, snapshot, message.id);

      const isRedelivery = delivery.receiveCount > 1;
      // A message may seem to have no place only because its first delivery committed, and then armed nothing.
      const input = (await resolveInput(deps, snapshot, message)) ?? (isRedelivery ? DUPLICATE : undefined);
      if (input === undefined) return;
      const facts: Facts = {
        session,
        nowMs: ports.clock.now(),
        deadlineMs: delivery.deadlineMs - (agent.hooks.beforeTool || agent.hooks.beforeReply ? 2 : 1) * COMMIT_MS,
        isRedelivery,
        mayAsk: conflicts === 0,
        isTraced: deps.telemetry !== undefined,
        newId: () => ports.randomId(),
        queueOf: (tool) => queueName(workerOf(deps, tool)),
      };
      return await run(deps, snapshot, decide(snapshot.state, input, agent, facts), observer);
    } catch (error) {
      // What a deletion has removed under a step looks damaged. That step has lost its race too.
      if (conflicts < CONFLICTS_MAX && codeOf(error) === "E_DAMAGED" && (await isDeleted(ports, snapshot.ref)))
        continue;
      if (!(error instanceof WriteConflict) || conflicts === CONFLICTS_MAX) throw error;
    } finally {
      await observer.onEnd(ports.clock.now() - startMs);
    }
  }
}

/** The loop: it commits events and performs effects as they are decided, and gives the engine their results. */
async function run(deps: StepDeps, loaded: Snapshot, decisions: Deciding, observer: Observer): Promise<void> {
  let snapshot = loaded;
  for (let next = decisions.next(); !next.done; ) {
    const [decision, before] = [next.value, snapshot.state];
    if ("events" in decision) {
      snapshot = await deps.logs.commit(snapshot, decision.events, isSpread(deps.agent));
      await observer.onCommit(before, snapshot.state, decision.events, decision.alerts);
    }
    const performing = "effects" in decision ? decision.effects.map((effect) => perform(deps, snapshot, effect)) : [];
    // Even after one has failed, none may be left running when the function is frozen.
    await Promise.allSettled(performing);
    const results = await Promise.all(performing);
    next = decisions.next({ committed: snapshot.state, results, nowMs: deps.ports.clock.now() });
  }
}
