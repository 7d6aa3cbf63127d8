import { codeOf } from "../../base/errors.ts";
import { digestOf } from "../../engine/seen.ts";
import { DAY_MS } from "../../storage/activity.ts";
import type { InboxMessage } from "../../storage/queue/messages.ts";
import { sendToInbox } from "../../storage/queue/send.ts";
import { alertOwners, isAlertCode } from "../operate/alert.ts";
import { clientFor } from "./channel-client.ts";
import type { StepDeps } from "./deps.ts";
import { findChat } from "./reach.ts";
import type { Transaction } from "./transaction.ts";
import { say } from "./turn.ts";

/** Drafts an alert for the owner whose session this is, unless they have had it within a day. */
export async function admitAlert(
  deps: StepDeps,
  tx: Transaction,
  alert: Extract<InboxMessage, { kind: "alert" }>,
): Promise<boolean> {
  const { agent, ports } = deps;
  const { session, reach, text, to = null } = alert;
  const client = reach && clientFor(deps, session.slice(0, session.indexOf(":")));
  if (client) {
    const chat = await findChat(deps, client, "person", session, (quoted) =>
      ports.warn("An alert was lost.", { quoted }),
    );
    if (chat)
      await sendToInbox(ports, agent.name, { ...alert, session: chat.session, to: chat.replyTo, reach: undefined });
    return false;
  }
  const id = `alert/${alert.id}`;
  if ((tx.committed.seen.get(digestOf(id)) ?? 0) > ports.clock.now() - DAY_MS) return true;
  tx.add({ kind: "alerted", id });
  say(deps, tx, to, { text, error: alert.id });
  return true;
}

/** After a step's commits. */
export async function raiseAlerts({ agent, ports }: StepDeps, { alerts, written, ref }: Transaction): Promise<void> {
  if (written.some(({ kind }) => kind === "alerted")) return;
  for (const { code, context, index } of alerts)
    if (index < written.length) await alertOwners(agent, ports, code, { session: ref.session, ...context });
}

/** An alert that fails raises none, or one damaged session of an owner's would fill the queue. */
export async function alertAndThrow(
  { agent, ports }: StepDeps,
  { kind, session }: InboxMessage,
  error: unknown,
): Promise<never> {
  const code = codeOf(error);
  if (kind !== "alert" && isAlertCode(code)) await alertOwners(agent, ports, code, { session });
  throw error;
}
