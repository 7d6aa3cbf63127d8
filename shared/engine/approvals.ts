import { hasOwner, isAmong, isAutomatic, OPERATOR, personOf, STRANGER } from "../agent/people.ts";
import { count } from "../base/text/cut.ts";
import { start } from "./background.ts";
import type { Command } from "./commands.ts";
import { toolOf } from "./config.ts";
import { mayStillUse } from "./configure.ts";
import { newCode } from "./errands.ts";
import type { Message, Sender } from "./input.ts";
import { NOTICES } from "./notices.ts";
import type { Status } from "./outcome.ts";
import type { CallRequest } from "./record.ts";
import { refuse } from "./settle.ts";
import { type CallIn, callsIn } from "./state.ts";
import type { Transaction } from "./transaction.ts";
import { joinable, say } from "./turn.ts";
import { parkedIn, waitsOf } from "./waits.ts";

export const PASSED_OVER = "A new message came instead of /approve, so this call did not run.";
const EXPIRED = "The request for approval expired before it was answered, and the call did not run.";

/** A call that needs approval, and the input that it would be given. */
export interface HeldCall {
  call: CallRequest;
  input: string;
  /** Why a guard asks. */
  reasons: string[];
}

/** One request shows all of a round's calls. Asked one by one, a doubled `/approve` would pass the next unseen. */
export function askApproval(tx: Transaction, calls: readonly HeldCall[], why?: string): void {
  if (calls.length === 0) return;
  const [askedAtMs, code] = [tx.nowMs, newCode(tx)];
  // A script may ask while another request is open, and a number must mean one call.
  const taken = Math.max(0, ...callsIn(tx.state, "awaiting-approval").map(({ approval }) => approval.number));
  const shown = calls.map(({ call, input, reasons }, index) => {
    const { approvers, approvalTimeoutSeconds = 0 } = toolOf(tx.config, call.tool) ?? {};
    const expiresAtMs = askedAtMs + approvalTimeoutSeconds * 1000;
    const approval = { number: taken + index + 1, code, input, askedAtMs, expiresAtMs, approvers: approvers?.slice() };
    tx.add({ kind: "approval-asked", callId: call.id, approval });
    const who = approvers === undefined ? "" : ` (for ${approvers.join(" or ")} to answer)`;
    const request = `${taken + calls.length > 1 ? `${approval.number}. ` : ""}${call.tool}${who}\n\`\`\`json\n${exactly(approval.input)}\n\`\`\``;
    return [request, ...reasons].join("\n\n");
  });
  const [question, how] =
    taken + calls.length === 1
      ? ["May I run this?", "Answer /approve or /deny."]
      : [
          taken > 0 ? "Beside what I have asked, may I run this too?" : "May I run these?",
          "Answer /approve or /deny for all of them, or add a number for one, as in /approve 2.",
        ];
  const { length } = tx.state.waiting;
  const queue = length === 0 ? "" : ` Until then, ${count(length, "other message")} must wait.`;
  const { replyTo } = tx.turn.origin;
  const isShared =
    replyTo?.isGroup ||
    tx.committed.senders.size > 1 ||
    calls.some(({ call }) => toolOf(tx.config, call.tool)?.approvers);
  const whose = isShared ? " from whoever asked or may answer" : "";
  say(tx, replyTo, {
    text: [...(why ? [why] : []), question, ...shown, `${how} Any other reply${whose} cancels.${queue}`].join("\n\n"),
    buttons: ["Approve", "Deny"].map((verb) => ({
      label: calls.length > 1 ? `${verb} all` : verb,
      value: `/${verb.toLowerCase()} #${code}`,
    })),
  });
}

