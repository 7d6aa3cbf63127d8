import type { ModelFailure, Prompt } from "./model.ts";
import { NOTICES } from "./notices.ts";
import { resultRoom } from "./prompt/ask.ts";
import { promptTokens, type TokenBudget } from "./prompt/budget.ts";
import { choose } from "./prompt/models.ts";
import { leftUnread, nextRound, readResult } from "./prompt/notes.ts";
import { type Batch, batchTokens, charsToLoad, noteOn, pack, readingPrompt, unreadRanges } from "./prompt/reading.ts";
import { recover } from "./recover.ts";
import { request } from "./request.ts";
import { type CallIn, callsIn, isLongMessage } from "./state.ts";
import type { Deciding, Transaction } from "./transaction.ts";
import { endTurn, say } from "./turn.ts";

/** All the batches that are read at once. A step holds each of them several times over. */
export const ROUND_TOKENS_MAX = 2_048_000;

const CUT_OFF = "[These notes were cut off, and may not cover their whole batch. Say so if it matters.]";

interface Round {
  reads: { batch: Batch; prompt: Prompt }[];
  /** The limit that leaves the least for reading. */
  budget: TokenBudget;
}

/** The next batches, as far as the limits allow. Reading leaves enough tokens for an answer from what was read. */
export function* planRound(tx: Transaction, call: CallIn<"reading">, budgets: readonly TokenBudget[]): Deciding<Round> {
  const { config, state } = tx;
  const spare = ({ left, limit }: TokenBudget): number => left - Math.min(config.models.model.contextTokens, limit / 4);
  const budget = budgets.reduce((tightest, other) => (spare(other) < spare(tightest) ? other : tightest));
  const { density } = choose(config, state, "read").calibration;
  const tokens = batchTokens(config, state, call);
  const wanted = Math.min(config.readParallel, Math.max(1, Math.floor(ROUND_TOKENS_MAX / tokens)));
  const batches = yield* nextBatches(tx, call, tokens, wanted);
  let tokensLeft = spare(budget);
  const reads = batches
    .map((batch) => ({ batch, prompt: readingPrompt(config, state, call, batch) }))
    .filter(({ prompt }) => {
      tokensLeft -= promptTokens(prompt) * density;
      return tokensLeft >= 0;
    });
  return { reads, budget };
}

/** Has the model read the next batches of a call's output, and keeps the notes of those that succeed. */
export function* read(tx: Transaction, call: CallIn<"reading">, budgets: readonly TokenBudget[]): Deciding {
  const choice = choose(tx.config, tx.state, "read");
  const { reads, budget } = yield* planRound(tx, call, budgets);
  if (reads.length === 0) return stopAtLimit(tx, call, budget);

  const failures: { prompt: Prompt; failure: ModelFailure }[] = [];
  for (const { batch, prompt, reply } of yield* request(tx, choice, reads)) {
    if (reply.kind === "failure") failures.push({ prompt, failure: reply });
    if (reply.kind !== "reply") continue;
    tx.add({
      kind: "noted",
      callId: call.id,
      note: noteOn(batch, reply.cut ? `${reply.text}\n${CUT_OFF}` : reply.text),
    });
  }
  const gravity = (failure: ModelFailure): number =>
    failure.class === "busy" ? (failure.retryAfterMs ?? 0) : Number.MAX_SAFE_INTEGER;
  const [gravest] = failures.sort((a, b) => gravity(b.failure) - gravity(a.failure));
  if (gravest !== undefined) return recover(tx, choice, gravest.prompt, gravest.failure);
  finishRound(tx, call.id);
}

/** What the person is told was left, as in "80 of 200 chunks from git_diff". */
export function unread(call: CallIn<"reading">): string {
  return `${leftUnread(call) ?? "Some notes"} from ${isLongMessage(call) ? "your message" : call.tool}`;
}

function* nextBatches(tx: Transaction, call: CallIn<"reading">, tokens: number, wanted: number): Deciding<Batch[]> {
  const batches: Batch[] = [];
  for (let { from, to } of unreadRanges(call)) {
    while (from < to && batches.length < wanted) {
      const end = Math.min(to, from + charsToLoad(tokens));
      const sections = yield* tx.perform({ kind: "loadOutput", output: call.reading.source, from, to: end });
      const batch = pack(sections, from, tokens);
      batches.push(batch);
      from = batch.to;
    }
  }
  return batches;
}

function finishRound(tx: Transaction, callId: string): void {
  const call = callsIn(tx.state, "reading").find(({ id }) => id === callId);
  if (call === undefined || unreadRanges(call).length > 0) return;
  const room = resultRoom(tx.config, tx.state);
  const reading = nextRound(call, room);
  tx.add(
    reading
      ? { kind: "reading-started", callId, reading }
      : { kind: "settled", callId, result: readResult(call, room) },
  );
}

function stopAtLimit(tx: Transaction, call: CallIn<"reading">, budget: TokenBudget): void {
  // The model has had its chance to answer from a part. Each further try would only repeat the notice.
  const wasCutBefore = tx.turn.entries
    .flatMap((entry) => (entry.role === "user" || entry.calls.includes(call) ? [] : entry.calls))
    .some((other) => other.state === "settled" && other.result.chunks?.read !== other.result.chunks?.total);
  if (wasCutBefore) {
    endTurn(tx, NOTICES.tokenLimit(budget, unread(call)), "a token limit was reached");
    return;
  }
  const result = readResult(call, resultRoom(tx.config, tx.state), "a token limit is near");
  tx.add({ kind: "settled", callId: call.id, result });
  say(tx, tx.turn.origin.replyTo, NOTICES.readingLimit(budget, unread(call)));
}
