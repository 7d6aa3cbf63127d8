import { codeOf } from "../../base/errors.ts";
import { digestOf } from "../../engine/seen.ts";
import { DAY_MS } from "../../storage/activity.ts";
import type { InboxMessage } from "../../storage/queue/messages.ts";
import { sendToInbox } from "../../storage/queue/send.ts";
import { alertOwners, isAlertCode } from "../operate/alert.ts";
import type { StepContext } from "./context.ts";
import type { Draft } from "./draft.ts";
import { lineTo } from "./line.ts";
import { findChat } from "./reach.ts";
import { say } from "./turn.ts";

/** Drafts an alert for the owner whose session this is, unless they have had it within a day. */
export async function admitAlert(
  ctx: StepContext,
  draft: Draft,
  alert: Extract<InboxMessage, { kind: "alert" }>,
): Promise<boolean> {
  const { agent, ports } = ctx;
  const { session, reach, text, to = null } = alert;
  const line = reach && lineTo(ctx, session.slice(0, session.indexOf(":")));
  if (line) {
    const chat = await findChat(ctx, line, "person", session, (quoted) => ports.warn("An alert was lost.", { quoted }));
    if (chat)
      await sendToInbox(ports, agent.name, { ...alert, session: chat.session, to: chat.replyTo, reach: undefined });
    return false;
  }
  const id = `alert/${alert.id}`;
  if ((draft.committed.seen.get(digestOf(id)) ?? 0) > ports.clock.now() - DAY_MS) return true;
  draft.add({ kind: "alerted", id });
  say(ctx, draft, to, { text, error: alert.id });
  return true;
}

/** After a step's commits. */
export async function raiseAlerts({ agent, ports }: StepContext, { alerts, written, ref }: Draft): Promise<void> {
  if (written.some(({ kind }) => kind === "alerted")) return;
  for (const { code, context, index } of alerts)
    if (index < written.length) await alertOwners(agent, ports, code, { session: ref.session, ...context });
}

/** An alert that fails raises none, or one damaged session of an owner's would fill the queue. */
export async function alertAndThrow(
  { agent, ports }: StepContext,
  { kind, session }: InboxMessage,
  error: unknown,
): Promise<never> {
  const code = codeOf(error);
  if (kind !== "alert" && isAlertCode(code)) await alertOwners(agent, ports, code, { session });
  throw error;
}
