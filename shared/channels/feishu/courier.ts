import type { Courier, CourierContext, OutgoingFile, OutgoingPart, SendResult } from "../../agent/courier.ts";
import type { IncomingMessage } from "../../agent/receiver.ts";
import { failureByStatus, ifAvailable, secondsAsMs } from "../api.ts";
import { defuseLinks } from "../markdown/links.ts";
import { EMPTY, forFile, formWith, MB } from "../upload.ts";
import { type ButtonValue, detailOf, placeOf } from "./address.ts";
import { type AppAnswer, appOf, botOf, callApp, reasonOf, urlOf, withToken } from "./api.ts";
import { split } from "./render.ts";
import { lookBack } from "./thread.ts";

interface User {
  open_id?: string;
  union_id?: string;
  status?: { is_resigned?: boolean; is_exited?: boolean };
}

const RATE_LIMITED = [99991400, 230020];
/** The message to answer was recalled or deleted. */
const GONE = [230011, 231003];
/** A card was rejected, the content is invalid, or it is too long. */
const BAD_CONTENT = [230099, 230001, 230025];
const IMAGE_BYTES_MAX = 10 * MB;

/** The bot's own `open_id`, by `appOf`. */
const selves = new Map<string, string>();

/** There is no typing to show, and no preview: a message that is taken away leaves a notice of its recall. */
export const courier: Courier = {
  split,
  defuseLinks,
  lookBack,

  send: (part, ctx) => post(ctx, part, ...contentOf(part)),

  async sendFile(file, ctx) {
    if (file.bytes.length === 0) return EMPTY;
    if (file.isPicture && file.bytes.length <= IMAGE_BYTES_MAX) {
      const result = await upload(ctx, file, "image", { image_type: "message" });
      // A picture with too many pixels can still be a file.
      if (result.kind !== "refused") return result;
    }
    return upload(ctx, file, "file", { file_type: "stream", file_name: file.name });
  },

  async resolve(message, ctx) {
    const { mentions = [], ...detail } = detailOf(message);
    const known = mentions.length > 0 ? await ifAvailable(ctx, selfOf) : undefined;
    // With the usual scopes, a group sends only what mentions the bot.
    const self = known ?? (message.group && mentions[0]?.openId) ?? false;
    const text = message.text.replace(/(@_user_\d+|@_all\b)( ?)/g, (whole, key: string, space: string, at: number) => {
      const mention = key === "@_all" ? { name: "all", openId: "" } : mentions.find((each) => each.key === key);
      if (mention === undefined) return whole;
      const isAtAnEnd = at === 0 || at + whole.length === message.text.length;
      return mention.openId === self && isAtAnEnd ? "" : `@${mention.name}${space}`;
    });
    const isNamed = mentions.some(({ openId }) => openId === self);
    const group: IncomingMessage["group"] = message.group && {
      addressed: isNamed ? known !== undefined || "probably" : message.group.addressed,
    };
    return { ...message, text, group, detail: JSON.stringify(detail) };
  },

  /** An `open_id` and a `union_id` differ in their first letters, and each person has one of each. */
  async hasAliasIn({ ids: [id = ""] }, listed, ctx) {
    if (!listed.some((other) => /^o[un]_/.test(other) && other.slice(0, 3) !== id.slice(0, 3))) return false;
    const { open_id: openId, union_id: unionId } = (await userOf(id, ctx)) ?? {};
    return openId && unionId ? listed.includes(openId) || listed.includes(unionId) : undefined;
  },

  /** The directory does not name a tenant, so it can tell only that someone has left. */
  async isMember({ ids: [id = ""] }, _workspace, ctx) {
    const { status } = (await userOf(id, ctx)) ?? {};
    return status?.is_resigned || status?.is_exited ? false : undefined;
  },

  async reach({ kind, id }, ctx) {
    if (kind === "person") throw new Error("Feishu does not tell a person's chat. Have them write to the agent once");
    if (!/^oc_\w+(\/\w+)?$/.test(id))
      throw new Error("A Feishu conversation is CHAT_ID or CHAT_ID/THREAD_ID, as in oc_12");
    const messageId = await ifAvailable(ctx, (brief) => messageIn(id, brief));
    return { conversation: id, target: id, detail: messageId && JSON.stringify({ messageId }), isGroup: true };
  },

  async download(ref, ctx) {
    const answer = await withToken(ctx, async (headers) => {
      const response = await fetch(urlOf(ctx, `im/v1/messages/${ref}`), { headers, signal: ctx.signal });
      const body = response.ok ? {} : ((await response.json().catch(() => ({}))) as AppAnswer["body"]);
      return { status: response.status, headers: response.headers, body, response };
    });
    if ("response" in answer && answer.response.ok) return answer.response;
    throw new Error(reasonOf(answer));
  },
};

