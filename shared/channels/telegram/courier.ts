import type { ChatMember, File, Message, UserFromGetMe } from "@grammyjs/types";
import type { Courier, CourierContext, Destination, OutgoingFile, Preview, SendResult } from "../../agent/courier.ts";
import type { IncomingMessage } from "../../agent/receiver.ts";
import { withoutLinks } from "../addresses.ts";
import { failureByStatus, ifAvailable, secondsAsMs } from "../api.ts";
import { EMPTY, formWith, MB } from "../upload.ts";
import { chatOf, detailOf } from "./address.ts";
import { type BotAnswer, callBot, reasonOf, resultOf } from "./api.ts";
import { CHARS_MAX, split } from "./render.ts";

const NO_UNFURL = { link_preview_options: { is_disabled: true } };
/** A group takes 20 messages a minute, edits included, and the reply needs some of them. */
const GROUP_PREVIEW_MS = 5000;
const PHOTO_BYTES_MAX = 10 * MB;

/** By token. */
const selves = new Map<string | undefined, UserFromGetMe>();

export const courier: Courier = {
  split,

  async send({ to, text, isPlain, buttons }, ctx) {
    const keys = buttons.map(({ label, value }) => ({ text: label, callback_data: value }));
    const answer = await sendMessage(ctx, {
      ...placeOf(to),
      text,
      parse_mode: isPlain ? undefined : "HTML",
      reply_markup: keys.length === 0 ? undefined : { inline_keyboard: [keys] },
    });
    const { description = "" } = answer.body;
    const isMarkup = answer.status === 400 && /entit|too long|is empty|non-empty|url/i.test(description);
    return isMarkup ? { kind: "bad-markup", reason: reasonOf(answer) } : outcomeOf(answer);
  },

  async sendFile(file, ctx) {
    if (file.bytes.length === 0) return EMPTY;
    if (file.isPicture && file.bytes.length <= PHOTO_BYTES_MAX) {
      const answer = await upload(ctx, "sendPhoto", "photo", file);
      // A picture that is too long or too narrow for a photo can still be a document.
      if (answer.status !== 400) return outcomeOf(answer);
    }
    // Telegram would otherwise make a video of a GIF, and a sticker of a WebP.
    return outcomeOf(await upload(ctx, "sendDocument", "document", file, { disable_content_type_detection: true }));
  },

  async resolve(message, ctx) {
    const { names = [], commandFor, messageId } = detailOf(message);
    const own = names.length > 0 || commandFor ? await ifAvailable(ctx, selfOf) : undefined;
    // Without `getMe`, this much is known: a bot's username ends in "bot", and its token begins with its id.
    const username = own?.username?.toLowerCase() ?? commandFor ?? names.find((name) => name.endsWith("bot"));
    const id = String(own?.id ?? ctx.secrets.token?.split(":")[0]);
    if (commandFor !== undefined && commandFor !== username) return { ...message, group: { addressed: false } };

    const text = message.text
      .replace(/^(\/\w+)@\w+/, "$1")
      .replace(/^@(\w+)[\s,:]*/, (mention, name: string) => (name.toLowerCase() === username ? "" : mention))
      .replace(/^\/start$/, "/help");
    const isNamed = commandFor !== undefined || names.some((name) => name === username);
    const isReply = commandFor === undefined && names.includes(id);
    const group: IncomingMessage["group"] = message.group && {
      addressed: message.group.addressed || isReply || (isNamed && (own?.username ? true : "probably")),
    };
    return {
      ...message,
      text,
      group,
      detail: message.kind === "press" ? message.detail : JSON.stringify({ messageId }),
    };
  },

  hasAliasIn: async () => false,

  async isMember({ ids: [id] }, workspace, ctx) {
    const answer = await callBot<ChatMember>(ctx, "getChatMember", { chat_id: Number(workspace), user_id: Number(id) });
    const { result: member, error_code: code, description = "", parameters } = answer.body;
    // The bot is in no group of that id, so nobody can talk to it there.
    if (code === 403 || parameters?.migrate_to_chat_id || /chat not found/i.test(description)) return false;
    if (member === undefined) throw new Error(reasonOf(answer));
    return member.status === "restricted" ? member.is_member : !["left", "kicked"].includes(member.status);
  },

  async reach({ kind, id }, ctx) {
    if (!/^-?\d+(\/\d+)?$/.test(id))
      throw new Error("A Telegram conversation is CHAT_ID or CHAT_ID/TOPIC_ID, in digits");
    const { chat_id } = chatOf(id);
    const answer =
      kind === "person" ? undefined : await ifAvailable(ctx, (brief) => callBot(brief, "getChat", { chat_id }));
    const { error_code: code = 0, parameters } = answer?.body ?? {};
    if (answer && [400, 403].includes(code) && !parameters?.migrate_to_chat_id) throw new Error(reasonOf(answer));
    return { conversation: id, target: id, isGroup: id.startsWith("-") };
  },

  async download(ref, ctx) {
    const { file_path: path } = await resultOf<File>(ctx, "getFile", { file_id: ref });
    return fetch(`${ctx.options.apiUrl}/file/bot${ctx.secrets.token}/${path}`, { signal: ctx.signal });
  },

  /** The button spins until its press is answered. */
  async acknowledge(message, _isIgnored, ctx) {
    const { callbackId } = detailOf(message);
    if (callbackId !== undefined) await callBot(ctx, "answerCallbackQuery", { callback_query_id: callbackId });
  },

  async typing(to, ctx) {
    await callBot(ctx, "sendChatAction", { ...chatOf(to.target), action: "typing" });
  },

  preview,

  async clearPreview(to, handle, ctx) {
    const answer = await callBot(ctx, "deleteMessage", {
      chat_id: chatOf(to.target).chat_id,
      message_id: Number(handle),
    });
    if (failureByStatus(answer, "").kind === "retry") throw new Error(reasonOf(answer));
  },
};

