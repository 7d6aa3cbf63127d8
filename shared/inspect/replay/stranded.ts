import { FIND_TOOLS } from "../../agent/find-tools.ts";
import { READ_RESULT } from "../../agent/read-result.ts";
import type { Clock } from "../../base/ports.ts";
import { hasChanged } from "../../engine/approvals.ts";
import { toolOf } from "../../engine/config.ts";
import { mayUse } from "../../engine/configure.ts";
import type { Address } from "../../engine/input.ts";
import type { CallRequest } from "../../engine/record.ts";
import { ATTACHED_FILE, callsIn, LONG_MESSAGE, type SessionState } from "../../engine/state.ts";
import type { Transaction } from "../../engine/transaction.ts";
import { type Wait, waitsOf } from "../../engine/waits.ts";
import { checkCall } from "../../runtime/calls/check-call.ts";
import type { Today } from "./today.ts";

/** A call that is not over. `needs` says how much of its tool it has yet to use. */
interface OpenCall {
  call: CallRequest;
  doing: string;
  needs: "approval" | "far-approval" | "run" | "presence";
}

const BUILT_IN = [READ_RESULT.name, FIND_TOOLS.name, ATTACHED_FILE, LONG_MESSAGE];

/** Why what the session waits for could not be finished by today's code, with a line for each cause. */
export async function whyStranded(today: Today, state: SessionState, clock: Clock): Promise<string[]> {
  const scripts = [...callsIn(state, "calling"), ...state.jobs.flatMap(({ script, call }) => (script ? call : []))];
  const open: OpenCall[] = [
    ...waitsOf(state).flatMap(openCallsOf),
    ...scripts.map((call) => ({ call, doing: "waits for its own calls", needs: "presence" as const })),
  ];
  const causes: string[] = [];
  for (const each of open.filter(({ call }) => !BUILT_IN.includes(call.tool))) {
    const obstacle = await obstacleTo(each, today.transaction(state, clock.now()), clock);
    if (obstacle !== undefined) causes.push(`A call of ${each.call.tool} ${each.doing}, and ${obstacle}`);
  }
  const lost = addressesOf(state).filter(({ channel }) => !today.agent.channels.some(({ name }) => name === channel));
  const channels = lost.map(({ channel }) => `It has yet to answer on ${channel}, and that channel is gone.`);
  return [...new Set([...causes, ...channels])];
}

function openCallsOf(wait: Wait): OpenCall[] {
  const doing = "waits for approval";
  if (wait.kind === "approval")
    return wait.calls.map((call) => ({ call: { ...call, approved: call.approval.input }, doing, needs: "approval" }));
  if ("call" in wait) return [{ call: wait.call, doing: "is queued or running", needs: "run" }];
  if (wait.kind !== "parked") return [];
  const { parked, request } = wait;
  if (parked.on === "approval") return [{ call: { ...request, approved: parked.input }, doing, needs: "far-approval" }];
  // An event ends its wait with no help from the tool.
  return parked.on === "agent" ? [{ call: request, doing: "waits for its sub-agent", needs: "presence" }] : [];
}

async function obstacleTo({ call, needs }: OpenCall, tx: Transaction, clock: Clock): Promise<string | undefined> {
  const tool = toolOf(tx.config, call.tool);
  if (tool === undefined) return "that tool is gone.";
  if (needs === "presence") return undefined;
  const job = tx.state.jobs.find((each) => each.call.id === call.id);
  if (needs !== "run" && !mayUse(tx, tool, job?.surroundings.origin)) return "it is no longer offered to its person.";
  const isChanged = hasChanged(tx, call);
  if (isChanged && (needs === "far-approval" || job)) return "the tool has another version, so it would be refused.";
  // In the turn itself, a call is put to the new version and asked about again.
  const checked = await checkCall(clock, [tool], isChanged ? { ...call, approved: undefined } : call);
  return "problem" in checked ? `it would be refused. ${checked.problem.replace(/ Nothing ran\..*/, "")}` : undefined;
}

function addressesOf({ turn, unsent, jobs, takeover }: SessionState): Address[] {
  const origins = [turn?.origin, takeover, ...jobs.map(({ surroundings }) => surroundings.origin)];
  return [...origins.flatMap((origin) => origin?.replyTo ?? []), ...unsent.map(({ to }) => to)];
}
