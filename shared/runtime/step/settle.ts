import type { Blobs } from "../../base/ports.ts";
import { abridge, count, headLines } from "../../base/text/cut.ts";
import type { Outcome, Passage, Section, Spool, Status } from "../../engine/outcome.ts";
import { resultRoom } from "../../engine/prompt/ask.ts";
import { passageTokens } from "../../engine/prompt/notes.ts";
import { charsToLoad } from "../../engine/prompt/reading.ts";
import type { Reading } from "../../engine/record.ts";
import { CallClaim, outlastsLog } from "../../storage/claims.ts";
import { readSpool } from "../../storage/spool.ts";
import type { StepContext } from "./context.ts";
import type { Draft } from "./draft.ts";
import { NOTICES } from "./notices.ts";
import { say } from "./turn.ts";

const PREVIEW_TOKENS_MAX = 2000;

/** Turns a call's outcome into its result or, where its chunks do not fit, starts the reading of them. */
export async function settle(ctx: StepContext, draft: Draft, callId: string, outcome: Outcome): Promise<void> {
  const { blobs } = ctx.ports;
  const { status, results, chunks } = outcome;
  if (outcome.limit !== undefined) say(ctx, draft, draft.turn.origin.replyTo, NOTICES.toolLimit(outcome.limit));
  const share = resultRoom(ctx.agent, draft.state);
  const last = [...(outcome.closing ? [outcome.closing] : []), ...problemOf(outcome)];
  const after = last.map((passage) => ({ ...passage, text: abridge(passage.text, share / last.length) }));
  const room = Math.max(0, share - passageTokens(after));

  if (chunks === undefined || tokensOf(results) + tokensOf(chunks) <= room) {
    const sections = [...(await excerpt(blobs, results, room)), ...(await excerpt(blobs, chunks, room))];
    const passages = sections.sort((a, b) => a.order - b.order).map(toPassage);
    const isWhole =
      tokensOf(results) <= room && (outcome.closing === undefined || outcome.closing.text === after[0]?.text);
    const stored = isWhole ? (sections.length === 0 ? undefined : "in-full") : "in-part";
    if (stored === "in-part" && !outlastsLog(outcome)) await new CallClaim(ctx.ports, draft.ref, callId).keep();
    draft.add({ kind: "settled", callId, result: { status, stored, passages: [...passages, ...after] } });
    return;
  }
  const before = (await excerpt(blobs, results, Math.floor(room / 2))).map(toPassage);
  startReading(draft, callId, chunks, { status, before, after });
}

export function startReading(
  draft: Draft,
  callId: string,
  source: Spool,
  rest: Pick<Reading, "status" | "before" | "after">,
): void {
  draft.add({ kind: "reading-started", callId, reading: { round: 1, source, chunks: source.values, ...rest } });
}

/** Settles a call that never ran. */
export function refuse(draft: Draft, callId: string, status: Status, problem: string): void {
  draft.add({ kind: "settled", callId, result: { status, passages: problemOf({ status, problem }) } });
}

export function taint(draft: Draft): void {
  if (!draft.state.isTainted) draft.add({ kind: "tainted" });
}

function problemOf({ status, problem }: Pick<Outcome, "status" | "problem">): Passage[] {
  return problem === undefined ? [] : [{ text: `${status === "error" ? "Error: " : ""}${problem.toWellFormed()}` }];
}

function tokensOf(spool: Spool | undefined): number {
  return spool === undefined ? 0 : spool.tokens + spool.values;
}

/** All of a spool if it fits in `room`, and otherwise its start and a word on the rest. */
async function excerpt(blobs: Blobs, spool: Spool | undefined, room: number): Promise<Section[]> {
  if (spool === undefined) return [];
  if (tokensOf(spool) <= room) return readSpool(blobs, spool);
  const tokens = Math.min(PREVIEW_TOKENS_MAX, Math.floor(room / 2));
  const start = await readSpool(blobs, spool, 0, charsToLoad(tokens));
  const preview = headLines(start.map(({ text }) => text).join("\n"), tokens);
  const remark = `[The result has ${count(spool.chars, "character")}, too many for the prompt. This is only its start.]`;
  return [{ text: `${preview}\n${remark}`, order: 0, ends: false }];
}

function toPassage({ text, summary }: Section): Passage {
  return { text, summary };
}
