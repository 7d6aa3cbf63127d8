import { abridge } from "../base/text/cut.ts";
import { callContextOf } from "./call-context.ts";
import { applyChanges, post } from "./changes.ts";
import { toolOf } from "./config.ts";
import { configure } from "./configure.ts";
import { filesOf } from "./files.ts";
import { isTriggered } from "./input.ts";
import { NOTICES } from "./notices.ts";
import { type Changes, hopLimit, type Outcome, type ResultPart } from "./outcome.ts";
import { startPreparing } from "./prepare.ts";
import type { CallContext, CallRequest } from "./record.ts";
import { continueScripts } from "./scripts.ts";
import { refuse, settle } from "./settle.ts";
import { type Job, requestOf, type SessionState } from "./state.ts";
import type { Deciding, Transaction } from "./transaction.ts";
import { abandonReading, STOPPED, say, startTurn } from "./turn.ts";

const STARTED = "Started in the background. Its result will come in a later message, so do not wait or call it again.";
const REQUEST_TOKENS_MAX = 500;

/** Lets a call run. An ordinary one needs nothing more. A background one is answered now and becomes a job, unless a script awaits it. */
export function start(tx: Transaction, call: CallRequest): void {
  if (!toolOf(tx.config, call.tool)?.background || call.calledBy !== undefined) return;
  const { origin } = tx.turn;
  // Each result starts a turn with fresh limits, so without this a job that starts another would never end.
  if (origin.hops >= tx.config.limits.hops) {
    const problem = `${call.tool} was not started. ${hopLimit(tx.config.limits.hops)}`;
    refuse(tx, call.id, "error", problem);
    say(tx, origin.replyTo, NOTICES.toolLimit(problem));
    return;
  }
  detach(tx, call, [{ text: STARTED }]);
}

/** Answers an open call with these words, and keeps it as a job. */
export function detach(tx: Transaction, call: CallRequest, passages: ResultPart[]): void {
  const request = abridge(requestOf(tx.turn), REQUEST_TOKENS_MAX);
  const context = callContextOf(tx, call);
  // `surroundingsOf` lists a session's bare images again, so that they alone do not need format 2.
  const surroundings = { ...context, files: tx.state.files && context.files };
  tx.add({ kind: "job-started", callId: call.id, request, surroundings });
  tx.add({ kind: "settled", callId: call.id, result: { status: "ok", passages } });
}

export function surroundingsOf(state: SessionState, { surroundings }: Job): CallContext {
  const images = state.files ? [] : filesOf(state);
  return { ...surroundings, files: surroundings.files ?? (images.length > 0 ? images : undefined) };
}

/** At once, since a job has no round to wait for. */
export function applyJobChanges(tx: Transaction, job: Job, changes: Changes): void {
  const { origin } = job.surroundings;
  const scratch = tx.state.turn?.id === job.turnId ? changes.scratch : [];
  applyChanges(tx, job.call.tool, { ...changes, scratch });
  post(tx, job.call.id, { ...origin, chain: origin.chain ?? job.turnId }, changes, job.isStopped);
}

/** Whether a job has something to report. A script has, once none of its calls is open, and they report nothing themselves. */
export function isOver(state: SessionState, job: Job): boolean {
  return job.call.calledBy === undefined && awaitedBy(state, job).every(({ outcome }) => outcome !== undefined);
}

function awaitedBy({ jobs }: SessionState, job: Job): Job[] {
  return job.script === undefined ? [job] : jobs.filter(({ call }) => call.calledBy?.id === job.call.id);
}

/** A background call's result starts a turn. If the person stopped it, it only goes into the history. */
export function* reportJob(tx: Transaction, job: Job): Deciding {
  const [{ origin, traceparent }, ended] = [job.surroundings, awaitedBy(tx.state, job)];
  startTurn(
    tx,
    {
      ...origin,
      hops: origin.hops + 1,
      chain: origin.chain ?? job.turnId,
      // A trigger has no next run that would make up for this one, so its failure is still told.
      run: isTriggered(origin) ? origin.run : origin.run && { schedule: origin.run.schedule, id: origin.run.id },
    },
    { atMs: tx.nowMs, traceparent },
  );
  tx.add({ kind: "job-reported", callId: job.call.id });
  for (const { call, outcome } of ended) yield* settle(tx, call.id, outcome as Outcome);
  if (job.isStopped) {
    continueScripts(tx, "stop");
    abandonReading(tx, STOPPED);
    tx.add({ kind: "turn-ended", remark: "[The person had stopped this call, so it got no answer.]" });
  } else if (configure(tx)) (job.script ? continueScripts : startPreparing)(tx);
}
