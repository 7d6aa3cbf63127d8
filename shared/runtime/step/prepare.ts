import { messageOf } from "../../base/errors.ts";
import { withTimeout } from "../../base/time/timers.ts";
import type { EffectOf } from "../../engine/effects.ts";
import { Prepared } from "../../engine/input.ts";
import type { Snapshot } from "../../storage/log.ts";
import { sendTo, workerOf } from "../../storage/queue/calls.ts";
import { decode, type WorkMessage } from "../../storage/queue/messages.ts";
import { inlineBody } from "../../storage/queue/send.ts";
import type { StepDeps } from "./deps.ts";

type Request = EffectOf<"enqueuePrepare">["request"];

function messageFor(request: Request, { ref: { session, epoch } }: Snapshot): WorkMessage {
  return { kind: "prepare", session, epoch, ...request };
}

export function enqueuePrepare(
  { request, delaySeconds }: EffectOf<"enqueuePrepare">,
  deps: StepDeps,
  at: Snapshot,
): Promise<void> {
  const worker = workerOf(deps, request.tools[0]?.name ?? "");
  return sendTo(deps.ports, worker, at.ref, messageFor(request, at), delaySeconds);
}

/** Calls the tool function and waits for it, where the queues would take two hops. */
export async function invokePrepare(
  { request }: EffectOf<"invokePrepare">,
  { ports, invokeTool }: StepDeps,
  at: Snapshot,
): Promise<Prepared | undefined> {
  const ask = (signal: AbortSignal): Promise<string> => invokeTool(inlineBody(messageFor(request, at)), signal);
  try {
    return await decode(ports, await withTimeout(ports.clock, request.untilMs - ports.clock.now(), ask), Prepared);
  } catch (error) {
    ports.warn(`The tool function was not reached directly, so this turn is prepared by queue. ${messageOf(error)}`);
    return undefined;
  }
}
