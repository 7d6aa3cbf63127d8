import type { Compaction } from "../prompt/compaction.ts";
import { choose } from "../prompt/models.ts";
import { abridge } from "../text/cut.ts";
import type { StepContext } from "./context.ts";
import type { Draft } from "./draft.ts";
import { adapt } from "./recover.ts";
import { request } from "./request.ts";

/**
 * Replaces the oldest part of the conversation by a summary. A failure changes nothing and delays nothing:
 * this turn goes on with its oldest turns left out of the prompt, and the next one tries again.
 */
export async function compact(
  ctx: StepContext,
  draft: Draft,
  { prompt, turns, rounds, isEnough, summaryTokens }: Compaction,
): Promise<void> {
  const choice = choose(ctx.agent, draft.state, "compact");
  const reply = await request(ctx, draft, choice, prompt);
  if (reply.kind === "reply" && !reply.cut) {
    draft.add({ kind: "compacted", summary: abridge(reply.text, summaryTokens), turns, rounds, isEnough });
    return;
  }
  const canAdapt = reply.kind === "failure" && (reply.class === "overflow" || choice.role === "readingModel");
  if (canAdapt && adapt(ctx, draft, choice, prompt, reply, true)) return;
  ctx.ports.warn(
    `A compaction failed, and changed nothing: ${reply.kind === "failure" ? reply.reason : "its summary was cut off"}`,
  );
  draft.add({ kind: "compaction-failed" });
}
