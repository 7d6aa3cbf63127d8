import { abridge, count, headLines } from "../base/text/cut.ts";
import { keepFiles } from "./files.ts";
import { endOf } from "./ids.ts";
import { resultForScript } from "./inner-calls.ts";
import { withLoopWarning } from "./loops.ts";
import { NOTICES, type Notice } from "./notices.ts";
import {
  type Outcome,
  outlastsLog,
  type PagedOutput,
  type Result,
  type ResultPart,
  type Section,
  type Status,
} from "./outcome.ts";
import { resultRoom } from "./prompt/ask.ts";
import { IMAGE_TOKENS } from "./prompt/budget.ts";
import { partTokens } from "./prompt/notes.ts";
import { charsToLoad } from "./prompt/reading.ts";
import { noteResult } from "./provenance/trust.ts";
import type { Reading } from "./record.ts";
import { ATTACHED_FILE, type Call, latestCalls } from "./state.ts";
import type { Deciding, Transaction } from "./transaction.ts";
import { say } from "./turn.ts";

const PREVIEW_TOKENS_MAX = 2000;
/** The most of a result's room that its images take, though one is always shown. */
const PICTURES_SHARE = 3 / 4;

/** Turns a call's outcome into its result or, where its chunks do not fit, starts the reading of them. */
export function* settle(tx: Transaction, callId: string, outcome: Outcome): Deciding {
  const { status, results, chunks, hooked, lead = [], delegatedTokens: tokens } = outcome;
  if (tokens) tx.add({ kind: "delegated", tokens });
  if (hooked !== undefined) tx.add({ kind: "hooked", hook: "afterTool", verdict: hooked, callId });
  const call = latestCalls(tx.state).find(({ id }) => id === callId) as Call;
  const notice = noticeOf(tx, call, outcome);
  if (notice !== undefined) say(tx, tx.turn.origin.replyTo, notice);
  keepFiles(tx, call, outcome.files);
  noteResult(tx, call, outcome);
  if (call.calledBy !== undefined) return addResult(tx, callId, resultForScript(outcome));
  const whole = resultRoom(tx.config, tx.state);
  const pictures = outcome.pictures?.slice(0, Math.max(1, Math.floor((whole * PICTURES_SHARE) / IMAGE_TOKENS)));
  const share = Math.max(whole * (1 - PICTURES_SHARE), whole - (pictures?.length ?? 0) * IMAGE_TOKENS);
  const last = [...(outcome.closing ? [outcome.closing] : []), ...problemOf(outcome)];
  const after = last.map((part) => ({ ...part, text: abridge(part.text, share / last.length) }));
  if (pictures && pictures.length !== outcome.pictures?.length)
    after.push({ text: `[The images after image ${pictures.length} do not fit in the prompt, and are not shown.]` });
  const room = Math.max(0, Math.floor(share) - partTokens([...lead, ...after]));

  if (chunks === undefined || tokensOf(results) + tokensOf(chunks) <= room) {
    const sections = [...(yield* excerpt(tx, results, room)), ...(yield* excerpt(tx, chunks, room))];
    const passages = sections.sort((a, b) => a.order - b.order).map(toResultPart);
    const isWhole =
      tokensOf(results) <= room && (outcome.closing === undefined || outcome.closing.text === after[0]?.text);
    const stored = isWhole ? (sections.length === 0 ? undefined : "in-full") : "in-part";
    if (stored === "in-part" && !outlastsLog(outcome))
      yield* tx.perform({ kind: "keepOutput", callId: outcome.lead ? endOf(callId) : callId });
    return addResult(tx, callId, { status, stored, passages: [...lead, ...passages, ...after], pictures });
  }
  const before = [...lead, ...(yield* excerpt(tx, results, Math.floor(room / 2))).map(toResultPart)];
  startReading(tx, callId, chunks, { status, before, after, pictures });
}

/** What the person is told of a call, whatever the model goes on to say. */
function noticeOf(tx: Transaction, call: Call, { status, problem, limit }: Outcome): Notice | undefined {
  if (call.tool !== ATTACHED_FILE) return limit === undefined ? undefined : NOTICES.toolLimit(limit);
  if (status === "ok" || tx.turn.stopping !== undefined) return undefined;
  const { name } = JSON.parse(call.arguments);
  const otherwise = `${name}: it could not be opened, so please send it again, or in smaller parts`;
  return NOTICES.unreadable([problem?.startsWith(`${name}: `) ? problem : otherwise]);
}

export function startReading(
  tx: Transaction,
  callId: string,
  source: PagedOutput,
  rest: Pick<Reading, "status" | "before" | "after" | "pictures">,
): void {
  tx.add({ kind: "reading-started", callId, reading: { round: 1, source, chunks: source.values, ...rest } });
}

/** Settles a call that never ran. */
export function refuse(tx: Transaction, callId: string, status: Status, problem: string): void {
  addResult(tx, callId, { status, passages: problemOf({ status, problem }) });
}

function addResult(tx: Transaction, callId: string, result: Result): void {
  tx.add({ kind: "settled", callId, result: withLoopWarning(tx.turn, callId, result) });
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
