import type { CallbackQuery, Message, MessageEntity, Update, User } from "@grammyjs/types";
import { OWN_COMMAND } from "../commands.ts";
import type { Attachment, Incoming, IncomingMessage, Receiver } from "../receiver.ts";
import { isSame, jsonIn } from "../verify.ts";
import { conversationOf, type Detail } from "./address.ts";

const UNREADABLE = [
  "animation",
  "audio",
  "contact",
  "dice",
  "location",
  "poll",
  "sticker",
  "story",
  "video",
  "video_note",
  "voice",
] as const;
const START = /^\/start(\s|$)/i;

export const receiver: Receiver = {
  receive({ headers, body }, { secrets }) {
    if (!isSame(headers.get("x-telegram-bot-api-secret-token"), secrets.webhookSecret)) return "unauthorized";
    const { update_id: updateId, message, callback_query: query } = jsonIn<Update>(body);
    if (typeof updateId !== "number") throw new Error("it has no update_id");
    // The numbers start again after a quiet week, and for another bot, so one alone could meet an old one.
    if (query !== undefined) return { incoming: pressIn(`${updateId}:${query.id}`, query) };
    return { incoming: message === undefined ? [] : messageIn(`${updateId}:${message.message_id}`, message) };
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

function messageIn(id: string, message: Message): Incoming[] {
  const { chat, from, migrate_to_chat_id: newId, migrate_from_chat_id: oldId, media_group_id: album } = message;
  if (newId ?? oldId)
    return [
      { kind: "moved", id, conversation: conversationOf(newId ?? chat.id), from: conversationOf(oldId ?? chat.id) },
    ];
  // With `sender_chat`, `from` is a stand-in that many people share.
  if (from === undefined || from.is_bot || message.sender_chat || message.is_automatic_forward) return [];

  const [raw, entities] = [message.text ?? message.caption ?? "", message.entities ?? message.caption_entities ?? []];
  const attachments = attachmentsOf(message);
  if (raw === "" && attachments.length === 0) return [];

  const commandFor = /^\/\w+@(\w+)/.exec(raw)?.[1]?.toLowerCase();
  const given = {
    kind: "message",
    id,
    ...placeOf(message, from),
    text: withLinks(raw, entities),
    attachments,
    album,
  } as const;
  if (chat.type === "private") return [{ ...given, detail: JSON.stringify({ commandFor } satisfies Detail) }];

  const [names, addressed] = [namesIn(message, raw, entities), OWN_COMMAND.test(raw) || START.test(raw)];
  if (!addressed && names.length === 0 && !commandFor && !album) return [];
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
  const name = [from.first_name, from.last_name].filter(Boolean).join(" ");
  const workspace = chat.type === "private" ? undefined : String(chat.id);
  return { conversation, target: conversation, sender: { id: from.id.toString(), name, workspace } };
}

function namesIn({ reply_to_message: replied }: Message, text: string, entities: MessageEntity[]): string[] {
  const mentioned = entities.flatMap((entity) => {
    if (entity.type === "text_mention") return String(entity.user.id);
    return entity.type === "mention" ? text.slice(entity.offset + 1, entity.offset + entity.length).toLowerCase() : [];
  });
  // Every message of a topic counts as a reply to the one that opened it.
  return replied?.from?.is_bot && !replied.forum_topic_created ? [...mentioned, String(replied.from.id)] : mentioned;
}

/** A link's address is not part of the text. */
function withLinks(text: string, entities: MessageEntity[]): string {
  const links = entities.filter((entity) => entity.type === "text_link").sort((a, b) => b.offset - a.offset);
  return links.reduce(
    (rest, { offset, length, url }) => `${rest.slice(0, offset + length)} (${url})${rest.slice(offset + length)}`,
    text,
  );
}

function attachmentsOf(message: Message): Attachment[] {
  // An animation comes as a document too.
  const kind = UNREADABLE.find((field) => message[field] !== undefined);
  if (kind !== undefined) return [{ name: `the ${kind === "voice" ? "voice message" : kind.replace("_", " ")}` }];
  const file = message.document ?? message.photo?.at(-1);
  return file === undefined
    ? []
    : [{ name: message.document?.file_name ?? "the picture", ref: file.file_id, bytes: file.file_size }];
}
