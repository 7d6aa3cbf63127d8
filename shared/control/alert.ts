import type { Agent } from "../agent/define-agent.ts";
import { messageOf } from "../errors.ts";
import type { Ports } from "../ports.ts";
import { sendToInbox } from "../queue/send.ts";
import { reachableId } from "../schedules/audience.ts";
import { abridge } from "../text/cut.ts";

/** What an owner is told of each failure that no retry mends. None quotes a message, or a provider. */
const ALERTS = {
  E_MODEL_KEY: "The model's key is missing or refused, so I cannot answer. Set a valid one.",
  E_MODEL_CREDIT: "The model's account has no credit, so I cannot answer. Top it up.",
  E_MODEL_UNKNOWN: "The model was not found, so I cannot answer. Check its id and baseUrl.",
  E_STEP_CRASHED: "A turn was given up, because the same step was cut off three times. Read the step function's log.",
  E_DAILY_LIMIT:
    "I have used up `limits.tokensPerDay`, and answer nobody until midnight UTC. `wakeloop cost` says on what.",
  E_UNDELIVERED: "A platform refused one of my replies, and it was given up.",
  E_DAMAGED: "Something that is stored cannot be read, so a session is stuck. `wakeloop sessions` shows which.",
  E_FORMAT_NEWER: "Something was stored by a newer release, so a session is stuck. Deploy that release again.",
  E_DEAD_LETTERS:
    "Some messages cannot be read, or have kept failing for a day. Read the logs, then run `wakeloop redrive`.",
} as const;
export type AlertCode = keyof typeof ALERTS;

export function isAlertCode(code: unknown): code is AlertCode {
  return typeof code === "string" && Object.hasOwn(ALERTS, code);
}

/**
 * Tells each owner, but not one who `knows` already. Their own session drops an alert that they have had lately.
 * It does not throw: whatever failed will fail again, and ask again.
 */
export async function alertOwners(
  { name, people, channels }: Agent,
  ports: Ports,
  code: AlertCode,
  { session, knows }: { session?: string; knows?: string } = {},
): Promise<void> {
  // Anyone may choose a session's name.
  const where = session && ` It showed in \`${abridge(session, 40).replace(/[`\p{Cc}]/gu, "?")}\`.`;
  const text = `${code}: ${ALERTS[code]}${where ?? ""}`;
  for (const { owner, ids } of Object.values(people)) {
    const id = owner && !ids.includes(knows ?? "") ? reachableId(channels, ids) : undefined;
    if (id === undefined) continue;
    await sendToInbox(ports, name, { kind: "alert", session: id, id: code, text, reach: "person" }).catch(
      (error: unknown) => ports.warn(`An owner was not told of ${code}. ${messageOf(error)}`),
    );
  }
}
