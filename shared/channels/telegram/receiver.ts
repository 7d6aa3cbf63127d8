import type { CallbackQuery, Message, MessageGenerationStopped, MessageOrigin, Update, User } from "@grammyjs/types";
import { type Incoming, type IncomingMessage, OWN_COMMAND, type Receiver } from "../../agent/receiver.ts";
import { passedOn, quotation, repliedTo } from "../quote.ts";
import { isSame, jsonIn } from "../verify.ts";
import { conversationOf, type Detail } from "./address.ts";
import { contentOf } from "./content.ts";

const START = /^\/start(\s|$)/i;
/** The apps cut a longer paste here, or at a break in the second half of this. */
const CHARS_MAX = 4096;

export const receiver: Receiver = {
  receive({ headers, body }, { secrets }) {
    if (!isSame(headers.get("x-telegram-bot-api-secret-token"), secrets.webhookSecret)) return "unauthorized";
    const update = jsonIn<Update>(body);
    const { update_id: updateId, callback_query: query, stopped_message_generation: stopped } = update;
    if (typeof updateId !== "number") throw new Error("it has no update_id");
    // The numbers start again after a quiet week, and for another bot, so one alone could meet an old one.
    if (query !== undefined) return { incoming: pressIn(`${updateId}:${query.id}`, query) };
    if (stopped !== undefined) return { incoming: [stopIn(`${updateId}:stop`, stopped)] };
    const message = update.message ?? update.edited_message;
    const isEdit = update.message === undefined;
    // A live location is edited every few seconds.
    if (message === undefined || (isEdit && message.location)) return { incoming: [] };
    return { incoming: messageIn(`${updateId}:${message.message_id}`, message, isEdit) };
  },
};

function pressIn(id: string, { id: callbackId, from, message, data }: CallbackQuery): Incoming[] {
  if (message === undefined || data === undefined) return [];
  const group = message.chat.type === "private" ? undefined : { addressed: true };
  return [
    {
      kind: "press",
      id,
      ...placeOf(message, from),
      text: data,
      group,
      detail: JSON.stringify({ callbackId } satisfies Detail),
    },
  ];
}

/** The button under a draft. Only a private chat has drafts, and its id is the person's. */
function stopIn(id: string, { chat, message_thread_id: topicId }: MessageGenerationStopped): Incoming {
  const conversation = conversationOf(chat.id, topicId);
  const sender = { id: String(chat.id), name: nameOf(chat) };
  return { kind: "message", id, conversation, target: conversation, sender, text: "/stop" };
}

function messageIn(id: string, message: Message, isEdit: boolean): Incoming[] {
  const { chat, from, date, migrate_to_chat_id: newId, migrate_from_chat_id: oldId } = message;
  if (newId ?? oldId)
    return [
      { kind: "moved", id, conversation: conversationOf(newId ?? chat.id), from: conversationOf(oldId ?? chat.id) },
    ];
  // With `sender_chat`, `from` is a stand-in that many people share.
  if (from === undefined || from.is_bot || message.sender_chat || message.is_automatic_forward) return [];

  const content = contentOf(message);
  if (content.text === "" && content.attachments.length === 0 && !isEdit) return [];

  // What is passed on commands nothing and mentions nobody. An inline bot writes what is sent through it.
  const { forward_origin: origin, via_bot: bot } = message;
  const author = origin ? authorOf(origin) : bot && nameOf(bot);
  const {
    text,
    names: mentioned,
    attachments,
  } = author === undefined ? content : { text: "", names: [], attachments: passedOn(content.attachments) };
  const replied = text.startsWith("/") && OWN_COMMAND.test(text.replace(/@\w+/, "")) ? undefined : repliedIn(message);
  const about = author === undefined ? replied?.about : [quotation("Forwarded", author, content.text)];
  const album = message.media_group_id ?? (author === undefined ? pasteOf(message) : undefined);
  const commandFor = /^\/\w+@(\w+)/.exec(text)?.[1]?.toLowerCase();
  const given: IncomingMessage = {
    kind: "message",
    id,
    ...placeOf(message, from),
    text,
    about,
    attachments: [...attachments, ...(replied?.attachments ?? [])],
    album,
    edit: isEdit
      ? { of: String(message.message_id), ageMs: ((message.edit_date ?? date) - date) * 1000 || 0 }
      : undefined,
  };
  if (chat.type === "private") return [{ ...given, detail: JSON.stringify({ commandFor } satisfies Detail) }];

  const [names, addressed] = [[...mentioned, ...repliedBot(message)], OWN_COMMAND.test(text) || START.test(text)];
  // Any plain text may be the rest of a paste that named the agent, which only the session can tell.
  const mayBeRest = message.text !== undefined && author === undefined && !isEdit;
  if (!addressed && names.length === 0 && !commandFor && !album && !mayBeRest) return [];
  return [
    {
      ...given,
      group: { addressed },
      detail: JSON.stringify({ messageId: message.message_id, names, commandFor } satisfies Detail),
    },
  ];
}

/** A plain reply has a `message_thread_id` too, and is no topic. */
function placeOf(
  {
    chat,
    is_topic_message: isTopic,
    message_thread_id: threadId,
  }: Pick<Message, "chat" | "is_topic_message" | "message_thread_id">,
  from: User,
): Pick<IncomingMessage, "conversation" | "target" | "sender"> {
  const conversation = conversationOf(chat.id, isTopic ? threadId : undefined);
  const workspace = chat.type === "private" ? undefined : String(chat.id);
  return { conversation, target: conversation, sender: { id: from.id.toString(), name: nameOf(from), workspace } };
}

function nameOf({ first_name: first, last_name: last }: { first_name?: string; last_name?: string }): string {
  return [first, last].filter(Boolean).join(" ");
}

function authorOf(origin: MessageOrigin): string {
  if (origin.type === "user") return nameOf(origin.sender_user);
  if (origin.type === "hidden_user") return origin.sender_user_name;
  return (origin.type === "chat" ? origin.sender_chat : origin.chat)?.title ?? "";
}

function pasteOf({ text = "" }: Message): string | undefined {
  if (text.length >= CHARS_MAX) return "cut anywhere";
  return text.length > CHARS_MAX / 2 ? "cut at a break" : undefined;
}

/** What a message answers: the part that was selected, or else all of it with its files. */
function repliedIn(message: Message): Pick<IncomingMessage, "about" | "attachments"> | undefined {
  const { quote, external_reply: external, reply_to_message: replied } = message;
  const origin = external?.origin ?? replied?.forward_origin;
  const author = origin ? authorOf(origin) : (replied?.sender_chat?.title ?? nameOf(replied?.from ?? {}));
  if (quote !== undefined) return { about: [quotation("Quoted", author, quote.text)] };
  const whole = external ?? (replied?.forum_topic_created ? undefined : replied);
  return whole && repliedTo(author, contentOf(whole as Message));
}

/** Every message of a topic counts as a reply to the one that opened it. */
function repliedBot({ reply_to_message: replied }: Message): string[] {
  return replied?.from?.is_bot && !replied.forum_topic_created ? [String(replied.from.id)] : [];
}
