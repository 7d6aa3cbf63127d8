import { codeOf } from "../../base/errors.ts";
import { warnOf } from "../../base/logger.ts";
import type { Report, Where } from "../../base/ports.ts";
import { sum } from "../../base/text/tokens.ts";
import { type Alert, isAlertCode } from "../../engine/alerts.ts";
import type { Event } from "../../engine/record.ts";
import type { Session } from "../../engine/state.ts";
import type { InboxMessage } from "../../storage/queue/messages.ts";
import { alertOwners } from "../operate/alert.ts";
import type { Scene } from "../telemetry/spans.ts";
import type { StepDeps } from "./deps.ts";

/** Watches one step. It cannot fail that step, and a crash may skip it, so whatever must happen is a wait instead. */
export interface Observer {
  onCommit(before: Session, after: Session, events: readonly Event[], alerts: readonly Alert[]): Promise<void>;
  onEnd(durationMs: number): Promise<void>;
}

/** It tells owners what they must know, writes the step's line for the operator, exports its spans, and keeps `where` up to date for all lines. */
export function observe(deps: StepDeps, message: InboxMessage, loaded: Session, where: Where): Observer {
  const { agent, ports, telemetry } = deps;
  const [written, exports]: [Event[], Promise<void>[]] = [[], []];
  Object.assign(where, { turn: loaded.turn?.id, step: loaded.seq });
  return {
    async onCommit(before, after, events, alerts) {
      const turn = events.findLast((event) => event.kind === "turn-started") ?? before.turn;
      Object.assign(where, { turn: turn?.id ?? where.turn, step: after.seq });
      written.push(...events);
      // The step goes on meanwhile, so no reply waits for a collector.
      if (telemetry)
        exports.push(exportSpans({ agent, ports, telemetry, session: message.session }, before, events, after.atMs));
      // An alert that fails raises none, or one broken chat of an owner's would fill the queue.
      if (written.some(({ kind }) => kind === "alerted")) return;
      for (const alert of alerts) await alertOwners(agent, ports, { session: message.session, ...alert });
    },
    async onEnd(durationMs) {
      ports.report(reportOn(message, written, durationMs));
      await Promise.all(exports);
    },
  };
}

async function exportSpans(scene: Scene, before: Session, events: readonly Event[], atMs: number): Promise<void> {
  try {
    await scene.telemetry.send((await import("../telemetry/spans.ts")).spansOf(scene, before, events, atMs));
  } catch (error) {
    warnOf(scene.ports, "A step's spans could not be made.", error);
  }
}

/** For a step that has failed as a whole. Here too, an alert that fails raises none. */
export async function alertAndThrow(
  { agent, ports }: StepDeps,
  { kind, session }: InboxMessage,
  error: unknown,
): Promise<never> {
  const code = codeOf(error);
  if (kind !== "alert" && isAlertCode(code)) await alertOwners(agent, ports, { code, session });
  throw error;
}

/** The operator's line on a step. It has the kinds of what happened, and none of the words. */
function reportOn(message: InboxMessage, events: readonly Event[], durationMs: number): Report {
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
