import type { CourierContext, Earlier, Post } from "../../agent/courier.ts";
import type { IncomingMessage } from "../../agent/receiver.ts";
import { quotation, repliedTo, withFileNames } from "../quote.ts";
import { detailOf } from "./address.ts";
import { callApp, reasonOf } from "./api.ts";
import { contentOf } from "./content.ts";

interface Item {
  message_id: string;
  msg_type: string;
  deleted?: boolean;
  sender?: { id?: string };
  body?: { content?: string };
  mentions?: { key: string; name: string }[];
}

/** What a message answers or forwards, or else its thread. */
export async function lookBack(message: IncomingMessage, ctx: CourierContext): Promise<Earlier | undefined> {
  const [[, threadId], { quotedId }] = [message.target.split("/"), detailOf(message)];
  if (quotedId !== undefined) {
    const [post, ...forwarded] = await postsAt(`/${encodeURIComponent(quotedId)}`, ctx);
    if (post === undefined || (quotedId === message.id && forwarded.length === 0)) throw new Error("Feishu gave none");
    if (forwarded.length === 0) return repliedTo(post.author, post);
    // Feishu gives out no file of a merged forward.
    const lines = forwarded.map((each) => `${each.author}: ${withFileNames(each)}`);
    return { about: [quotation("Forwarded", undefined, lines.join("\n"))] };
  }
  if (threadId === undefined) return undefined;
  const query = { container_id_type: "thread", container_id: threadId, sort_type: "ByCreateTimeDesc", page_size: "50" };
  const latest = await postsAt(`?${new URLSearchParams(query)}`, ctx);
  return { posts: latest.slice(latest.findIndex(({ id }) => id === message.id) + 1).reverse() };
}

async function postsAt(path: string, ctx: CourierContext): Promise<Post[]> {
  const answer = await callApp<{ data: { items?: Item[] } }>(ctx, `im/v1/messages${path}`);
  if (answer.body.code !== 0) throw new Error(reasonOf(answer));
  return (answer.body.data?.items ?? []).flatMap(({ message_id: id, sender, body, mentions = [], ...item }) => {
    if (item.deleted || item.msg_type === "system") return [];
    const { text, attachments } = contentOf(id, item.msg_type, body?.content ?? "{}");
    const named = text.replace(
      /@_user_\d+/g,
      (key) => `@${mentions.find((each) => each.key === key)?.name ?? "someone"}`,
    );
    return { id, author: sender?.id ?? "", isOwn: sender?.id === ctx.options.appId, text: named, attachments };
  });
}
