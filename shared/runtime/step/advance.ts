import type { Origin } from "../../engine/input.ts";
import type { Outcome } from "../../engine/outcome.ts";
import { hasOpenCalls, type Job } from "../../engine/state.ts";
import { isCancelled } from "../schedules/cancelled.ts";
import { mergeRound } from "./changes.ts";
import type { StepDeps } from "./deps.ts";
import { chargeCarried } from "./limits.ts";
import { NOTICES } from "./notices.ts";
import { startPreparing } from "./prepare.ts";
import { settle } from "./settle.ts";
import type { Transaction } from "./transaction.ts";
import { abandonReading, endTurn, join } from "./turn.ts";

const STOPPED = "the person stopped the turn";
const SUPERSEDED = { text: "Another message came instead of an approval, so what I asked about did not run." };

const EXPIRED = { text: "My request for approval has expired, so what I asked about did not run." };

/** Drafts what follows from any change: a round that is over, a stopped turn that can end, a turn that can begin. */
export async function advance(deps: StepDeps, tx: Transaction): Promise<void> {
  mergeRound(deps, tx);
  const stopping = tx.state.turn?.stopping;
  if (stopping !== undefined && !hasOpenCalls(tx.state)) {
    const notice = { stop: NOTICES.stopped, new: NOTICES.cleared, message: SUPERSEDED, expiry: EXPIRED }[stopping];
    endTurn(deps, tx, notice, STOPPED);
    if (stopping === "new") tx.add({ kind: "cleared" });
  }
  await chargeCarried(deps, tx);
  for (const job of tx.state.jobs) {
    if (tx.state.turn === undefined && job.outcome !== undefined) await report(deps, tx, job, job.outcome);
  }
  const [first] = tx.state.waiting;
  if (tx.state.turn !== undefined || first === undefined) return;
  if (await isCancelled(deps.ports, deps.agent.name, first.run)) {
    tx.add({ kind: "withdrawn", messageId: first.id });
    return advance(deps, tx);
  }
  // A tool's message is answered where the session last was, if it has been anywhere.
  startTurn(deps, tx, {
    sender: first.sender,
    replyTo: (first.from && tx.state.address) || first.replyTo,
    hops: first.hops,
    // A reminder begins a chain of its own, since there is a limit to how many there can be.
    chain: first.from ? first.chain : undefined,
    run: first.run,
  });
  join(tx, [first]);
  startPreparing(deps, tx);
}

/** A background call's result starts a turn. If the person stopped it, it only goes into the history. */
async function report(deps: StepDeps, tx: Transaction, job: Job, outcome: Outcome): Promise<void> {
  const { origin } = job.surroundings;
  startTurn(deps, tx, {
    ...origin,
    hops: origin.hops + 1,
    chain: origin.chain ?? job.turnId,
    run: origin.run && { schedule: origin.run.schedule, id: origin.run.id },
  });
  tx.add({ kind: "job-reported", callId: job.call.id });
  await settle(deps, tx, job.call.id, outcome);
  if (!job.isStopped) return startPreparing(deps, tx);
  abandonReading(deps, tx, STOPPED);
  tx.add({ kind: "turn-ended", remark: "[The person had stopped this call, so it got no answer.]" });
}

function startTurn({ ports }: StepDeps, tx: Transaction, origin: Origin): void {
  tx.add({ kind: "turn-started", id: `turn_${ports.randomId()}`, origin, seq: tx.committed.seq + 1 });
}
