import { abridge, count, headLines } from "../base/text/cut.ts";
import { NOTICES } from "./notices.ts";
import { type Outcome, outlastsLog, type PagedOutput, type ResultPart, type Section, type Status } from "./outcome.ts";
import { resultRoom } from "./prompt/ask.ts";
import { partTokens } from "./prompt/notes.ts";
import { charsToLoad } from "./prompt/reading.ts";
import type { Reading } from "./record.ts";
import type { Deciding, Transaction } from "./transaction.ts";
import { say } from "./turn.ts";

const PREVIEW_TOKENS_MAX = 2000;

/** Turns a call's outcome into its result or, where its chunks do not fit, starts the reading of them. */
export function* settle(tx: Transaction, callId: string, outcome: Outcome): Deciding {
  const { status, results, chunks } = outcome;
  if (outcome.limit !== undefined) say(tx, tx.turn.origin.replyTo, NOTICES.toolLimit(outcome.limit));
  const share = resultRoom(tx.config, tx.state);
  const last = [...(outcome.closing ? [outcome.closing] : []), ...problemOf(outcome)];
  const after = last.map((part) => ({ ...part, text: abridge(part.text, share / last.length) }));
  const room = Math.max(0, share - partTokens(after));

  if (chunks === undefined || tokensOf(results) + tokensOf(chunks) <= room) {
    const sections = [...(yield* excerpt(tx, results, room)), ...(yield* excerpt(tx, chunks, room))];
    const passages = sections.sort((a, b) => a.order - b.order).map(toResultPart);
    const isWhole =
      tokensOf(results) <= room && (outcome.closing === undefined || outcome.closing.text === after[0]?.text);
    const stored = isWhole ? (sections.length === 0 ? undefined : "in-full") : "in-part";
    if (stored === "in-part" && !outlastsLog(outcome)) yield* tx.perform({ kind: "keepOutput", callId });
    tx.add({ kind: "settled", callId, result: { status, stored, passages: [...passages, ...after] } });
    return;
  }
  const before = (yield* excerpt(tx, results, Math.floor(room / 2))).map(toResultPart);
  startReading(tx, callId, chunks, { status, before, after });
}

export function startReading(
  tx: Transaction,
  callId: string,
  source: PagedOutput,
  rest: Pick<Reading, "status" | "before" | "after">,
): void {
  tx.add({ kind: "reading-started", callId, reading: { round: 1, source, chunks: source.values, ...rest } });
}

/** Settles a call that never ran. */
export function refuse(tx: Transaction, callId: string, status: Status, problem: string): void {
  tx.add({ kind: "settled", callId, result: { status, passages: problemOf({ status, problem }) } });
}

export function taint(tx: Transaction): void {
  if (!tx.state.isTainted) tx.add({ kind: "tainted" });
}

function problemOf({ status, problem }: Pick<Outcome, "status" | "problem">): ResultPart[] {
  return problem === undefined ? [] : [{ text: `${status === "error" ? "Error: " : ""}${problem.toWellFormed()}` }];
}

function tokensOf(paged: PagedOutput | undefined): number {
  return paged === undefined ? 0 : paged.tokens + paged.values;
}

/** All of a paged output if it fits in `room`, and otherwise its start and a word on the rest. */
function* excerpt(tx: Transaction, paged: PagedOutput | undefined, room: number): Deciding<Section[]> {
  if (paged === undefined) return [];
  if (tokensOf(paged) <= room) return yield* tx.perform({ kind: "loadOutput", output: paged });
  const tokens = Math.min(PREVIEW_TOKENS_MAX, Math.floor(room / 2));
  const start = yield* tx.perform({ kind: "loadOutput", output: paged, to: charsToLoad(tokens) });
  const preview = headLines(start.map(({ text }) => text).join("\n"), tokens);
  const remark = `[The result has ${count(paged.chars, "character")}, too many for the prompt. This is only its start.]`;
  return [{ text: `${preview}\n${remark}`, order: 0, ends: false }];
}

function toResultPart({ text, summary }: Section): ResultPart {
  return { text, summary };
}
