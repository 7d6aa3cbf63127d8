import { abridge } from "../../base/text/cut.ts";
import type { Outcome } from "../../engine/outcome.ts";
import type { CallRequest } from "../../engine/record.ts";
import { type Job, requestOf } from "../../engine/state.ts";
import { hopLimit } from "../calls/runtime.ts";
import { applyChanges, post } from "./changes.ts";
import type { StepContext } from "./context.ts";
import type { Draft } from "./draft.ts";
import { NOTICES } from "./notices.ts";
import { refuse, taint } from "./settle.ts";
import { surroundingsOf } from "./surroundings.ts";
import { say } from "./turn.ts";

const STARTED = "Started in the background. Its result will come in a later message, so do not wait or call it again.";
const REQUEST_TOKENS_MAX = 500;

/** Lets a call run. An ordinary one needs nothing more. A background one is answered now, and becomes a job. */
export function start(ctx: StepContext, draft: Draft, call: CallRequest): void {
  const { agent } = ctx;
  if (!agent.tools.find(({ name }) => name === call.tool)?.background) return;
  const { origin } = draft.turn;
  // Each result starts a turn with fresh limits, so without this a job that starts another would never end.
  if (origin.hops >= agent.limits.hops) {
    const problem = `${call.tool} was not started. ${hopLimit(agent.limits.hops)}`;
    refuse(draft, call.id, "error", problem);
    say(ctx, draft, origin.replyTo, NOTICES.toolLimit(problem));
    return;
  }
  const request = abridge(requestOf(draft.turn), REQUEST_TOKENS_MAX);
  draft.add({
    kind: "job-started",
    callId: call.id,
    request,
    surroundings: surroundingsOf(agent, draft.state, call.tool),
  });
  draft.add({ kind: "settled", callId: call.id, result: { status: "ok", passages: [{ text: STARTED }] } });
}

/** The job's changes are applied now. Its result waits for a turn of its own. */
export function endJob(ctx: StepContext, draft: Draft, job: Job, { changes, ...outcome }: Outcome): void {
  if (job.call.untrusted) taint(draft);
  draft.add({ kind: "job-ended", callId: job.call.id, outcome });
  if (changes === undefined) return;
  const { origin } = job.surroundings;
  const scratch = draft.state.turn?.id === job.turnId ? changes.scratch : [];
  applyChanges(ctx, draft, job.call.tool, { ...changes, scratch });
  post(ctx, draft, job.call.id, { ...origin, chain: origin.chain ?? job.turnId }, changes, job.isStopped);
}
