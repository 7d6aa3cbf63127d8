import { OPERATOR, personOf } from "../agent/people.ts";
import { TRIGGERED } from "../agent/trigger.ts";
import { abridge } from "../base/text/cut.ts";
import type { Address, Message, Origin } from "./input.ts";
import { NOTICES, type Notice } from "./notices.ts";
import { resultRoom } from "./prompt/ask.ts";
import { readResult } from "./prompt/notes.ts";
import type { Reply, RunReport } from "./record.ts";
import { continueScripts } from "./scripts.ts";
import { callsIn, hasTask } from "./state.ts";
import type { Transaction } from "./transaction.ts";
import { turnSpan } from "./turn-span.ts";

const PROBLEM_TOKENS_MAX = 80;
/** Why a reading was abandoned, in words for the model. */
export const STOPPED = "the person stopped the turn";

/**
 * The waiting messages that may join the turn: the leading ones from its own sender and for its own address.
 * Anyone else gets a turn of their own, so that no call runs in another person's name. So does one that replaces another.
 */
export function joinable(tx: Transaction): readonly Message[] {
  const { waiting } = tx.state;
  const other = waiting.findIndex((message) => message.replaces || !isSameOrigin(message, tx.turn.origin));
  return other === -1 ? waiting : waiting.slice(0, other);
}

function isSameOrigin(a: Origin, b: Origin): boolean {
  return (
    a.run === undefined &&
    b.run === undefined &&
    a.sender.id === b.sender.id &&
    a.hops === b.hops &&
    a.replyTo?.channel === b.replyTo?.channel &&
    a.replyTo?.target === b.replyTo?.target
  );
}

/** The waiting messages whose senders would see a notice that ends the turn: its own sender's, or everyone's. */
export function sharingNotice({ state, turn: { origin } }: Transaction, isForEveryone: boolean): Message[] {
  if (origin.run !== undefined) return [];
  return state.waiting.filter(
    ({ run, from, sender, replyTo }) =>
      run === undefined &&
      (isForEveryone || sender.id === origin.sender.id) &&
      (from !== undefined || replyTo?.target === origin.replyTo?.target),
  );
}

export function join(tx: Transaction, messages: readonly Message[]): void {
  if (messages.length > 0) tx.add({ kind: "joined", messageIds: messages.map(({ id }) => id) });
}

export function say(tx: Transaction, to: Address | null, words: Omit<Reply, "id" | "to">): void {
  const { text, typed, files, isResult, error, run, buttons } = words;
  const id = `reply_${tx.facts.newId()}`;
  tx.add({ kind: "said", reply: { id, to, text, typed, files, isResult, error, run, buttons } });
}

/** Ends the turn without the model's answer. The person is told now, and the model in its next prompt. */
export function endTurn(tx: Transaction, notice: Notice, cause = "the turn failed"): void {
  continueScripts(tx, "stop");
  abandonReading(tx, cause);
  const { id: reference, origin } = tx.turn;
  const [{ replyTo, run, sender }, { error, alert, detail }] = [origin, notice];
  const whole = detail ? `${error}: ${detail.what} (${detail.cause}). ${detail.next}` : notice.text;
  const isForOwner = isOwnersOwn(tx);
  const text = detail && !isForOwner ? `${notice.text} Reference: ${reference}` : whole;
  if (error !== undefined) {
    const [ended, words] = [`The turn ${reference} ended with ${error}:`, whole.slice(`${error}: `.length)];
    if (detail?.mayQuotePeople) tx.warn(ended, { quoted: words });
    else tx.warn(`${ended} ${words}`);
  }
  // Nobody is waiting for a schedule's run, so only the failure after which it gives up is worth a message.
  const isSilent = run !== undefined && error !== undefined && run.lastWords === undefined;
  if (alert !== undefined && !isSilent)
    tx.alert({ code: alert, reference, cause: detail?.cause, knows: isForOwner ? sender.id : undefined });

  if (run !== undefined && error !== undefined) {
    const { schedule, id, lastWords } = run;
    if (!isSilent) say(tx, replyTo, { text: `${lastWords}\n\n${text}`, error, run: { schedule, id } });
    report(tx, run, { outcome: "failed", problem: abridge(whole, PROBLEM_TOKENS_MAX) });
    tx.add({ kind: "turn-ended", isForgotten: true });
    return;
  }
  const isWithheld = notice === NOTICES.replyUnchecked || tx.turn.stopping === "stop" || tx.turn.stopping === "new";
  say(tx, replyTo, { text, error, files: isWithheld ? undefined : tx.turn.toSend });
  if (run !== undefined) report(tx, run, { outcome: "stopped" });
  // Every other failure has its cause in an event of its own.
  const fault = error === "E_TURN_CONFIG" && !isForOwner ? whole : undefined;
  tx.add({ kind: "turn-ended", remark: `[This turn ended without an answer. ${notice.text}]`, fault });
}

