import type { Blobs } from "../../base/ports.ts";
import { turnConfig } from "../../engine/config.ts";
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
import { readPaged } from "../../storage/paged-output.ts";
import type { StepDeps } from "./deps.ts";
import type { TokenBudget } from "./limits.ts";
import { NOTICES } from "./notices.ts";
import { recover } from "./recover.ts";
import { request } from "./request.ts";
import type { Transaction } from "./transaction.ts";
import { endTurn, say } from "./turn.ts";

const CUT_OFF = "[These notes were cut off, and may not cover their whole batch. Say so if it matters.]";

interface Round {
  reads: { batch: Batch; prompt: Prompt }[];
  /** The limit that leaves the least for reading. */
  budget: TokenBudget;
}

/** The next batches, as far as the limits allow. Reading leaves enough tokens for an answer from what was read. */
export async function planRound(
  { agent, ports }: StepDeps,
  { state }: Transaction,
  call: CallIn<"reading">,
  budgets: readonly TokenBudget[],
): Promise<Round> {
  const spare = ({ left, limit }: TokenBudget): number => left - Math.min(agent.model.contextTokens, limit / 4);
  const budget = budgets.reduce((tightest, other) => (spare(other) < spare(tightest) ? other : tightest));
  const { density } = choose(turnConfig(agent, state), state, "read").calibration;
  const batches = await nextBatches(
    ports.blobs,
    call,
    batchTokens(turnConfig(agent, state), state, call),
    agent.readParallel,
  );
  let tokensLeft = spare(budget);
  const reads = batches
    .map((batch) => ({ batch, prompt: readingPrompt(turnConfig(agent, state), state, call, batch) }))
    .filter(({ prompt }) => {
      tokensLeft -= promptTokens(prompt) * density;
      return tokensLeft >= 0;
    });
  return { reads, budget: budget };
}

/** Has the model read the next batches of a call's output, and keeps the notes of those that succeed. */
export async function read(
  deps: StepDeps,
  tx: Transaction,
  call: CallIn<"reading">,
  budgets: readonly TokenBudget[],
): Promise<void> {
  const choice = choose(turnConfig(deps.agent, tx.state), tx.state, "read");
  const { reads, budget } = await planRound(deps, tx, call, budgets);
  if (reads.length === 0) return stopAtLimit(deps, tx, call, budget);

  const failures: { prompt: Prompt; failure: ModelFailure }[] = [];
  await Promise.all(
    reads.map(async ({ batch, prompt }) => {
      const reply = await request(deps, tx, choice, prompt, batch);
      if (reply.kind === "failure") failures.push({ prompt, failure: reply });
      else if (reply.kind === "reply")
        tx.add({
          kind: "noted",
          callId: call.id,
          note: noteOn(batch, reply.cut ? `${reply.text}\n${CUT_OFF}` : reply.text),
        });
    }),
  );
  const gravity = (failure: ModelFailure): number =>
    failure.class === "busy" ? (failure.retryAfterMs ?? 0) : Number.MAX_SAFE_INTEGER;
  const [gravest] = failures.sort((a, b) => gravity(b.failure) - gravity(a.failure));
  if (gravest !== undefined) return recover(deps, tx, choice, gravest.prompt, gravest.failure);
  finishRound(deps, tx, call.id);
}

/** What the person is told was left, as in "80 of 200 chunks from git_diff". */
export function unread(call: CallIn<"reading">): string {
  return `${leftUnread(call) ?? "Some notes"} from ${isLongMessage(call) ? "your message" : call.tool}`;
}

async function nextBatches(blobs: Blobs, call: CallIn<"reading">, tokens: number, wanted: number): Promise<Batch[]> {
  const batches: Batch[] = [];
  for (let { from, to } of unreadRanges(call)) {
    while (from < to && batches.length < wanted) {
      const sections = await readPaged(blobs, call.reading.source, from, Math.min(to, from + charsToLoad(tokens)));
      const batch = pack(sections, from, tokens);
      batches.push(batch);
      from = batch.to;
    }
  }
  return batches;
}

function finishRound({ agent }: StepDeps, tx: Transaction, callId: string): void {
  const call = callsIn(tx.state, "reading").find(({ id }) => id === callId);
  if (call === undefined || unreadRanges(call).length > 0) return;
  const room = resultRoom(turnConfig(agent, tx.state), tx.state);
  const reading = nextRound(call, room);
  tx.add(
    reading
      ? { kind: "reading-started", callId, reading }
      : { kind: "settled", callId, result: readResult(call, room) },
  );
}

function stopAtLimit(deps: StepDeps, tx: Transaction, call: CallIn<"reading">, budget: TokenBudget): void {
  // The model has had its chance to answer from a part. Each further try would only repeat the notice.
  const wasCutBefore = tx.turn.entries
    .flatMap((entry) => (entry.role === "user" || entry.calls.includes(call) ? [] : entry.calls))
    .some((other) => other.state === "settled" && other.result.chunks?.read !== other.result.chunks?.total);
  if (wasCutBefore) {
    endTurn(deps, tx, NOTICES.tokenLimit(budget, unread(call)), "a token limit was reached");
    return;
  }
  const result = readResult(call, resultRoom(turnConfig(deps.agent, tx.state), tx.state), "a token limit is near");
  tx.add({ kind: "settled", callId: call.id, result });
  say(deps, tx, tx.turn.origin.replyTo, NOTICES.readingLimit(budget, unread(call)));
}
