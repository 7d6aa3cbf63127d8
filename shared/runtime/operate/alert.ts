import * as z from "zod/mini";
import type { Agent } from "../../agent/define-agent.ts";
import { reachableId } from "../../agent/schedules/audience.ts";
import { messageOf } from "../../base/errors.ts";
import type { Ports } from "../../base/ports.ts";
import { type Alert, alertText } from "../../engine/alerts.ts";
import { getIfReadable, toItem } from "../../storage/items.ts";
import { alertKey } from "../../storage/keys.ts";
import { sendToInbox } from "../../storage/queue/send.ts";

/** SQS drops a repeat for longer, but counts it toward the 300 calls a second that the owner's group may have. */
const REPEAT_MS = 60_000;

const Sent = z.object({ atMs: z.number() });

/**
 * Tells each owner, but not one who `knows` already. Their own session drops an alert that they have had lately.
 * It does not throw: whatever failed will fail again, and ask again.
 */
export async function alertOwners({ name, people, channels }: Agent, ports: Ports, alert: Alert): Promise<void> {
  const [{ code, knows }, text] = [alert, alertText(alert)];
  for (const { owner, ids } of Object.values(people)) {
    const id = owner && !ids.includes(knows ?? "") ? reachableId(channels, ids) : undefined;
    if (id === undefined) continue;
    // In an outage every turn raises the same alert. A table that fails must not keep an owner from hearing of it.
    const [from, atMs] = [{ agent: name, session: alert.session ?? "" }, ports.clock.now()];
    const key = alertKey(from, code, id);
    const last = await getIfReadable(ports, key, Sent).catch(() => undefined);
    if (last !== undefined && Math.abs(atMs - last.atMs) < REPEAT_MS) continue;
    try {
      await sendToInbox(ports, name, { kind: "alert", session: id, id: code, text, reach: "person" });
      const item = await toItem(ports, "runs", from, key, { atMs });
      await ports.table
        .put({ ...item, expiresAtSeconds: Math.ceil((atMs + REPEAT_MS) / 1000) }, "always")
        .catch(() => {});
    } catch (error) {
      ports.warn(`An owner was not told of ${code}. ${messageOf(error)}`);
    }
  }
}
