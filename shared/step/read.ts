import type { ModelFailure } from "../model/model.ts";
import type { Blobs } from "../ports.ts";
import { resultRoom } from "../prompt/ask.ts";
import { promptTokens } from "../prompt/budget.ts";
import { leftUnread, nextRound, readResult } from "../prompt/notes.ts";
import { type Batch, batchTokens, charsToLoad, noteOn, pack, readingPrompt, unreadRanges } from "../prompt/reading.ts";
import { type CallIn, callsIn } from "../session/state.ts";
import { readSpool } from "../storage/spool.ts";
import type { StepContext } from "./context.ts";
import type { Draft } from "./draft.ts";
import { NOTICES } from "./notices.ts";
import { emptyReply, fail, request } from "./request.ts";
import { say } from "./turn.ts";

const CUT_OFF = "[These notes were cut off, and may not cover their whole batch. Say so if it matters.]";

/** Has the model read the next batches of a call's output, and keeps the notes of those that succeed. */
export async function read(ctx: StepContext, draft: Draft, call: CallIn<"reading">): Promise<void> {
  const { agent } = ctx;
  const batches = await nextBatches(ctx.ports.blobs, call, batchTokens(agent, draft.turn, call), agent.readParallel);
  // Reading leaves enough of the turn's tokens for an answer from what was read.
  const { tokensPerTurn } = agent.limits;
  let tokensLeft = tokensPerTurn - Math.min(agent.model.contextTokens, tokensPerTurn / 4) - draft.turn.tokens;
  const affordable = batches
    .map((batch) => ({ batch, prompt: readingPrompt(agent, draft.turn, call, batch) }))
    .filter(({ prompt }) => {
      tokensLeft -= promptTokens(prompt);
      return tokensLeft >= 0;
    });
  if (affordable.length === 0) return stopAtLimit(ctx, draft, call);

  const failures: ModelFailure[] = [];
  await Promise.all(
    affordable.map(async ({ batch, prompt }) => {
      const reply = await request(ctx, draft, prompt);
      if (reply.kind === "failure" || reply.text === "") failures.push(reply.kind === "failure" ? reply : emptyReply());
      else
        draft.add({
          kind: "noted",
          callId: call.id,
          note: noteOn(batch, reply.cut ? `${reply.text}\n${CUT_OFF}` : reply.text),
        });
    }),
  );
  const [gravest] = failures.sort(
    (a, b) => Number(a.temporary) - Number(b.temporary) || (b.retryAfterMs ?? 0) - (a.retryAfterMs ?? 0),
  );
  if (gravest !== undefined) return fail(ctx, draft, gravest);
  finishRound(ctx, draft, call.id);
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

function stopAtLimit(ctx: StepContext, draft: Draft, call: CallIn<"reading">): void {
  const result = readResult(call, resultRoom(ctx.agent, draft.state), "the turn is near its token limit");
  draft.add({ kind: "settled", callId: call.id, result });
  const notice = NOTICES.readingLimit(ctx.agent.limits.tokensPerTurn, call.tool, leftUnread(call) ?? "Some chunks");
  say(ctx, draft, draft.turn.origin.replyTo, notice);
}