/** A private chat has drafts, which go by themselves. A group gets a silent message that is edited. */
async function preview(
  { to, text: whole, handle }: Preview,
  ctx: CourierContext,
): Promise<{ handle?: string; waitMs?: number }> {
  const [chat, text] = [chatOf(to.target), split(whole).at(-1)?.plain];
  const isPrivate = chat.chat_id > 0;
  const { body } = isPrivate
    ? await callBot<Message>(ctx, "sendMessageDraft", { ...chat, draft_id: 1, text: draftOf(text), can_stop: true })
    : handle === undefined
      ? await sendMessage(ctx, { ...chat, text, disable_notification: true })
      : await callBot<Message>(ctx, "editMessageText", {
          chat_id: chat.chat_id,
          message_id: Number(handle),
          text,
          ...NO_UNFURL,
        });
  const waitMs = secondsAsMs(body.parameters?.retry_after) ?? (isPrivate ? undefined : GROUP_PREVIEW_MS);
  return { handle: handle ?? body.result?.message_id?.toString(), waitMs };
}

/** A draft cannot be told not to preview its links. */
function draftOf(text = ""): string {
  return withoutLinks(text).slice(-CHARS_MAX).toWellFormed();
}

function placeOf(to: Destination): object {
  const { messageId } = detailOf(to);
  const replied = messageId && { message_id: messageId, allow_sending_without_reply: true };
  return { ...chatOf(to.target), reply_parameters: replied };
}

function sendMessage(ctx: CourierContext, message: object): Promise<BotAnswer<Message>> {
  return followingChat((moved) => callBot(ctx, "sendMessage", { ...message, ...NO_UNFURL, ...moved }));
}

function upload(
  ctx: CourierContext,
  method: string,
  field: string,
  file: OutgoingFile,
  more?: object,
): Promise<BotAnswer<Message>> {
  return followingChat((moved) =>
    callBot(ctx, method, formWith(field, file, { ...placeOf(file.to), ...more, ...moved })),
  );
}

/** A group that has become a supergroup has a new id, which the error names. */
async function followingChat(send: (moved?: object) => Promise<BotAnswer<Message>>): Promise<BotAnswer<Message>> {
  const answer = await send();
  const newId = answer.body.parameters?.migrate_to_chat_id;
  return newId === undefined ? answer : send({ chat_id: newId, reply_parameters: undefined });
}

function outcomeOf(answer: BotAnswer<Message>): SendResult {
  const [{ ok, parameters }, reason] = [answer.body, reasonOf(answer)];
  if (ok) return { kind: "sent" };
  if (parameters?.retry_after) return { kind: "retry", reason, afterMs: secondsAsMs(parameters.retry_after) };
  return failureByStatus(answer, reason);
}

async function selfOf(ctx: CourierContext): Promise<UserFromGetMe> {
  const self = selves.get(ctx.secrets.token) ?? (await resultOf<UserFromGetMe>(ctx, "getMe"));
  selves.set(ctx.secrets.token, self);
  return self;
}
