import type { Blobs } from "../../base/ports.ts";
import { abridge, count, headLines } from "../../base/text/cut.ts";
import { turnConfig } from "../../engine/config.ts";
import type { Outcome, PagedOutput, ResultPart, Section, Status } from "../../engine/outcome.ts";
import { resultRoom } from "../../engine/prompt/ask.ts";
import { partTokens } from "../../engine/prompt/notes.ts";
import { charsToLoad } from "../../engine/prompt/reading.ts";
import type { Reading } from "../../engine/record.ts";
import { CallClaim, outlastsLog } from "../../storage/claims.ts";
import { readPaged } from "../../storage/paged-output.ts";
import type { StepDeps } from "./deps.ts";
import { NOTICES } from "./notices.ts";
import type { Transaction } from "./transaction.ts";
import { say } from "./turn.ts";

const PREVIEW_TOKENS_MAX = 2000;

/** Turns a call's outcome into its result or, where its chunks do not fit, starts the reading of them. */
export async function settle(deps: StepDeps, tx: Transaction, callId: string, outcome: Outcome): Promise<void> {
  const { blobs } = deps.ports;
  const { status, results, chunks } = outcome;
  if (outcome.limit !== undefined) say(deps, tx, tx.turn.origin.replyTo, NOTICES.toolLimit(outcome.limit));
  const share = resultRoom(turnConfig(deps.agent, tx.state), tx.state);
  const last = [...(outcome.closing ? [outcome.closing] : []), ...problemOf(outcome)];
  const after = last.map((part) => ({ ...part, text: abridge(part.text, share / last.length) }));
  const room = Math.max(0, share - partTokens(after));

  if (chunks === undefined || tokensOf(results) + tokensOf(chunks) <= room) {
    const sections = [...(await excerpt(blobs, results, room)), ...(await excerpt(blobs, chunks, room))];
    const passages = sections.sort((a, b) => a.order - b.order).map(toResultPart);
    const isWhole =
      tokensOf(results) <= room && (outcome.closing === undefined || outcome.closing.text === after[0]?.text);
    const stored = isWhole ? (sections.length === 0 ? undefined : "in-full") : "in-part";
    if (stored === "in-part" && !outlastsLog(outcome)) await new CallClaim(deps.ports, tx.ref, callId).keep();
    tx.add({ kind: "settled", callId, result: { status, stored, passages: [...passages, ...after] } });
    return;
  }
  const before = (await excerpt(blobs, results, Math.floor(room / 2))).map(toResultPart);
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
async function excerpt(blobs: Blobs, paged: PagedOutput | undefined, room: number): Promise<Section[]> {
  if (paged === undefined) return [];
  if (tokensOf(paged) <= room) return readPaged(blobs, paged);
  const tokens = Math.min(PREVIEW_TOKENS_MAX, Math.floor(room / 2));
  const start = await readPaged(blobs, paged, 0, charsToLoad(tokens));
  const preview = headLines(start.map(({ text }) => text).join("\n"), tokens);
  const remark = `[The result has ${count(paged.chars, "character")}, too many for the prompt. This is only its start.]`;
  return [{ text: `${preview}\n${remark}`, order: 0, ends: false }];
}

function toResultPart({ text, summary }: Section): ResultPart {
  return { text, summary };
}
