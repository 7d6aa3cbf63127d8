import type { Agent } from "../agent/define-agent.ts";
import { revealAll } from "../agent/secret.ts";
import { WakeloopError } from "../errors.ts";
import type { Delivery, Ports } from "../ports.ts";
import { budgetOf } from "../prompt/budget.ts";
import { consume, hideFor, type Verdict } from "../queue/consume.ts";
import { decode, sendInput, sendWake, WorkMessage } from "../queue/messages.ts";
import type { Outcome } from "../session/outcome.ts";
import type { Invocation } from "../session/record.ts";
import type { SessionRef } from "../storage/keys.ts";
import { writeStatus } from "../storage/live.ts";
import { abridge } from "../text/cut.ts";
import { whileTicking, withDeadline } from "../time/timers.ts";
import { checkCall } from "./check-call.ts";
import { CallClaim, type Claim } from "./claims.ts";
import type { Tool } from "./define-tool.ts";
import { drain, GRACE_MS } from "./drain.ts";
import { Output } from "./output.ts";
import { valuesOf } from "./run-tool.ts";

export interface Worker {
  agent: Agent;
  ports: Ports;
}

/** A claim outlasts its tool's timeout by this, which is the time to wind down and store the output. */
export const CLAIM_MARGIN_MS = GRACE_MS + 3000;
const WATCH_MS = 1000;

/** Handles one message of the work queue: runs a call at most once, or relays a timer. */
export function handleWork(worker: Worker, delivery: Delivery): Promise<Verdict> {
  const { agent, ports } = worker;
  return consume(ports, delivery, async () => {
    const message = await decode(ports, delivery.body, WorkMessage);
    const name = { agent: agent.name, session: message.session };
    if (message.kind === "timer") return void (await sendWake(ports, name));
    const claim = await resolveCall(worker, delivery, { ...name, epoch: message.epoch }, message.call);
    // This may be the only message left for the call, so it stays until there is an outcome to send.
    if (claim.state === "held") return { againAtMs: claim.deadlineMs };
    return void (await sendInput(ports, name, { id: message.call.id, kind: "outcome", outcome: claim.outcome }));
  });
}

interface Job {
  tool: Tool;
  input: unknown;
  secrets: Record<string, string>;
}

async function resolveCall(worker: Worker, delivery: Delivery, ref: SessionRef, call: Invocation): Promise<Claim> {
  const job = await prepare(worker, call);
  const tool = "tool" in job ? job.tool : { timeoutSeconds: 0, idempotent: false };
  const [claim, me] = [new CallClaim(worker.ports, ref, call.id), worker.ports.randomId()];
  const taken = await claim.take(me, tool.timeoutSeconds * 1000 + CLAIM_MARGIN_MS, tool.idempotent);
  if (taken.state === "done" || taken.worker !== me) return taken;
  if ("problem" in job) return claim.finish(me, { status: "error", problem: job.problem });
  return claim.finish(me, await run(worker, job, { ref, id: call.id, claim, me, delivery, untilMs: taken.deadlineMs }));
}

/** Comes before the claim, so that a failure here cannot leave an unknown outcome. */
async function prepare({ agent, ports }: Worker, call: Invocation): Promise<Job | { problem: string }> {
  const checked = await checkCall(agent.tools, call);
  if ("problem" in checked) return checked;
  try {
    return { ...checked, secrets: await revealAll(ports.secrets, "tool", checked.tool.secrets) };
  } catch (error) {
    if (error instanceof WakeloopError) return { problem: error.message };
    throw error;
  }
}

/** A call whose claim this worker holds until `untilMs`. */
interface Hold {
  ref: SessionRef;
  id: string;
  claim: CallClaim;
  me: string;
  delivery: Delivery;
  untilMs: number;
}

async function run({ agent, ports }: Worker, { tool, input, secrets }: Job, hold: Hold): Promise<Outcome> {
  const budget = budgetOf(agent);
  const output = new Output(ports, hold.ref, budget.closingTokens);
  const stop = new AbortController();
  const { status, problem } = await withDeadline(ports.clock, hold.untilMs - CLAIM_MARGIN_MS, async (timeout) => {
    const signal = AbortSignal.any([timeout, stop.signal]);
    const values = valuesOf(tool, input, { signal, idempotencyKey: hold.id, secrets });
    const ending = await whileTicking(ports.clock, WATCH_MS, watcher(ports, hold, output, stop), () =>
      drain(values, output, signal, ports.clock),
    );
    return ending === "aborted" ? abortedBy(signal, tool) : ending;
  });
  return { status, problem: problem && abridge(problem, budget.quoteTokens), ...(await output.stored()) };
}

/** While a tool runs: shows its progress, and stops it when a step asks or the claim has passed on. */
function watcher(ports: Ports, hold: Hold, output: Output, stop: AbortController): () => Promise<number> {
  let [shown, isFirst]: [string | undefined, boolean] = [undefined, true];
  return async () => {
    // If this worker dies, the message is then back when the claim expires, and not a function timeout later.
    if (isFirst) await hideFor(hold.delivery, hold.untilMs - ports.clock.now());
    isFirst = false;
    try {
      const claim = await hold.claim.read();
      if (claim?.state !== "held" || claim.worker !== hold.me || claim.cancel) stop.abort();
      const { status } = output;
      if (status !== undefined && status !== shown) await writeStatus(ports, hold.ref, hold.id, status);
      shown = status;
    } catch {
      // The next tick tries again, and the outcome does not depend on this one.
    }
    return WATCH_MS;
  };
}

function abortedBy({ reason }: AbortSignal, tool: Tool): Outcome {
  const partly = "It may have done some or all of its work.";
  return reason.name === "TimeoutError"
    ? { status: "timeout", problem: `${tool.name} timed out after ${tool.timeoutSeconds} s. ${partly}` }
    : { status: "cancelled", problem: `The person stopped the turn while this call ran. ${partly}` };
}
