import type { CourierContext, Earlier } from "../../agent/courier.ts";
import type { IncomingMessage } from "../../agent/receiver.ts";
import { detailOf, placeOf } from "./address.ts";
import { callSlack, reasonOf } from "./api.ts";
import { type Body, shownIn } from "./content.ts";
import { nameOf, usersOf, withNames } from "./users.ts";

interface Reply extends Body {
  ts: string;
  subtype?: string;
  edited?: object;
  username?: string;
  bot_id?: string;
  bot_profile?: { name?: string };
}

interface Page {
  messages: Reply[];
  response_metadata: { next_cursor?: string };
}

const PAGES_MAX = 10;
/** A deleted post, and the heading of a chat in the assistant's pane. */
const UNSAID = ["tombstone", "assistant_app_thread"];

export async function lookBack(message: IncomingMessage, ctx: CourierContext): Promise<Earlier | undefined> {
  const [{ channel, thread_ts: root }, { self }] = [placeOf(message.target), detailOf(message)];
  const latest = message.id.slice(message.id.lastIndexOf(":") + 1);
  if (root === undefined || root === latest) return undefined;
  const all = await repliesTo({ channel, ts: root, latest, limit: "200" }, ctx);
  // Times of equal length compare as text, and would lose digits as numbers.
  const replies = all.filter(
    ({ ts, subtype }) => ts.padStart(20) < latest.padStart(20) && !UNSAID.includes(subtype ?? ""),
  );
  const people = replies.flatMap(({ user, bot_id: bot }) => (user && !bot ? user : []));
  const found = await usersOf([...people.slice(0, 1), ...people.reverse()], ctx);
  return {
    posts: replies.map((reply) => {
      const [{ ts, user, username, bot_profile: bot }, { text, attachments }] = [reply, shownIn(reply)];
      const author = nameOf(found.get(user ?? "")) ?? username ?? bot?.name ?? user ?? "an app";
      const isOwn = self !== undefined && user === self;
      return {
        id: `${channel}:${ts}`,
        author,
        isOwn,
        isEdited: "edited" in reply,
        text: withNames(text, found),
        attachments,
      };
    }),
  };
}

export async function repliesTo(query: Record<string, string>, ctx: CourierContext): Promise<Reply[]> {
  // Every page begins with the thread's first post.
  const replies = new Map<string, Reply>();
  let cursor: string | undefined;
  for (let page = 0; page < PAGES_MAX; page++) {
    const search = new URLSearchParams({ ...query, ...(cursor && { cursor }) });
    const answer = await callSlack<Page>(ctx, `conversations.replies?${search}`);
    if (answer.body.messages === undefined) throw new Error(reasonOf(answer));
    for (const reply of answer.body.messages) replies.set(reply.ts, reply);
    cursor = answer.body.response_metadata?.next_cursor;
    if (!cursor) return [...replies.values()];
  }
  throw new Error(`the thread has over ${PAGES_MAX} pages`);
}
