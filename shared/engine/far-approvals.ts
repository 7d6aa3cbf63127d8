import { isAmong, OPERATOR } from "../agent/people.ts";
import { messageOf } from "../base/errors.ts";
import { asCode } from "./alerts.ts";
import { exactly, type HeldCall, hasChanged } from "./approvals.ts";
import { start } from "./background.ts";
import { toolOf } from "./config.ts";
import { mayStillUse, mayUse } from "./configure.ts";
import { newCode, send, whoIs } from "./errands.ts";
import { type ErrandOf, isTriggered, type Message, type Peer } from "./input.ts";
import { NOTICES, type Notice } from "./notices.ts";
import { unpark } from "./park.ts";
import type { Parked } from "./record.ts";
import { refuse } from "./settle.ts";
import type { Deciding, Transaction } from "./transaction.ts";
import { say } from "./turn.ts";
import { parkedIn } from "./waits.ts";

// An approval that is asked at a desk, and not in the turn: at another conversation's for `approvalTo`, and at the
// person's own for a sub-agent or a trigger. No talk cancels it. `desk.ts` has the other end.

type Asked = Extract<Parked, { on: "approval" }>;

const UNREACHABLE = "Whoever must approve this call could not be reached, so it did not run.";

/** Returns the calls that are to be asked about in the turn itself. */
export function askElsewhere(tx: Transaction, calls: readonly HeldCall[]): HeldCall[] {
  const own = ownDesk(tx);
  const [far, near] = [[] as string[], [] as HeldCall[]];
  for (const held of calls) {
    const { id, tool } = held.call;
    const { approvalTo } = toolOf(tx.config, tool) ?? {};
    if (approvalTo === undefined) {
      if (own === undefined) near.push(held);
      else askAt(tx, held, own, own.callId ?? id);
      continue;
    }
    try {
      askAt(tx, held, tx.peerNamed(approvalTo));
      far.push(tool);
    } catch (error) {
      tx.warn(`The approval of ${tool} could not be asked. ${messageOf(error)}`);
      refuse(tx, id, "refused", UNREACHABLE);
    }
  }
  if (far.length > 0) tellAsker(tx, NOTICES.askedElsewhere([...new Set(far)]));
  return near;
}

/** A sub-agent has no chat, so its notice goes to the person's own conversation. */
function tellAsker(tx: Transaction, notice: Notice): void {
  const root = tx.state.delegator?.assignment.root;
  if (root === undefined) say(tx, tx.turn.origin.replyTo, notice);
  else send(tx, root, { kind: "relay", code: newCode(tx) }, { sender: OPERATOR, text: notice.text });
}

function ownDesk({ state, turn: { origin }, facts }: Transaction): (Peer & { callId?: string }) | undefined {
  return (
    state.delegator?.assignment.root ??
    (isTriggered(origin) ? { session: facts.session, replyTo: origin.replyTo } : undefined)
  );
}

function askAt(
  tx: Transaction,
  { call, input, reasons }: HeldCall,
  { session, toPerson, replyTo }: Peer,
  via?: string,
): void {
  const { approvers, approvalTimeoutSeconds = 0 } = toolOf(tx.config, call.tool) ?? {};
  const [code, desk, { sender }] = [newCode(tx), { session, toPerson, replyTo }, tx.turn.origin];
  const untilMs = tx.nowMs + approvalTimeoutSeconds * 1000;
  const isOwn = via !== undefined || undefined;
  tx.add({ kind: "parked", callId: call.id, parked: { on: "approval", code, input, untilMs, desk, isOwn } });

  const where = tx.state.delegator?.assignment.root.session ?? tx.facts.session;
  const question = isOwn ? "May I run this?" : `In ${asCode(where)}, ${whoIs(sender)} asks. May I run this?`;
  const who = approvers === undefined ? "" : ` (for ${approvers.join(" or ")} to answer)`;
  const text = [
    `Request #${code}. ${question}`,
    `${call.tool}${who}\n\`\`\`json\n${exactly(input)}\n\`\`\``,
    ...reasons,
    `Answer /approve #${code} or /deny #${code}.`,
  ].join("\n\n");
  send(tx, desk, { kind: "ask", code, approvers: approvers?.slice(), via }, { sender, text });
}

/** Tells the desk that the request `fate`, as in "has expired". With none, nothing is said there. */
export function withdrawRequest(tx: Transaction, { desk, code }: Asked, fate: string): void {
  send(tx, desk, { kind: "close", code }, { sender: OPERATOR, text: fate && `Request #${code} ${fate}.` });
}

/** The desk has checked who may answer. What a deploy may have changed since is checked here. */
export function* admitVerdict(
  tx: Transaction,
  message: Message,
  errand: ErrandOf<"verdict" | "unreachable">,
): Deciding {
  const wait = parkedIn(tx.state).find(({ parked }) => parked.on === "approval" && parked.code === errand.code);
  if (wait?.parked.on !== "approval") return;
  const [{ key: callId, request: call, job }, parked, { sender }] = [wait, wait.parked, message];
  tx.add({ kind: "commanded", message });
  if (errand.kind === "unreachable") return yield* unpark(tx, callId, { status: "refused", problem: UNREACHABLE });

  const tool = toolOf(tx.config, call.tool);
  const isApprover = tool?.approvers && isAmong(tx.people, tool.approvers, sender.id);
  const obstacle =
    (message.atMs > parked.untilMs && "the request had expired") ||
    (hasChanged(tx, call) && `${call.tool} has been changed to another version since`) ||
    (parked.isOwn && tool?.approvalTo !== undefined && "it now needs someone else's approval") ||
    (isApprover === false && "its approvers have changed since") ||
    (!(job ? mayUse(tx, tool, job.surroundings.origin) : mayStillUse(tx, tool)) &&
      `${call.tool} is no longer offered to this person`);
  if (errand.isApproved && obstacle) {
    withdrawRequest(tx, parked, `did not run, because ${obstacle}`);
    return yield* unpark(tx, callId, { status: "refused", problem: `This call did not run, because ${obstacle}.` });
  }
  if (!parked.isOwn) withdrawRequest(tx, parked, `is ${errand.isApproved ? "approved" : "denied"} by ${whoIs(sender)}`);
  if (!errand.isApproved) {
    const problem = `${parked.isOwn ? "The person" : "The approver"} denied this call, and it did not run.`;
    return yield* unpark(tx, callId, { status: "refused", problem });
  }
  tx.add({ kind: "approved", callId, by: sender });
  if (job === undefined) start(tx, call);
}