/** What the tool will be given, on one line that cannot end its fence, with nothing invisible left in it. */
export function exactly(input: string): string {
  const escaped = (text: string): string =>
    text.replace(/./gs, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`);
  return input.replace(/[\p{Cc}\p{Cf}\p{Zl}\p{Zp}\p{Default_Ignorable_Code_Point}]/gu, escaped);
}

/**
 * Handles `/approve` and `/deny`, with or without a number. With `isHushed`, one that answers nothing gets no reply.
 * It returns the calls that it could not approve, because their tool is no longer the one that was asked about.
 */
export function answerApproval(
  tx: Transaction,
  message: Message,
  { name, number, code }: Extract<Command, { name: "approve" | "deny" }>,
  isHushed: boolean,
): CallIn<"awaiting-approval">[] {
  // An answer that was sent before the request existed was meant for another.
  const open = callsIn(tx.state, "awaiting-approval").filter(
    ({ approval }) =>
      message.atMs >= approval.askedAtMs &&
      (number ?? approval.number) === approval.number &&
      (code ?? approval.code) === approval.code,
  );
  const theirs = open.filter((call) => mayAnswer(tx, call, message.sender));
  if (!isHushed && (theirs.length < open.length || open.length === 0)) {
    const isOpen = open.length > 0 || parkedIn(tx.state).some(({ waitingFor }) => waitingFor === "approval");
    say(tx, message.replyTo, isOpen ? NOTICES.notYourApproval : NOTICES.nothingToApprove);
  }
  const changed: CallIn<"awaiting-approval">[] = [];
  for (const call of theirs) {
    if (name === "deny") {
      refuse(tx, call.id, "refused", "The person denied this call, and it did not run.");
    } else if (message.atMs > call.approval.expiresAtMs) {
      refuse(tx, call.id, "refused", EXPIRED);
      say(tx, message.replyTo, NOTICES.approvalExpired(call.tool));
    } else if (!mayStillUse(tx, toolOf(tx.config, call.tool))) {
      refuse(tx, call.id, "refused", `${call.tool} is no longer offered to this person, so it did not run.`);
    } else if (hasChanged(tx, call) || toolOf(tx.config, call.tool)?.approvalTo !== undefined) {
      changed.push(call);
    } else {
      tx.add({ kind: "approved", callId: call.id, by: message.sender });
      start(tx, call);
    }
  }
  return changed;
}

export function hasChanged(tx: Transaction, call: CallRequest): boolean {
  return tx.config.allTools.some(({ name, version }) => name === call.tool && version !== call.version);
}

/** A deploy may have renamed an approver, or taken one off the list. */
function approversOf(tx: Transaction, call: CallIn<"awaiting-approval">): readonly string[] | undefined {
  return toolOf(tx.config, call.tool)?.approvers ?? call.approval.approvers;
}

function isAsker({ people, turn }: Transaction, sender: Sender): boolean {
  return personOf(people, sender.id).id === personOf(people, turn.origin.sender.id).id;
}

function mayAnswer(tx: Transaction, call: CallIn<"awaiting-approval">, sender: Sender): boolean {
  const [person, approvers] = [personOf(tx.people, sender.id), approversOf(tx, call)];
  if (approvers !== undefined) return isAmong(tx.people, approvers, sender.id);
  return person.owner || isAsker(tx, sender);
}

/** The asker may, and whoever could answer them all. So may anyone where nobody could, or the session would stand still. */
export function mayEndApprovals(tx: Transaction, sender: Sender): boolean {
  const open = callsIn(tx.state, "awaiting-approval");
  if (open.length === 0 || sender.id === OPERATOR.id || isAsker(tx, sender)) return true;
  const { id } = tx.turn.origin.sender;
  const hasNoAsker = isAutomatic(id) || id.startsWith(STRANGER);
  const isOwnerless = hasNoAsker && !hasOwner(tx.people);
  return open.every((call) => mayAnswer(tx, call, sender) || (isOwnerless && !approversOf(tx, call)));
}

/**
 * A message from someone who may end the open approvals closes them. If it cannot join their turn, that turn ends,
 * or it might only ask again. Anyone else's waits.
 */
export function makeWayFor(tx: Transaction, message: Message): void {
  if (callsIn(tx.state, "awaiting-approval").length === 0) return;
  if (mayEndApprovals(tx, message.sender)) {
    closeApprovals(tx, "refused", PASSED_OVER);
    if (!joinable(tx).includes(message)) tx.add({ kind: "stopping", cause: "message" });
  } else if (tx.state.waiting.find(({ sender }) => sender.id === message.sender.id) === message) {
    say(tx, message.replyTo, NOTICES.behindApproval);
  }
}

/** On a wake. Nobody is there, so the turn ends and the model is not asked. */
export function expireApprovals(tx: Transaction): boolean {
  const isOver = waitsOf(tx.state).some((wait) => wait.kind === "approval" && wait.untilMs < tx.nowMs);
  if (!isOver) return false;
  closeApprovals(tx, "refused", EXPIRED);
  tx.add({ kind: "stopping", cause: "expiry" });
  return true;
}

/** Such a call has never been on a queue, so there is no claim to win. */
export function closeApprovals(tx: Transaction, status: Status, why: string): void {
  for (const { id } of callsIn(tx.state, "awaiting-approval")) refuse(tx, id, status, why);
}
