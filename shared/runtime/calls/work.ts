import type { Tool } from "../../agent/define-tool.ts";
import { FIND_TOOLS } from "../../agent/find-tools.ts";
import { READ_RESULT } from "../../agent/read-result.ts";
import { revealAll } from "../../agent/secret.ts";
import { agentFor } from "../../agent/subagents.ts";
import { WakeloopError } from "../../base/errors.ts";
import { writingAt } from "../../base/logger.ts";
import type { Delivery, Ports, Where } from "../../base/ports.ts";
import { retry } from "../../base/time/timers.ts";
import type { CallContext, Invocation } from "../../engine/record.ts";
import { ATTACHED_FILE } from "../../engine/state.ts";
import { callbackPath } from "../../storage/callback.ts";
import { CallClaim, ClaimGone } from "../../storage/claims.ts";
import { isDeleted, locate } from "../../storage/directory.ts";
import type { SessionRef } from "../../storage/keys.ts";
import { sendCall } from "../../storage/queue/calls.ts";
import { consume, type Verdict } from "../../storage/queue/consume.ts";
import { decode, decodeUnlessDeleted, WorkMessage } from "../../storage/queue/messages.ts";
import { inlineBody, sendInput, sendToInbox, sendToWork } from "../../storage/queue/send.ts";
import { DELAY_SECONDS_MAX } from "../../storage/queue/timers.ts";
import { fire } from "../schedules/fire.ts";
import { type Run, traced } from "../telemetry/run-span.ts";
import { attachedFileTool } from "./attached-file.ts";
import { attempt, CLAIM_MARGIN_MS, hookScope, type Job, type Worker } from "./attempt.ts";
import { checkCall } from "./check-call.ts";
import { discreet } from "./embed.ts";
import { findToolsTool } from "./find-tools.ts";
import { ownTools, prepareTurn } from "./prepare.ts";
import { readResultTool, readsUntrusted } from "./read-result.ts";

const isPassing = (error: unknown): boolean => !(error instanceof ClaimGone);

type CallMessage = Extract<WorkMessage, { kind: "call" }>;

/** Handles one message of the work queue: runs a call, prepares a turn, or fires a timer or a schedule. */
export function handleWork(given: Worker, delivery: Delivery): Promise<Verdict> {
  const where: Where = {};
  const ports = writingAt(given.ports, where);
  return consume(ports, delivery, async () => {
    const message = await decodeUnlessDeleted(ports, delivery.body, WorkMessage);
    if (message === undefined) return undefined;
    Object.assign(where, whereOf(message));
    const worker = workerFor(given, ports, where);
    const { agent } = worker;
    if (message.kind === "call") {
      const ref = refOf(worker, message);
      return traced(worker, message, (onRun) =>
        unlessDeleted(worker, ref, () => handleCall(worker, delivery, ref, message, onRun)),
      );
    }
    if (message.kind === "prepare") {
      const ref = refOf(worker, message);
      if (ports.clock.now() < message.untilMs) await sendInput(ports, ref, await prepareTurn(worker, ref, message));
    } else if (message.kind === "watch") await watch(worker, refOf(worker, message), message);
    else if (message.kind === "purge") await sendToInbox(ports, agent.name, message);
    else if (message.kind !== "sweep" && worker.name === undefined) await fire(agent, ports, message);
    return undefined;
  });
}

/** Prepares a turn for a step that waits for the answer. */
export async function handleDirect(given: Worker, body: string): Promise<string> {
  const message = await decode(given.ports, body, WorkMessage);
  if (message.kind !== "prepare") throw new Error(`A ${message.kind} message must come by the work queue.`);
  const where = whereOf(message);
  const worker = workerFor(given, writingAt(given.ports, where), where);
  return inlineBody(await prepareTurn(worker, refOf(worker, message), message));
}

function workerFor(given: Worker, ports: Ports, { session = "" }: Where): Worker {
  const root = { ...given.agent, embedder: given.agent.embedder && discreet(given.agent.embedder, ports) };
  return { ...given, agent: agentFor(root, session), ports };
}

function refOf({ agent }: Worker, { session, epoch }: Omit<SessionRef, "agent">): SessionRef {
  return { agent: agent.name, session, epoch };
}

function whereOf(message: WorkMessage): Where {
  if (message.kind === "call")
    return { session: message.session, turn: message.surroundings.turnId, call: message.call.id };
  return {
    session: "session" in message ? message.session : undefined,
    turn: "turnId" in message ? message.turnId : undefined,
  };
}

/** A call of a session that has been deleted has no outcome. Whatever it has written since is for `step` to delete. */
async function unlessDeleted<T>({ ports }: Worker, ref: SessionRef, work: () => Promise<T>): Promise<T | undefined> {
  try {
    return await work();
  } catch (error) {
    if (!(await isDeleted(ports, ref))) throw error;
    await sendToInbox(ports, ref.agent, { kind: "purge", session: ref.session });
    return undefined;
  }
}

