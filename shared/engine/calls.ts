import { askApproval, type HeldCall, hasChanged } from "./approvals.ts";
import { applyJobChanges, start } from "./background.ts";
import { applyChanges, post } from "./changes.ts";
import { toolOf } from "./config.ts";
import { askElsewhere } from "./far-approvals.ts";
import { isRerun } from "./inner-calls.ts";
import type { ModelCall, ModelReply } from "./model.ts";
import type { Outcome } from "./outcome.ts";
import { park } from "./park.ts";
import { expose, reasonsFor } from "./provenance/trust.ts";
import type { CallRequest } from "./record.ts";
import { endScript, makeCalls } from "./scripts.ts";
import { refuse, settle, taint } from "./settle.ts";
import { callsIn, type Job } from "./state.ts";
import type { Deciding, Transaction } from "./transaction.ts";

export const CALLS_MAX = 128;

/** A call that cannot run gets its result in the same record, and never reaches the queue. */
export function* acceptCalls(tx: Transaction, reply: ModelReply): Deciding {
  const calls = reply.calls.map((call) => toRequest(tx, call));
  tx.add({ kind: "answered", text: reply.text, calls, opaque: reply.opaque });
  for (const { id } of calls.slice(CALLS_MAX)) refuse(tx, id, "error", `Make at most ${CALLS_MAX} calls at once.`);
  askApproval(tx, yield* startOrHold(tx, calls.slice(0, CALLS_MAX)));
}

/** For calls whose tool a deploy has changed before they ran. One request shows them, and those that are still open. */
export function* askAgain(tx: Transaction, changed: readonly (CallRequest & { state?: string })[]): Deciding {
  if (changed.length === 0) return;
  const open = callsIn(tx.state, "awaiting-approval").filter(({ id }) => !changed.some((call) => call.id === id));
  const asked: string[] = [];
  const calls = [...changed, ...open].map((old) => {
    const call = toRequest(tx, old);
    tx.add({ kind: "reissued", callId: old.id, call });
    if (old.state === "awaiting-approval" || old.approved !== undefined) asked.push(call.id);
    return call;
  });
  const names = [...new Set(changed.map(({ tool }) => tool))].join(" and ");
  const why = `${names} has been changed to another version in the meantime, so it did not run, and I must ask again.`;
  askApproval(tx, yield* startOrHold(tx, calls, asked), asked.length > 0 ? why : undefined);
}

export function toRequest(tx: Transaction, call: ModelCall & Pick<CallRequest, "calledBy">): CallRequest {
  const { version, untrusted, personal } = toolOf(tx.config, call.tool) ?? {};
  return {
    id: `call_${tx.facts.newId()}`,
    providerId: call.providerId,
    tool: call.tool,
    arguments: call.arguments,
    opaque: call.opaque,
    calledBy: call.calledBy,
    madeAtMs: tx.turn.span && tx.nowMs,
    version,
    untrusted: untrusted || undefined,
    personal: personal || undefined,
    queue: tx.facts.queueOf(call.tool),
  };
}

/** Refuses the calls that are not valid, starts those that need no approval, and returns those to ask about here. */
export function* startOrHold(tx: Transaction, calls: CallRequest[], mustAsk: string[] = []): Deciding<HeldCall[]> {
  const verdicts = yield* tx.perform({ kind: "checkCalls", state: tx.state, calls, mustAsk });
  const held: HeldCall[] = [];
  for (const { call, problem, toApprove, hooked: verdict, provenance } of verdicts) {
    if (provenance) tx.add({ kind: "traced", callId: call.id, provenance });
    if (verdict) tx.add({ kind: "hooked", hook: "beforeTool", verdict, callId: call.id, rewritten: call.rewritten });
    if (problem !== undefined) refuse(tx, call.id, verdict === "refused" ? "refused" : "error", problem);
    else if (toApprove !== undefined) held.push({ call, input: toApprove, reasons: reasonsFor({ provenance }) });
    else start(tx, call);
  }
  return askElsewhere(tx, held);
}

/** What a worker has sent. One for a call that no longer runs is a duplicate. */
export function* admitOutcome(tx: Transaction, callId: string, given: Outcome): Deciding {
  const job = tx.state.jobs.find((each) => each.call.id === callId && !(each.outcome ?? each.parked ?? each.script));
  const call = job?.call ?? callsIn(tx.state, "running").find(({ id }) => id === callId);
  if (call === undefined) return;
  // A worker refuses a call only for its version.
  if (!job && given.status === "refused" && tx.turn.stopping === undefined && hasChanged(tx, call))
    return yield* askAgain(tx, [call]);
  const { changes, parks, ...outcome } = given;
  if (call.untrusted || outcome.untrusted) taint(tx);
  if (outcome.isDoubtful) expose(tx);
  if (changes !== undefined && job !== undefined) applyJobChanges(tx, job, changes);
  else if (changes !== undefined) {
    // A script's next call must see them, long before the round is over.
    if (call.calledBy !== undefined) applyChanges(tx, call.tool, changes);
    else tx.add({ kind: "proposed", callId, changes: { ...changes, posts: [] } });
    post(tx, callId, tx.turn.origin, changes, tx.turn.stopping !== undefined);
  }
  if (parks?.on === "calls") return yield* makeCalls(tx, call, outcome, parks);
  if (isRerun(call)) return yield* endScript(tx, call, outcome);
  const end = parks === undefined ? outcome : yield* park(tx, call, job, outcome, parks);
  if (end !== undefined) yield* endCall(tx, call, job, end);
}

/** A job's result waits for a turn of its own. */
export function* endCall(tx: Transaction, call: CallRequest, job: Job | undefined, outcome: Outcome): Deciding {
  if (outcome.untrusted) taint(tx);
  if (outcome.isDoubtful) expose(tx);
  if (job === undefined) yield* settle(tx, call.id, outcome);
  else tx.add({ kind: "job-ended", callId: call.id, outcome });
}
