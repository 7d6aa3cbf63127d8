import type { Blobs } from "../ports.ts";
import { resultRoom } from "../prompt/ask.ts";
import { passageTokens } from "../prompt/notes.ts";
import { charsToLoad } from "../prompt/reading.ts";
import type { Outcome, Passage, Spool } from "../session/outcome.ts";
import { readSpool, type Section } from "../storage/spool.ts";
import { count, headLines } from "../text/cut.ts";
import type { StepContext } from "./context.ts";
import type { Draft } from "./draft.ts";

const PREVIEW_TOKENS_MAX = 2000;

/** Turns a call's outcome into its result or, where its chunks do not fit, starts the reading of them. */
export async function settle(ctx: StepContext, draft: Draft, callId: string, outcome: Outcome): Promise<void> {
  const { blobs } = ctx.ports;
  const { status, results, chunks } = outcome;
  const after = [...(outcome.closing ? [outcome.closing] : []), ...problemOf(outcome)];
  const room = Math.max(0, resultRoom(ctx.agent, draft.state) - passageTokens(after));

  if (chunks === undefined || tokensOf(results) + tokensOf(chunks) <= room) {
    const sections = [...(await excerpt(blobs, results, room)), ...(await excerpt(blobs, chunks, room))];
    const passages = sections.sort((a, b) => a.order - b.order).map(toPassage);
    draft.add({ kind: "settled", callId, result: { status, passages: [...passages, ...after] } });
    return;
  }
  const before = (await excerpt(blobs, results, Math.floor(room / 2))).map(toPassage);
  draft.add({
    kind: "reading-started",
    callId,
    reading: { round: 1, source: chunks, chunks: chunks.values, status, before, after },
  });
}

export function problemOf({ status, problem }: Pick<Outcome, "status" | "problem">): Passage[] {
  return problem === undefined ? [] : [{ text: status === "error" ? `Error: ${problem}` : problem }];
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
