import type { Tool } from "../../agent/define-tool.ts";
import { READ_RESULT } from "../../agent/read-result.ts";
import { turnConfig } from "../../engine/config.ts";
import type { ModelCall, ModelReply } from "../../engine/model.ts";
import type { Outcome } from "../../engine/outcome.ts";
import { choose } from "../../engine/prompt/models.ts";
import type { CallRequest } from "../../engine/record.ts";
import { type Call, callsIn, runningJobs } from "../../engine/state.ts";
import { queueName, workerOf } from "../../storage/queue/calls.ts";
import { checkCall } from "../calls/check-call.ts";
import { readResultTool } from "../calls/read-result.ts";
import { addressGuard } from "./addresses.ts";
import { askApproval, type CheckedCall, hasChanged, needsApproval } from "./approval.ts";
import { endJob, start } from "./background.ts";
import { post } from "./changes.ts";
import type { StepDeps } from "./deps.ts";
import { refuse, settle, taint } from "./settle.ts";
import type { Transaction } from "./transaction.ts";

type Verdict = { call: CallRequest; problem: string } | (CheckedCall & { asks: boolean });

export const CALLS_MAX = 128;

/** A call that cannot run gets its result in the same record, and never reaches the queue. */
export async function acceptCalls(deps: StepDeps, tx: Transaction, reply: ModelReply): Promise<void> {
  const { agent, ports } = deps;
  const needsBuiltIn = reply.calls.some(({ tool }) => tool === READ_RESULT.name);
  const tools = needsBuiltIn
    ? [...agent.tools, readResultTool(ports, tx.ref, choose(turnConfig(agent, tx.state), tx.state).windowTokens)]
    : agent.tools;
  const calls = reply.calls.map((call) => toRequest(deps, tools, call));
  tx.add({ kind: "answered", text: reply.text, calls, opaque: reply.opaque });
  for (const { id } of calls.slice(CALLS_MAX)) refuse(tx, id, "error", `Make at most ${CALLS_MAX} calls at once.`);
  askApproval(deps, tx, await startOrHold(deps, tx, tools, calls.slice(0, CALLS_MAX)));
}

/** For calls whose tool a deploy has changed before they ran. One request shows them, and those that are still open. */
export async function askAgain(deps: StepDeps, tx: Transaction, changed: readonly Call[]): Promise<void> {
  if (changed.length === 0) return;
  const { tools } = deps.agent;
  const open = callsIn(tx.state, "awaiting-approval").filter(({ id }) => !changed.some((call) => call.id === id));
  const asked = new Set<CallRequest>();
  const calls = [...changed, ...open].map((old) => {
    const call = toRequest(deps, tools, old);
    tx.add({ kind: "reissued", callId: old.id, call });
    if (old.state === "awaiting-approval" || old.approved !== undefined) asked.add(call);
    return call;
  });
  const names = [...new Set(changed.map(({ tool }) => tool))].join(" and ");
  const why = `${names} has been changed to another version in the meantime, so it did not run, and I must ask again.`;
  askApproval(deps, tx, await startOrHold(deps, tx, tools, calls, asked), asked.size > 0 ? why : undefined);
}

function toRequest(deps: StepDeps, tools: readonly Tool[], call: ModelCall): CallRequest {
  const { version, untrusted, personal } = tools.find((tool) => tool.name === call.tool) ?? {};
  return {
    id: `call_${deps.ports.randomId()}`,
    providerId: call.providerId,
    tool: call.tool,
    arguments: call.arguments,
    opaque: call.opaque,
    version,
    untrusted: untrusted || undefined,
    personal: personal || undefined,
    queue: queueName(workerOf(deps, call.tool)),
  };
}

/** Refuses the calls that are not valid, starts those that need no approval, and returns the rest. */
async function startOrHold(
  deps: StepDeps,
  tx: Transaction,
  tools: readonly Tool[],
  calls: readonly CallRequest[],
  mustAsk?: ReadonlySet<CallRequest>,
): Promise<CheckedCall[]> {
  const { clock } = deps.ports;
  const session = { isTainted: tx.state.isTainted, isSafeAddress: addressGuard(deps, tx) };
  const verdicts = calls.map(async (call): Promise<Verdict> => {
    const checked = { call, ...(await checkCall(clock, tools, call)) };
    if ("problem" in checked) return checked;
    return { ...checked, asks: mustAsk?.has(call) || (await needsApproval(clock, checked, session)) };
  });
  const held: CheckedCall[] = [];
  for (const verdict of await Promise.all(verdicts)) {
    if ("problem" in verdict) refuse(tx, verdict.call.id, "error", verdict.problem);
    else if (verdict.asks) held.push(verdict);
    else start(deps, tx, verdict.call);
  }
  return held;
}

export async function admitOutcome(deps: StepDeps, tx: Transaction, callId: string, outcome: Outcome): Promise<void> {
  const job = runningJobs(tx.state).find(({ call }) => call.id === callId);
  if (job !== undefined) return endJob(deps, tx, job, outcome);
  const call = callsIn(tx.state, "running").find(({ id }) => id === callId);
  if (call === undefined) return;
  const isStopped = tx.turn.stopping !== undefined;
  // A worker refuses a call only for its version.
  if (outcome.status === "refused" && !isStopped && hasChanged(deps, call)) return askAgain(deps, tx, [call]);
  if (call.untrusted || outcome.untrusted) taint(tx);
  if (outcome.changes !== undefined) {
    tx.add({ kind: "proposed", callId, changes: { ...outcome.changes, posts: [] } });
    post(deps, tx, callId, tx.turn.origin, outcome.changes, isStopped);
  }
  await settle(deps, tx, callId, outcome);
}
