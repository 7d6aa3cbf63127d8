import { createHash, timingSafeEqual } from "node:crypto";
import type { Courier, Receiver } from "wakeloop/channels";

const digest = (text = "") => createHash("sha256").update(text).digest();

/** Takes the form that a Mattermost outgoing webhook posts, with its token. */
export const receiver: Receiver = {
  receive({ body }, { secrets }) {
    const form = new URLSearchParams(new TextDecoder().decode(body));
    const field = (name: string) => form.get(name) ?? "";
    if (!timingSafeEqual(digest(field("token")), digest(secrets.token))) return "unauthorized";
    return {
      incoming: [
        {
          kind: "message",
          id: field("post_id"),
          conversation: field("channel_id"),
          target: field("channel_name"),
          sender: { id: field("user_id"), name: field("user_name"), workspace: field("team_id") },
          text: field("text").replace(field("trigger_word"), "").trim(),
          group: { addressed: true },
        },
      ],
    };
  },
};

/** Replies through an incoming webhook, which takes Markdown. */
export const courier: Courier = {
  async send({ to, text }, { secrets, signal }) {
    // A zero-width space keeps the model's text from pinging anyone.
    const body = JSON.stringify({ channel: to.target, text: text.replace(/\B@\b/g, "@\u200b") });
    const headers = { "content-type": "application/json" };
    const { ok, status } = await fetch(String(secrets.replyUrl), { method: "POST", headers, body, signal });
    if (ok) return { kind: "sent" };
    return { kind: status === 429 || status >= 500 ? "retry" : "refused", reason: `Mattermost answered ${status}` };
  },
};
