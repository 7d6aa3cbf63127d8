import { OPERATOR } from "../agent/people.ts";
import { childSession, pathOf } from "../agent/subagents.ts";
import { isInGroup } from "../agent/turn.ts";
import { SUBAGENT } from "../base/hidden.ts";
import { count } from "../base/text/cut.ts";
import { sum } from "../base/text/tokens.ts";
import { toolOf } from "./config.ts";
import { send } from "./errands.ts";
import type { ErrandOf, Message, Sender } from "./input.ts";
import type { Outcome } from "./outcome.ts";
import { doubtsOf } from "./provenance/trust.ts";
import type { CallRequest, Parked } from "./record.ts";
import { callsIn, type Delegator, type Job, latestCalls } from "./state.ts";
import { stop } from "./stop.ts";
import type { Deciding, Transaction } from "./transaction.ts";
import { traceparentOf } from "./turn-span.ts";
import { parkedIn, waitingFor } from "./waits.ts";

// A sub-agent is a session of its own, whose one message is its task. Once it has nothing left to do, it sends its
// parent what it last said.

/** The call's outcome, if a limit keeps it from starting. */
export function startSubagent(
  tx: Transaction,
  call: CallRequest,
  job: Job | undefined,
  task: string,
): Outcome | undefined {
  const [{ origin }, { limits }, { session }] = [job?.surroundings ?? tx.turn, tx.config, tx.facts];
  const refused = (why: string, option: string): Outcome => ({
    status: "error",
    problem: `${call.tool} was not started: ${why}, which is the limit (limits.${option}). Go on with what you have.`,
  });
  if (pathOf(session).length >= limits.subagentDepth)
    return refused(`sub-agents are nested ${limits.subagentDepth} deep here`, "subagentDepth");
  if (job === undefined && (tx.turn.subagents ?? 0) >= limits.subagentsPerTurn)
    return refused(`this turn has started ${count(limits.subagentsPerTurn, "sub-agent")}`, "subagentsPerTurn");

  const root = tx.state.delegator?.assignment.root ?? { session, replyTo: origin.replyTo, callId: call.id };
  const assignment = { callId: call.id, root, tokensMax: job ? limits.tokensPerTurn : shareOfTurn(tx) };
  const child = childSession(session, call.tool, call.id);
  tx.add({ kind: "parked", callId: call.id, parked: { on: "agent", session: child, assignment } });
  send(
    tx,
    { session: child },
    { kind: "task", assignment },
    {
      text: task,
      traceparent: job ? job.surroundings.traceparent : traceparentOf(tx.turn.span, call.id),
      files: tx.state.files?.length ? tx.state.files : undefined,
      sender: origin.sender,
      inGroup: isInGroup(origin) || undefined,
      hops: origin.hops + 1,
      chain: origin.chain ?? job?.turnId ?? tx.turn.id,
      ...doubtsOf(tx.state),
    },
  );
  return undefined;
}

/** They run side by side and know nothing of each other, so each of a round's gets an equal part of what the turn has left. */
function shareOfTurn(tx: Transaction): number {
  const given = sum(callsIn(tx.state, "parked"), ({ parked }) =>
    parked.on === "agent" ? parked.assignment.tokensMax : 0,
  );
  const toCome = latestCalls(tx.state).filter(
    ({ state, tool }) => state === "running" && toolOf(tx.config, tool)?.[SUBAGENT],
  );
  return Math.max(
    0,
    Math.floor((tx.config.limits.tokensPerTurn - tx.turn.tokens - given) / Math.max(1, toCome.length)),
  );
}

/** Its words are the command's, so that it also ends a model request that is under way. */
export function cancelSubagent(
  tx: Transaction,
  { session, assignment }: Extract<Parked, { on: "agent" }>,
  sender: Sender,
): void {
  send(tx, { session }, { kind: "cancel", assignment }, { sender, text: "/stop" });
}

/** A cancel may overtake its task, which is then not begun. */
export function* admitFromParent(tx: Transaction, message: Message, errand: ErrandOf<"task" | "cancel">): Deciding {
  const isNew = tx.state.delegator === undefined;
  if (errand.kind === "task" ? !isNew : tx.state.delegator?.isAnswered) return;
  tx.add({ kind: errand.kind === "task" ? "received" : "commanded", message });
  if (isNew) tx.add({ kind: "assigned", session: message.from ?? "", assignment: errand.assignment });
  if (errand.kind === "cancel") yield* stop(tx, { ...message, sender: OPERATOR }, false, true);
}

export function admitStatus(tx: Transaction, message: Message, { callId, waitingFor }: ErrandOf<"status">): void {
  const { parked } = parkedIn(tx.state).find(({ key }) => key === callId) ?? {};
  if (parked?.on !== "agent") return;
  tx.add({ kind: "commanded", message });
  tx.add({ kind: "parked", callId, parked: { ...parked, waitingFor } });
}

/** After any change in a sub-agent's session: its answer once it is done, and until then whether it waits for the outside. */
export function reportToParent(tx: Transaction): void {
  const { delegator, turn, jobs, waiting } = tx.state;
  if (delegator === undefined || delegator.isAnswered) return;
  const [
    {
      session,
      assignment: { callId },
      tokens,
    },
    sender,
  ] = [delegator, OPERATOR];
  if (turn === undefined && jobs.length + waiting.length === 0) {
    const { status, text } = answerOf(delegator);
    send(
      tx,
      { session },
      { kind: "answer", callId, status, tokens },
      { sender, text, files: delegator.files, ...doubtsOf(tx.state) },
    );
    tx.add({ kind: "told-parent", isAnswered: true });
  } else if (waitingFor(tx.state) !== delegator.waitingFor) {
    send(tx, { session }, { kind: "status", callId, waitingFor: waitingFor(tx.state) }, { sender });
    tx.add({ kind: "told-parent", waitingFor: waitingFor(tx.state), isAnswered: false });
  }
}

function answerOf({ last, isStopped }: Delegator): Pick<Outcome, "status"> & { text: string } {
  if (isStopped)
    return { status: "cancelled", text: "The sub-agent was stopped. It may have done some or all of its work." };
  if (last?.error !== undefined) return { status: "error", text: `The sub-agent failed. ${last.text}` };
  return { status: "ok", text: last?.typed ?? last?.text ?? "" };
}
