import type { Report } from "../../base/ports.ts";
import { sum } from "../../base/text/tokens.ts";
import type { Event } from "../../engine/record.ts";
import type { InboxMessage } from "../../storage/queue/messages.ts";

/** The operator's line on a step. It has the kinds of what happened, and none of the words. */
export function reportOn(message: InboxMessage, events: readonly Event[], durationMs: number): Report {
  const requests = events.filter((event) => event.kind === "spent");
  const errors = events.flatMap((event) => (event.kind === "said" && event.reply.error) || []);
  const hasFailed = events.some(
    (event) =>
      (event.kind === "turn-ended" && event.remark !== undefined && errors.length > 0) ||
      (event.kind === "ran" && event.report.outcome === "failed"),
  );
  return {
    message: "step",
    durationMs,
    details: {
      input: message.kind === "input" ? message.input.kind : message.kind,
      events: [...new Set(events.map(({ kind }) => kind))].join(" "),
      errors: errors.join(" ") || undefined,
    },
    metrics: {
      Tokens: sum(requests, ({ usage }) => usage.inputTokens + usage.outputTokens),
      ModelTime: requests.length > 0 ? durationMs : 0,
      FailedTurns: Number(hasFailed),
    },
  };
}
