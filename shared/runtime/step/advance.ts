import type { Origin } from "../../engine/input.ts";
import type { Outcome } from "../../engine/outcome.ts";
import { hasOpenCalls, type Job } from "../../engine/state.ts";
import { isCancelled } from "../schedules/cancelled.ts";
import { mergeRound } from "./changes.ts";
import type { StepContext } from "./context.ts";
import type { Draft } from "./draft.ts";
import { chargeCarried } from "./limits.ts";
import { NOTICES } from "./notices.ts";
import { startPreparing } from "./prepare.ts";
import { settle } from "./settle.ts";
import { abandonReading, endTurn, join } from "./turn.ts";

const STOPPED = "the person stopped the turn";
const SUPERSEDED = { text: "Another message came instead of an approval, so what I asked about did not run." };

const EXPIRED = { text: "My request for approval has expired, so what I asked about did not run." };

/** Drafts what follows from any change: a round that is over, a stopped turn that can end, a turn that can begin. */
export async function advance(ctx: StepContext, draft: Draft): Promise<void> {
  mergeRound(ctx, draft);
  const stopping = draft.state.turn?.stopping;
  if (stopping !== undefined && !hasOpenCalls(draft.state)) {
    const notice = { stop: NOTICES.stopped, new: NOTICES.cleared, message: SUPERSEDED, expiry: EXPIRED }[stopping];
    endTurn(ctx, draft, notice, STOPPED);
    if (stopping === "new") draft.add({ kind: "cleared" });
  }
  await chargeCarried(ctx, draft);
  for (const job of draft.state.jobs) {
    if (draft.state.turn === undefined && job.outcome !== undefined) await report(ctx, draft, job, job.outcome);
  }
  const [first] = draft.state.waiting;
  if (draft.state.turn !== undefined || first === undefined) return;
  if (await isCancelled(ctx.ports, ctx.agent.name, first.run)) {
    draft.add({ kind: "withdrawn", messageId: first.id });
    return advance(ctx, draft);
  }
  // A tool's message is answered where the session last was, if it has been anywhere.
  startTurn(ctx, draft, {
    sender: first.sender,
    replyTo: (first.from && draft.state.address) || first.replyTo,
    hops: first.hops,
    // A reminder begins a chain of its own, since there is a limit to how many there can be.
    chain: first.from ? first.chain : undefined,
    run: first.run,
  });
  join(draft, [first]);
  startPreparing(ctx, draft);
}

/** A background call's result starts a turn. If the person stopped it, it only goes into the history. */
async function report(ctx: StepContext, draft: Draft, job: Job, outcome: Outcome): Promise<void> {
  const { origin } = job.surroundings;
  startTurn(ctx, draft, {
    ...origin,
    hops: origin.hops + 1,
    chain: origin.chain ?? job.turnId,
    run: origin.run && { schedule: origin.run.schedule, id: origin.run.id },
  });
  draft.add({ kind: "job-reported", callId: job.call.id });
  await settle(ctx, draft, job.call.id, outcome);
  if (!job.isStopped) return startPreparing(ctx, draft);
  abandonReading(ctx, draft, STOPPED);
  draft.add({ kind: "turn-ended", remark: "[The person had stopped this call, so it got no answer.]" });
}

function startTurn({ ports }: StepContext, draft: Draft, origin: Origin): void {
  draft.add({ kind: "turn-started", id: `turn_${ports.randomId()}`, origin, seq: draft.committed.seq + 1 });
}