async function post(
  ctx: CourierContext,
  { to, idempotencyKey }: OutgoingPart | OutgoingFile,
  type: string,
  content: object,
): Promise<SendResult> {
  const [{ chatId, isThread }, { messageId }] = [placeOf(to.target), detailOf(to)];
  const message = { msg_type: type, content: JSON.stringify(content), uuid: idempotencyKey };
  if (messageId !== undefined) {
    const path = `im/v1/messages/${encodeURIComponent(messageId)}/reply`;
    const answer = await callApp(ctx, path, { ...message, reply_in_thread: isThread });
    if (answer.status !== 404 && !GONE.includes(answer.body.code ?? 0)) return resultOf(answer);
  }
  return resultOf(await callApp(ctx, "im/v1/messages?receive_id_type=chat_id", { ...message, receive_id: chatId }));
}

/** An upload shows nowhere until a message names its key. */
async function upload(
  ctx: CourierContext,
  file: OutgoingFile,
  type: "image" | "file",
  fields: object,
): Promise<SendResult> {
  const answer = await callApp<{ data: Record<string, string> }>(ctx, `im/v1/${type}s`, formWith(type, file, fields));
  if (answer.body.code !== 0) return forFile(resultOf(answer));
  const key = `${type}_key`;
  return forFile(await post(ctx, file, type, { [key]: answer.body.data?.[key] }));
}

/** Only a card can have buttons. In plain text they are left out, and the request itself names the commands. */
function contentOf({ to, text, isPlain, buttons }: OutgoingPart): [type: string, content: object] {
  if (isPlain) return ["text", { text }];
  if (buttons.length === 0) return ["post", { zh_cn: { content: [[{ tag: "md", text }]] } }];
  const place = { conversation: to.target, isReply: detailOf(to).messageId !== undefined };
  const keys = buttons.map(({ label, value: command }) => ({
    tag: "button",
    text: { tag: "plain_text", content: label },
    behaviors: [{ type: "callback", value: { command, ...place } satisfies ButtonValue }],
  }));
  return ["interactive", { schema: "2.0", body: { elements: [{ tag: "markdown", content: text }, ...keys] } }];
}

function resultOf(answer: AppAnswer): SendResult {
  const [{ code = -1 }, reason] = [answer.body, reasonOf(answer)];
  if (code === 0) return { kind: "sent" };
  if (RATE_LIMITED.includes(code))
    return { kind: "retry", reason, afterMs: secondsAsMs(answer.headers.get("x-ogw-ratelimit-reset")) };
  return BAD_CONTENT.includes(code) ? { kind: "bad-markup", reason } : failureByStatus(answer, reason);
}

/** A thread is written in by answering one of its messages. Without one, `send` writes in its chat. */
async function messageIn(conversation: string, ctx: CourierContext): Promise<string | undefined> {
  const [chatId, threadId] = conversation.split("/");
  if (threadId === undefined) return undefined;
  const path = `im/v1/messages?container_id_type=thread&container_id=${threadId}&page_size=20`;
  const answer = await callApp<{ data: { items?: { message_id: string; chat_id: string; deleted?: boolean }[] } }>(
    ctx,
    path,
  );
  return answer.body.data?.items?.find((item) => item.chat_id === chatId && !item.deleted)?.message_id;
}

/** Undefined unless the app may read the directory. */
async function userOf(id: string, ctx: CourierContext): Promise<User | undefined> {
  const path = `contact/v3/users/${encodeURIComponent(id)}?user_id_type=${id.startsWith("on_") ? "union_id" : "open_id"}`;
  return (await callApp<{ data: { user?: User } }>(ctx, path)).body.data?.user;
}

async function selfOf(ctx: CourierContext): Promise<string> {
  const self = selves.get(appOf(ctx)) ?? (await botOf(ctx)).open_id;
  selves.set(appOf(ctx), self);
  return self;
}
