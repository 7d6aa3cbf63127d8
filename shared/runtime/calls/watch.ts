import { CallClaim } from "../../storage/claims.ts";
import type { SessionRef } from "../../storage/keys.ts";
import type { WorkMessage } from "../../storage/queue/messages.ts";
import { sendInput, sendToWork } from "../../storage/queue/send.ts";
import { DELAY_SECONDS_MAX } from "../../storage/queue/timers.ts";
import type { Worker } from "./attempt.ts";

/** Ends a call that its worker never took, or took and then left, since nothing else would. It goes on looking until then. */
export async function watch(
  { agent, ports }: Worker,
  ref: SessionRef,
  message: Extract<WorkMessage, { kind: "watch" }>,
): Promise<void> {
  const { workerWaitSeconds } = agent.limits;
  const problem = `The worker "${message.worker}" is offline: it did not take this call within ${workerWaitSeconds} s, so nothing ran.`;
  const offline = {
    status: "error",
    problem,
    limit: `${problem} Start it with "wakeloop worker ${message.worker}".`,
  } as const;
  const claim = await new CallClaim(ports, ref, message.callId).giveUp(offline, workerWaitSeconds * 1000);
  // The worker may have stored the outcome, and gone before it could send it.
  if (claim.state === "done")
    return sendInput(ports, ref, { id: message.callId, kind: "outcome", outcome: claim.outcome });

  const delaySeconds = Math.ceil((claim.deadlineMs - ports.clock.now()) / 1000) + workerWaitSeconds;
  await sendToWork(ports, ref, message, Math.max(1, Math.min(DELAY_SECONDS_MAX, delaySeconds)));
}
