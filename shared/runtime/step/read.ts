import type { Blobs } from "../../base/ports.ts";
import type { ModelFailure, Prompt } from "../../engine/model.ts";
import { resultRoom } from "../../engine/prompt/ask.ts";
import { promptTokens } from "../../engine/prompt/budget.ts";
import { choose } from "../../engine/prompt/models.ts";
import { leftUnread, nextRound, readResult } from "../../engine/prompt/notes.ts";
import {
  type Batch,
  batchTokens,
  charsToLoad,
  noteOn,
  pack,
  readingPrompt,
  unreadRanges,
} from "../../engine/prompt/reading.ts";
import { type CallIn, callsIn, isLongMessage } from "../../engine/state.ts";
import { readSpool } from "../../storage/spool.ts";
import type { StepContext } from "./context.ts";
import type { Draft } from "./draft.ts";
import type { Allowance } from "./limits.ts";
import { NOTICES } from "./notices.ts";
import { recover } from "./recover.ts";
import { request } from "./request.ts";
import { endTurn, say } from "./turn.ts";

const CUT_OFF = "[These notes were cut off, and may not cover their whole batch. Say so if it matters.]";

interface Round {
  reads: { batch: Batch; prompt: Prompt }[];
  /** The limit that leaves the least for reading. */
  allowance: Allowance;
}

/** The next batches, as far as the limits allow. Reading leaves enough tokens for an answer from what was read. */
export async function planRound(
  { agent, ports }: StepContext,
  { state }: Draft,
  call: CallIn<"reading">,
  allowances: readonly Allowance[],
): Promise<Round> {
  const spare = ({ left, limit }: Allowance): number => left - Math.min(agent.model.contextTokens, limit / 4);
  const allowance = allowances.reduce((tightest, other) => (spare(other) < spare(tightest) ? other : tightest));
  const { density } = choose(agent, state, "read").calibration;
  const batches = await nextBatches(ports.blobs, call, batchTokens(agent, state, call), agent.readParallel);
  let tokensLeft = spare(allowance);
  const reads = batches
    .map((batch) => ({ batch, prompt: readingPrompt(agent, state, call, batch) }))
    .filter(({ prompt }) => {
      tokensLeft -= promptTokens(prompt) * density;
      return tokensLeft >= 0;
    });
  return { reads, allowance };
}

/** Has the model read the next batches of a call's output, and keeps the notes of those that succeed. */
export async function read(
  ctx: StepContext,
  draft: Draft,
  call: CallIn<"reading">,
  allowances: readonly Allowance[],
): Promise<void> {
  const choice = choose(ctx.agent, draft.state, "read");
  const { reads, allowance } = await planRound(ctx, draft, call, allowances);
  if (reads.length === 0) return stopAtLimit(ctx, draft, call, allowance);

  const failures: { prompt: Prompt; failure: ModelFailure }[] = [];
  await Promise.all(
    reads.map(async ({ batch, prompt }) => {
      const reply = await request(ctx, draft, choice, prompt, batch);
      if (reply.kind === "failure") failures.push({ prompt, failure: reply });
      else if (reply.kind === "reply")
        draft.add({
          kind: "noted",
          callId: call.id,
          note: noteOn(batch, reply.cut ? `${reply.text}\n${CUT_OFF}` : reply.text),
        });
    }),
  );
  const gravity = (failure: ModelFailure): number =>
    failure.class === "busy" ? (failure.retryAfterMs ?? 0) : Number.MAX_SAFE_INTEGER;
  const [gravest] = failures.sort((a, b) => gravity(b.failure) - gravity(a.failure));
  if (gravest !== undefined) return recover(ctx, draft, choice, gravest.prompt, gravest.failure);
  finishRound(ctx, draft, call.id);
}

/** What the person is told was left, as in "80 of 200 chunks from git_diff". */
export function unread(call: CallIn<"reading">): string {
  return `${leftUnread(call) ?? "Some notes"} from ${isLongMessage(call) ? "your message" : call.tool}`;
}

async function nextBatches(blobs: Blobs, call: CallIn<"reading">, tokens: number, wanted: number): Promise<Batch[]> {
  const batches: Batch[] = [];
  for (let { from, to } of unreadRanges(call)) {
    while (from < to && batches.length < wanted) {
      const sections = await readSpool(blobs, call.reading.source, from, Math.min(to, from + charsToLoad(tokens)));
      const batch = pack(sections, from, tokens);
      batches.push(batch);
      from = batch.to;
    }
  }
  return batches;
}

function finishRound({ agent }: StepContext, draft: Draft, callId: string): void {
  const call = callsIn(draft.state, "reading").find(({ id }) => id === callId);
  if (call === undefined || unreadRanges(call).length > 0) return;
  const room = resultRoom(agent, draft.state);
  const reading = nextRound(call, room);
  draft.add(
    reading
      ? { kind: "reading-started", callId, reading }
      : { kind: "settled", callId, result: readResult(call, room) },
  );
}

function stopAtLimit(ctx: StepContext, draft: Draft, call: CallIn<"reading">, allowance: Allowance): void {
  // The model has had its chance to answer from a part. Each further try would only repeat the notice.
  const wasCutBefore = draft.turn.entries
    .flatMap((entry) => (entry.role === "user" || entry.calls.includes(call) ? [] : entry.calls))
    .some((other) => other.state === "settled" && other.result.chunks?.read !== other.result.chunks?.total);
  if (wasCutBefore) {
    endTurn(ctx, draft, NOTICES.tokenLimit(allowance, unread(call)), "a token limit was reached");
    return;
  }
  const result = readResult(call, resultRoom(ctx.agent, draft.state), "a token limit is near");
  draft.add({ kind: "settled", callId: call.id, result });
  say(ctx, draft, draft.turn.origin.replyTo, NOTICES.readingLimit(allowance, unread(call)));
}
