import { failureByStatus, ifAvailable, secondsAsMs } from "../api.ts";
import type { Courier, CourierContext, OutgoingPart, SendResult } from "../courier.ts";
import type { IncomingMessage } from "../receiver.ts";
import { type ButtonValue, detailOf, placeOf } from "./address.ts";
import { type AppAnswer, appOf, botOf, callApp, reasonOf, urlOf, withToken } from "./api.ts";
import { split } from "./render.ts";

const RATE_LIMITED = [99991400, 230020];
/** The message to answer was recalled or deleted. */
const GONE = [230011, 231003];
/** A card was rejected, the content is invalid, or it is too long. */
const BAD_CONTENT = [230099, 230001, 230025];

/** The bot's own `open_id`, by `appOf`. */
const selves = new Map<string, string>();

/** There is no typing to show, and no preview: a message that is taken away leaves a notice of its recall. */
export const courier: Courier = {
  split,

  async send(part, ctx) {
    const [{ chatId, isThread }, { messageId }] = [placeOf(part.to.target), detailOf(part.to)];
    const [type, content] = contentOf(part);
    const message = { msg_type: type, content: JSON.stringify(content), uuid: part.idempotencyKey };
    if (messageId !== undefined) {
      const path = `im/v1/messages/${encodeURIComponent(messageId)}/reply`;
      const answer = await callApp(ctx, path, { ...message, reply_in_thread: isThread });
      if (answer.status !== 404 && !GONE.includes(answer.body.code ?? 0)) return resultOf(answer);
    }
    return resultOf(await callApp(ctx, "im/v1/messages?receive_id_type=chat_id", { ...message, receive_id: chatId }));
  },

  async resolve(message, ctx) {
    const { mentions = [], messageId } = detailOf(message);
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
    return { ...message, text, group, detail: JSON.stringify({ messageId }) };
  },

  async reach({ kind, id }) {
    if (kind === "person") throw new Error("Feishu does not tell a person's chat. Have them write to the agent once");
    return { conversation: id, target: id, isGroup: true };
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

async function selfOf(ctx: CourierContext): Promise<string> {
  const self = selves.get(appOf(ctx)) ?? (await botOf(ctx)).open_id;
  selves.set(appOf(ctx), self);
  return self;
}
