import type { CourierContext, Destination } from "../../agent/courier.ts";
import { placeOf } from "./address.ts";
import { callSlack, resultOf } from "./api.ts";

/** What the older method shows for each status. */
const WORDS = { processing: "is working…", active: "" };
const NO_AGENT = /^(not_agent_app|not_authorized|missing_scope|feature_disabled|unknown_method)$/;

/** The tokens of apps that are not declared as agents. */
const plainApps = new Set<string | undefined>();

/** Only a thread has a status, and a reply does not clear `processing`. */
export async function setStatus(to: Destination, status: keyof typeof WORDS, ctx: CourierContext): Promise<void> {
  const { channel, thread_ts } = placeOf(to.target);
  if (thread_ts === undefined) return;
  const thread = { channel_id: channel, thread_ts };
  // The app may have become an agent since, and another process may know it. So `active` is always tried.
  if (status === "active" || !plainApps.has(ctx.secrets.token)) {
    const answer = await callSlack(ctx, "agents.sessions.setStatus", { ...thread, status });
    if (answer.body.ok) plainApps.delete(ctx.secrets.token);
    if (resultOf(answer).kind !== "refused") return;
    if (NO_AGENT.test(answer.body.error ?? "")) plainApps.add(ctx.secrets.token);
  }
  await callSlack(ctx, "assistant.threads.setStatus", { ...thread, status: WORDS[status] });
}