async function handleCall(
  worker: Worker,
  delivery: Delivery,
  ref: SessionRef,
  { call, surroundings }: CallMessage,
  onRun: (run: Run) => void,
): Promise<{ againAtMs: number } | undefined> {
  const { ports } = worker;
  const ready = await getReady(worker, ref, call, surroundings);
  const { timeoutSeconds = 0, idempotent = false } = "tool" in ready ? ready.tool : { idempotent: ready.idempotent };
  const [claim, me] = [new CallClaim(ports, ref, call.id), ports.randomId()];
  let standing = await claim.take(me, timeoutSeconds * 1000 + CLAIM_MARGIN_MS, idempotent);

  if (standing.state === "held" && standing.worker === me) {
    // Deleting a session deletes its claims, and one that is taken afresh would run its call a second time.
    const { deletion, attempt: entry = "" } = await retry(ports.clock, delivery.deadlineMs, () => locate(ports, ref));
    if (ref.epoch <= (deletion?.epoch ?? 0)) throw new ClaimGone();
    const callback = callbackPath(ref.session, entry, call.id);
    const startMs = ports.clock.now();
    const end =
      "problem" in ready
        ? { status: ready.status ?? ("error" as const), problem: ready.problem }
        : await attempt(worker, {
            ...ready,
            ref,
            id: call.id,
            callback,
            surroundings,
            claim,
            held: standing,
            delivery,
          });
    const status = "status" in end ? end.status : "to be resumed";
    if ("tool" in ready) onRun({ tool: ready.tool.name, startMs, status });
    ports.report({
      message: "call",
      durationMs: ports.clock.now() - startMs,
      // A name that no tool has is the model's own text.
      details: { tool: "tool" in ready ? ready.tool.name : undefined, status },
      metrics: { FailedCalls: Number(status === "error" || status === "timeout") },
    });
    if ("resumeFrom" in end) {
      await claim.release(me, end.resumeFrom);
      // A new message, since each return of this one would bring it nearer to the dead letters.
      await sendCall(worker, ref, call, surroundings);
      return undefined;
    }
    // Only this process knows the outcome. If it gave up here, the model would be told "unknown".
    standing = await retry(ports.clock, delivery.deadlineMs, () => claim.finish(me, end), isPassing);
  }
  // This may be the only message left for the call, so it stays until there is an outcome to send.
  if (standing.state === "held") return { againAtMs: standing.deadlineMs };
  await sendInput(ports, ref, { id: call.id, kind: "outcome", outcome: standing.outcome });
  return undefined;
}

/** Comes before the claim, so that a failure here cannot leave an unknown outcome. */
async function getReady(
  worker: Worker,
  ref: SessionRef,
  call: Invocation,
  surroundings: CallContext,
): Promise<Pick<Job, "tool" | "input" | "secrets"> | { problem: string; status?: "refused"; idempotent?: boolean }> {
  const { ports } = worker;
  const tools = [...ownTools(worker), builtInTool(worker, ref, call, surroundings)];
  // Whether to ask, and any approval, were for the version that `step` knew.
  const other = tools.find(({ name, version }) => name === call.tool && version !== call.version);
  if (other !== undefined && (other.approval ?? call.approved) !== undefined) {
    const problem = `${call.tool} was changed to another version while this call waited, so it did not run. Call it again.`;
    // One that was to be resumed or tried again begins afresh too, and has not crashed.
    return { status: "refused", problem, idempotent: other.idempotent };
  }
  const checked = await checkCall(ports.clock, tools, call);
  if ("problem" in checked) return checked;
  if (checked.tool.name === READ_RESULT.name && (await readsUntrusted(ports, ref, checked.input))) {
    checked.tool = { ...checked.tool, untrusted: true };
  }
  try {
    return { ...checked, secrets: await revealAll(ports.secrets, "tool", checked.tool.secrets) };
  } catch (error) {
    if (!(error instanceof WakeloopError)) throw error;
    // The model might repeat the secret's name to anyone.
    ports.warn(`${call.tool} did not run. ${error.message}`);
    return { problem: `${error.code}: ${call.tool} lacks a secret, so it did not run. The agent's log names it.` };
  }
}

function builtInTool({ agent, ports }: Worker, ref: SessionRef, call: Invocation, surroundings: CallContext): Tool {
  if (call.tool === FIND_TOOLS.name) return findToolsTool(agent.tools, surroundings);
  if (call.tool !== ATTACHED_FILE) return readResultTool(ports, ref, surroundings.windowTokens);
  return attachedFileTool(ports.blobs, agent.hooks.onMessage && hookScope({ agent, ports }, ref, surroundings));
}

/** Ends a call that its worker never took, or took and then left, since nothing else would. It goes on looking until then. */
async function watch(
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
