import { abridge } from "../../base/text/cut.ts";
import { turnConfig } from "../../engine/config.ts";
import type { Compaction } from "../../engine/prompt/compaction.ts";
import { toPrompt } from "../../engine/prompt/layout.ts";
import { choose } from "../../engine/prompt/models.ts";
import { failure } from "../../models/failure.ts";
import type { StepDeps } from "./deps.ts";
import { adapt, recover } from "./recover.ts";
import { request } from "./request.ts";
import type { Transaction } from "./transaction.ts";

/**
 * Replaces the oldest part of the conversation by a summary. A failure changes nothing and is not tried again:
 * this turn goes on with its oldest turns left out of the prompt, and the next one tries again.
 */
export async function compact(
  deps: StepDeps,
  tx: Transaction,
  { layout, turns, rounds, isEnough, summaryTokens }: Compaction,
): Promise<void> {
  const [choice, prompt] = [choose(turnConfig(deps.agent, tx.state), tx.state, "compact"), toPrompt(layout)];
  const reply = await request(deps, tx, choice, prompt);
  if (reply.kind === "stopped") return;
  if (reply.kind === "reply" && !reply.cut) {
    tx.add({ kind: "compacted", summary: abridge(reply.text, summaryTokens), turns, rounds, isEnough });
    return;
  }
  const failed = reply.kind === "failure" ? reply : failure("garbled", "its summary was cut off");
  const canAdapt = failed.class === "overflow" || choice.role === "readingModel";
  if (canAdapt && adapt(deps, tx, choice, prompt, failed, true)) return;
  deps.ports.warn("A compaction failed, and changed nothing:", { quoted: failed.reason });
  tx.add({ kind: "compaction-failed" });
  // The turn's next request goes to the provider that has just asked us to wait.
  if (failed.class === "busy" && failed.retryAfterMs !== undefined) recover(deps, tx, choice, prompt, failed);
}
