import type { Agent } from "../../agent/define-agent.ts";
import { reachableId } from "../../agent/schedules/audience.ts";
import { messageOf } from "../../base/errors.ts";
import type { Ports } from "../../base/ports.ts";
import { type Alert, alertText } from "../../engine/alerts.ts";
import { sendToInbox } from "../../storage/queue/send.ts";

/**
 * Tells each owner, but not one who `knows` already. Their own session drops an alert that they have had lately.
 * It does not throw: whatever failed will fail again, and ask again.
 */
export async function alertOwners({ name, people, channels }: Agent, ports: Ports, alert: Alert): Promise<void> {
  const [{ code, knows }, text] = [alert, alertText(alert)];
  for (const { owner, ids } of Object.values(people)) {
    const id = owner && !ids.includes(knows ?? "") ? reachableId(channels, ids) : undefined;
    if (id === undefined) continue;
    await sendToInbox(ports, name, { kind: "alert", session: id, id: code, text, reach: "person" }).catch(
      (error: unknown) => ports.warn(`An owner was not told of ${code}. ${messageOf(error)}`),
    );
  }
}
