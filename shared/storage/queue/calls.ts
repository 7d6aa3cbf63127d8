import type { Agent } from "../../agent/define-agent.ts";
import type { Ports } from "../../base/ports.ts";
import { WORK_QUEUE } from "../../engine/prepare.ts";
import { type CallContext, Invocation } from "../../engine/record.ts";
import { hash, type SessionRef } from "../keys.ts";
import type { WorkMessage } from "./messages.ts";
import { encode, sendToWork } from "./send.ts";

export interface Router {
  agent: Pick<Agent, "tools" | "limits">;
  ports: Ports;
}

/** The worker that runs this tool now, or undefined for the tool function. A deploy may have changed that. */
export function workerOf({ agent, ports }: Router, toolName: string): string | undefined {
  const { runOn } = agent.tools.find(({ name }) => name === toolName) ?? {};
  return runOn !== undefined && ports.workers.has(runOn) ? runOn : undefined;
}

export function queueName(worker: string | undefined): string {
  return worker === undefined ? WORK_QUEUE : `worker:${worker}`;
}

export async function sendCall(
  router: Router,
  ref: SessionRef,
  call: Invocation,
  surroundings: CallContext,
): Promise<void> {
  const [{ session, epoch }, worker] = [ref, workerOf(router, call.tool)];
  // The watch goes first, because a call that has been taken is not sent again.
  if (worker !== undefined)
    await sendToWork(
      router.ports,
      ref,
      { kind: "watch", session, epoch, callId: call.id, worker },
      router.agent.limits.workerWaitSeconds,
    );
  await sendTo(router.ports, worker, ref, { kind: "call", session, epoch, call: Invocation.parse(call), surroundings });
}

export async function sendTo(
  ports: Ports,
  worker: string | undefined,
  ref: SessionRef,
  message: WorkMessage,
  delaySeconds?: number,
): Promise<void> {
  const queue = worker === undefined ? undefined : ports.workers.get(worker);
  // On a standard queue a group orders nothing. It makes the queue fair: a session with many calls in flight yields.
  await (queue ?? ports.work).send(await encode(ports, ref, message), { groupId: hash(ref.session), delaySeconds });
}