/** Ends the turn without a word, since a person answers in its place. */
export function yieldTurn(tx: Transaction): void {
  abandonReading(tx, "a human colleague took over");
  const { run } = tx.turn.origin;
  if (run !== undefined) report(tx, run, { outcome: "stopped" });
  tx.add({ kind: "turn-ended", remark: "[The conversation went to a human colleague here.]" });
}

/** Whether only owners can read the turn's reply. */
function isOwnersOwn({ people, committed, turn: { origin } }: Transaction): boolean {
  const senders = [origin.sender.id, ...committed.senders].filter((id) => id !== OPERATOR.id);
  // A tool may have written to anyone's chat on an owner's behalf.
  return origin.hops === 0 && !origin.replyTo?.isGroup && senders.every((id) => personOf(people, id).owner);
}

/** Ends the turn with the model's answer, which may be to say nothing. A silent run leaves nothing in the history. */
export function answerTurn(
  tx: Transaction,
  { text: answer, typed, files }: Pick<Reply, "text" | "typed" | "files">,
): void {
  const { replyTo, run } = tx.turn.origin;
  const text = answer || (run?.isOnce && run.lastWords) || "";
  const isSaid = text !== "" || files !== undefined;
  const isEarly = tx.state.jobs.some(
    ({ isTask, surroundings }) => isTask && surroundings.origin.replyTo?.target === replyTo?.target,
  );
  const isResult = (hasTask(tx.turn) && !isEarly) || undefined;
  if (isSaid) say(tx, replyTo, { text, typed, files, isResult, run: run && { schedule: run.schedule, id: run.id } });
  if (run !== undefined)
    report(tx, run, {
      outcome: isSaid ? "answered" : "silent",
      delivery: isSaid && replyTo === null ? "sent" : undefined,
    });
  tx.add({ kind: "turn-ended", isForgotten: isSaid || run === undefined ? undefined : true });
}

export function report(
  tx: Transaction,
  { schedule, id }: Pick<RunReport, "schedule" | "id">,
  what: Omit<RunReport, "schedule" | "id">,
): void {
  // A trigger keeps no record of its own: its events are in the log.
  if (!schedule.startsWith(TRIGGERED)) tx.add({ kind: "ran", report: { schedule, id, ...what } });
}

export function abandonReading(tx: Transaction, cause: string): void {
  for (const call of callsIn(tx.state, "reading")) {
    tx.add({
      kind: "settled",
      callId: call.id,
      result: readResult(call, resultRoom(tx.config, tx.state), cause),
    });
  }
}

/** `cause` is when it was set off, and by which span. */
export function startTurn(tx: Transaction, origin: Origin, cause: { atMs: number; traceparent?: string }): void {
  const span = turnSpan(tx.facts, cause.atMs, cause.traceparent);
  tx.add({ kind: "turn-started", id: `turn_${tx.facts.newId()}`, origin, seq: tx.committed.seq + 1, span });
}
