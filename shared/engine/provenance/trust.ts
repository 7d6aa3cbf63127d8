import { personOf } from "../../agent/people.ts";
import { SCRIPTED, SUBAGENT } from "../../base/hidden.ts";
import { count } from "../../base/text/cut.ts";
import { asCode } from "../alerts.ts";
import { toolOf } from "../config.ts";
import { innerCalls, isRerun } from "../inner-calls.ts";
import { imagesOf, type Message } from "../input.ts";
import type { Outcome } from "../outcome.ts";
import type { CallRequest } from "../record.ts";
import { type Call, type Entry, entriesOf, type SessionState } from "../state.ts";
import type { Transaction } from "../transaction.ts";
import { hasQuotedLines, untracedIn, vouchingFor } from "./sources.ts";

// What the engine files about trust. None of it is stored for an agent with no `guard` of its own.

const REASONS_SHOWN = 5;
const PASSED_CHARS_MAX = 8 * 1024;
/** A name that reads as a noun after "This", as "to" and "recipients" do not. */
const NOUN =
  /^(?!(?:from|for|bcc|with|into|until|since|before|after|when|where|who|what)$)(?:id|[a-z]{2,}(?:[a-rt-z]|ss|us))$/;

/** Whether the model may have been shown a value that nobody trusted chose. */
export function isExposed({ isTainted, isExposed }: SessionState): boolean {
  return isTainted || isExposed === true;
}

/** For a message that this session's model has written for another. */
export function doubtsOf({ isTainted, isExposed }: SessionState): Pick<Message, "untrusted" | "isDoubtful"> {
  return isTainted ? { untrusted: true } : { isDoubtful: isExposed };
}

/** For outside content that does not make every "after-untrusted" tool ask, but that a guard must reckon with. */
export function expose(tx: Transaction): void {
  if (tx.config.hasGuards && !isExposed(tx.state)) tx.add({ kind: "exposed" });
}

/**
 * Before a request: images, lines that were typed as a quotation, the words of anyone but the turn's person, and
 * whatever the session did before its agent had a guard, when nothing kept track.
 */
export function exposeToPrompt(tx: Transaction): void {
  if (!tx.config.hasGuards || isExposed(tx.state)) return;
  const personFor = (senderId: string): string => personOf(tx.people, senderId).id;
  const isOthers = (senderId?: string): boolean =>
    senderId !== undefined && personFor(senderId) !== personFor(tx.turn.origin.sender.id);
  const isUntracked = (call: Call): boolean =>
    call.provenance === undefined && toolOf(tx.config, call.tool) !== undefined;
  const showsOutside = (call: Call): boolean =>
    call.state === "settled" &&
    (call.result.pictures !== undefined || (call.result.status === "ok" && isUntracked(call)));
  const isOutside = (entry: Entry): boolean => {
    if (entry.role !== "user") return entry.calls.some(showsOutside);
    const { sender, errand, files } = entry.message;
    const hasFiles = imagesOf(entry.message).length > 0 || (files !== undefined && !entry.message.transcription);
    if (entry.message.isDoubtful) return true;
    return (isOthers(vouchingFor(sender.id)) && errand === undefined) || hasFiles || hasQuotedLines(entry.message);
  };
  const { summary, sources } = tx.state;
  const isInSummary = summary !== undefined && (sources?.some(({ senderId }) => isOthers(senderId)) ?? true);
  if (isInSummary || entriesOf(tx.state).some(isOutside)) expose(tx);
}

/** Files what a call's result vouches for. */
export function noteResult(tx: Transaction, call: CallRequest, outcome: Outcome): void {
  const tool = toolOf(tx.config, call.tool);
  if (!tx.config.hasGuards || tool === undefined) return;
  if (tool[SCRIPTED]) notePassed(tx, call.id);
  if (outcome.status !== "ok") return;
  // These give what a model has made, or what came from elsewhere while they waited.
  const isRelayed = tool[SCRIPTED] || tool[SUBAGENT] || outcome.lead !== undefined;
  const isDoubtful = isRelayed || call.untrusted || outcome.untrusted || outcome.isDoubtful;
  const isWhole = call.provenance?.isClean && !isDoubtful;
  if (!isWhole && outcome.marked === undefined) return;
  const vouches = { senderId: vouchingFor(tx.turn.origin.sender.id), marked: isWhole ? undefined : outcome.marked };
  tx.add({ kind: "traced", callId: call.id, provenance: { vouches } });
}

function notePassed(tx: Transaction, callId: string): void {
  const texts = innerCalls(tx.state, callId).flatMap((call) => (isRerun(call) ? [] : (untracedIn(call) ?? [])));
  const passed = [...new Set(texts)].join("\n").slice(0, PASSED_CHARS_MAX).toWellFormed();
  if (passed !== "") tx.add({ kind: "traced", callId, provenance: { passed } });
}

/** For a request for approval: a line for each value that could not be traced. */
export function reasonsFor({ provenance }: Pick<CallRequest, "provenance">): string[] {
  const untraced = provenance?.traces?.filter(({ digest }) => digest !== undefined) ?? [];
  const isAlone = (path: string): boolean => provenance?.traces?.filter((trace) => trace.path === path).length === 1;
  const lines = untraced.slice(0, REASONS_SHOWN).map(({ path, shown, source }) => {
    if (NOUN.test(path)) return `This ${path}${isAlone(path) ? "" : `, ${asCode(shown)},`} ${source}.`;
    return `The value ${isAlone(path) ? "of" : `${asCode(shown)} in`} ${asCode(path)} ${source}.`;
  });
  const more = untraced.length - lines.length;
  return more > 0 ? [...lines, `And ${count(more, "more value")} could not be traced.`] : lines;
}
