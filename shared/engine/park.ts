import { abridge } from "../base/text/cut.ts";
import { detach, isOver } from "./background.ts";
import { endCall } from "./calls.ts";
import { withdrawRequest } from "./far-approvals.ts";
import { keepFiles, markedFor } from "./files.ts";
import type { Outcome, Parks, ResultPart } from "./outcome.ts";
import { choose } from "./prompt/models.ts";
import { charsToLoad } from "./prompt/reading.ts";
import type { CallRequest } from "./record.ts";
import { prepareAfterScript } from "./scripts.ts";
import { callsIn, type Job } from "./state.ts";
import { cancelSubagent, startSubagent } from "./subagents.ts";
import { handOff } from "./takeover.ts";
import type { Deciding, Transaction } from "./transaction.ts";
import { say } from "./turn.ts";
import { mayGoOnWithout, type ParkedWait, parkedIn, roundWaits, waitsOf } from "./waits.ts";

// A parked call is open and has no worker: it waits for an event, a sub-agent or an approval from elsewhere.
// Its turn waits with it until anything else wants the session. Then it becomes a job, and its result a later turn.

const LATER = "Its result will come in a later message, so do not wait or call it again.";
const STILL = {
  event: `It is waiting for an event. ${LATER}`,
  agent: `It is still at work. ${LATER}`,
  calls: `It is waiting for a call that it made, and will then go on. ${LATER}`,
  approval: `It is waiting for someone's approval, and has not run. ${LATER}`,
};

const CANCELLED: Outcome = { status: "cancelled", problem: "The person stopped the turn while this call was waiting." };

/** Takes up what a tool has returned in place of a result. It gives the call's outcome if there is nothing to wait for. */
export function* park(
  tx: Transaction,
  call: CallRequest,
  job: Job | undefined,
  outcome: Outcome,
  parks: Exclude<Parks, { on: "calls" }>,
): Deciding<Outcome | undefined> {
  if (job ? job.isStopped : isHalting(tx)) return CANCELLED;
  const { files } = outcome;
  if (job && files) say(tx, job.surroundings.origin.replyTo, { text: "", files: markedFor(call, files) });
  else keepFiles(tx, call, files);
  if (parks.on === "agent") return startSubagent(tx, call, job, parks.task);
  if (parks.on === "human") return handOff(tx, call, parks.reason);
  const { key, sinceMs, timeoutSeconds } = parks;
  const untilMs = tx.nowMs + timeoutSeconds * 1000;
  tx.add({
    kind: "parked",
    callId: call.id,
    parked: { on: "event", key, sinceMs, untilMs, lead: yield* leadOf(tx, outcome) },
  });
  return undefined;
}

function isHalting({ state }: Transaction): boolean {
  return state.turn?.stopping === "stop" || state.turn?.stopping === "new";
}

/** The start of what the tool yielded before it began to wait. */
function* leadOf(tx: Transaction, { results, chunks }: Outcome): Deciding<ResultPart[]> {
  const { quoteTokens } = choose(tx.config, tx.state).budget;
  const outputs = [results, chunks].filter((output) => output !== undefined);
  const to = charsToLoad(quoteTokens);
  const sections = yield* tx.performAll(outputs.map((output) => ({ kind: "loadOutput", output, to }) as const));
  const texts = sections
    .flat()
    .sort((a, b) => a.order - b.order)
    .map(({ text }) => text);
  return texts.length === 0 ? [] : [{ text: abridge(texts.join("\n\n"), quoteTokens) }];
}

/** Does nothing unless the call is still parked, so only the first of its ends counts. */
export function* unpark(tx: Transaction, callId: string, outcome: Outcome): Deciding {
  const wait = parkedIn(tx.state).find(({ key }) => key === callId);
  if (wait === undefined) return;
  yield* endCall(tx, wait.request, wait.job, { ...outcome, lead: wait.parked.on === "event" ? wait.parked.lead : [] });
}

/** For `/stop` and `/new`. A sub-agent is waited for, as a worker is, since it may have a call of its own under way. */
export function* abandon(tx: Transaction, { key, parked, job }: ParkedWait): Deciding {
  if (parked.on === "agent") return cancelSubagent(tx, parked, (job?.surroundings ?? tx.turn).origin.sender);
  if (parked.on === "approval") withdrawRequest(tx, parked, parked.isOwn ? "" : "is withdrawn");
  yield* unpark(tx, key, CANCELLED);
}

/** On a wake. True if any wait has ended. */
export function* timeOutWaits(tx: Transaction): Deciding<boolean> {
  const over = parkedIn(tx.state).filter(({ untilMs = Number.POSITIVE_INFINITY }) => untilMs <= tx.nowMs);
  for (const { key: callId, parked } of over) {
    if (parked.on === "approval") {
      withdrawRequest(tx, parked, "has expired, so it did not run");
      const problem = "Nobody answered the request for approval in time, and the call did not run.";
      yield* unpark(tx, callId, { status: "refused", problem });
    } else {
      const problem = "The wait timed out: its event did not come. What the tool had started may still be under way.";
      yield* unpark(
        tx,
        callId,
        yield* tx.perform({ kind: "endWait", callId, outcome: { status: "timeout", problem } }),
      );
    }
  }
  return over.length > 0;
}

/** Lets the turn go on without its parked calls, if they are all that holds up something else. */
export function makeRoom(tx: Transaction): void {
  const [round, { turn, waiting, jobs }] = [roundWaits(tx.state), tx.state];
  if (!mayGoOnWithout(round) || isHalting(tx)) return;
  const isStormDue = waitsOf(tx.state).some(
    ({ kind, untilMs }) => kind === "storm" && (untilMs ?? Infinity) <= tx.nowMs,
  );
  if (waiting.length === 0 && !jobs.some((job) => isOver(tx.state, job)) && !isStormDue && turn?.stopping === undefined)
    return;
  for (const wait of round) {
    if (wait.kind !== "parked") continue;
    const { request, parked } = wait;
    detach(tx, request, [...(parked.on === "event" ? parked.lead : []), { text: STILL[parked.on] }]);
  }
  for (const script of callsIn(tx.state, "calling")) {
    detach(tx, script, [{ text: STILL.calls }]);
    prepareAfterScript(tx);
  }
}
