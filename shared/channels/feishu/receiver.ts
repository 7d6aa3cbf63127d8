import { createDecipheriv, createHash } from "node:crypto";
import {
  type ChannelSettings,
  type Incoming,
  type IncomingMessage,
  OWN_COMMAND,
  type Received,
  type Receiver,
  type WebhookRequest,
} from "../../agent/receiver.ts";
import { quotation } from "../quote.ts";
import { isSame, jsonIn, stringIn } from "../verify.ts";
import { type ButtonValue, conversationOf, type Detail, placeOf } from "./address.ts";
import { contentOf } from "./content.ts";

interface Envelope {
  type?: string;
  token?: string;
  challenge?: string;
  header?: { event_id: string; event_type: string; create_time?: string };
  event?: unknown;
}

interface User {
  open_id: string;
  union_id?: string;
}

interface MessageEvent {
  sender: { sender_id: User; sender_type: string; tenant_key?: string };
  message: {
    message_id: string;
    chat_id: string;
    chat_type?: string;
    thread_id?: string;
    parent_id?: string;
    message_type: string;
    content: string;
    mentions?: { key: string; id?: User; name: string }[];
  };
}

interface PressEvent {
  operator: User & { tenant_key?: string };
  action: { value?: Partial<ButtonValue> };
  context: { open_message_id: string; open_chat_id: string };
}

/** Retries come for hours, and may not be signed anew. So a replay is left to the session while it remembers the id. */
const AGE_MS_MAX = 8 * 24 * 60 * 60 * 1000;

export const receiver: Receiver = {
  receive(request, { secrets, nowMs }) {
    const { encryptKey } = secrets;
    if (!encryptKey) return "unauthorized";
    if (!isSigned(request, encryptKey)) return handshake(request.body, encryptKey, secrets);
    const { type, header, event } = open(request.body, encryptKey);
    if (type === "url_verification") return handshake(request.body, encryptKey, secrets);
    if (header === undefined) throw new Error("it is not an event of version 2.0");
    // The time is in milliseconds or in microseconds, by the kind of event.
    if (nowMs - Number(header.create_time?.slice(0, 13)) > AGE_MS_MAX) return "unauthorized";

    if (header.event_type === "card.action.trigger")
      return { incoming: pressIn(header.event_id, event as PressEvent), response: Response.json({}) };
    return { incoming: header.event_type === "im.message.receive_v1" ? messageIn(event as MessageEvent) : [] };
  },
};

/** A plain hash, and no HMAC. */
function isSigned({ headers, body }: WebhookRequest, key: string): boolean {
  const [timestamp, nonce] = [headers.get("x-lark-request-timestamp"), headers.get("x-lark-request-nonce")];
  const expected = createHash("sha256").update(`${timestamp}${nonce}${key}`).update(body).digest("hex");
  return isSame(headers.get("x-lark-signature"), expected);
}

/** The one request that comes unsigned. Failures all look alike, or bad padding would help to decrypt other bodies. */
function handshake(body: Uint8Array, key: string, { verificationToken }: ChannelSettings["secrets"]): Received {
  try {
    const { type, token, challenge } = open(body, key);
    if (type === "url_verification" && isSame(token, verificationToken) && typeof challenge === "string")
      return { incoming: [], response: Response.json({ challenge }) };
  } catch {}
  return "unauthorized";
}

function open(body: Uint8Array, key: string): Envelope {
  const { encrypt } = jsonIn<{ encrypt?: unknown }>(body);
  if (typeof encrypt !== "string") throw new Error("it is not encrypted");
  return jsonIn<Envelope>(decrypt(encrypt, key));
}

export function decrypt(base64: string, key: string): Buffer {
  const bytes = Buffer.from(base64, "base64");
  const cipher = createDecipheriv("aes-256-cbc", createHash("sha256").update(key).digest(), bytes.subarray(0, 16));
  return Buffer.concat([cipher.update(bytes.subarray(16)), cipher.final()]);
}

function pressIn(id: string, { operator, action, context }: PressEvent): Incoming[] {
  const { command: text, conversation, isReply } = action.value ?? {};
  // A card that was forwarded keeps its buttons.
  if (!text || !conversation || placeOf(conversation).chatId !== context.open_chat_id) return [];
  const [sender, group] = [senderOf(operator, operator.tenant_key), isReply ? { addressed: true } : undefined];
  const detail = JSON.stringify({
    messageId: isReply ? stringIn(context.open_message_id) : undefined,
  } satisfies Detail);
  return [{ kind: "press", id, conversation, target: conversation, sender, text, group, detail }];
}

/** One message may come again under another `event_id`. */
function messageIn({ sender: from, message }: MessageEvent): Incoming[] {
  const { message_id: id, message_type: type, thread_id: threadId } = message;
  if (from.sender_type !== "user" || type === "system") return [];
  const { text, attachments } = contentOf(id, type, message.content);
  const mentions = (message.mentions ?? []).map(({ key, id, name }) => ({
    key,
    openId: stringIn(id?.open_id),
    name: stringIn(name) ?? "",
  }));

  const isGroup = (message.chat_type ?? "p2p") !== "p2p";
  const mayFollowUp = mentions.length === 0 && (Boolean(threadId) || OWN_COMMAND.test(text));
  if (isGroup && mentions.length === 0 && !mayFollowUp) return [];
  // In a thread, every message has the first as its parent.
  const quotedId = type === "merge_forward" ? id : threadId ? undefined : stringIn(message.parent_id) || undefined;
  const conversation = conversationOf(message.chat_id, threadId);
  return [
    {
      ...{ kind: "message", id, conversation, target: conversation, attachments },
      // A card is an app's words, however it came here.
      ...(type === "interactive" ? { text: "", about: [quotation("Forwarded", undefined, text)] } : { text }),
      sender: senderOf(from.sender_id, from.tenant_key),
      group: isGroup ? { addressed: mayFollowUp && "if-involved" } : undefined,
      detail: JSON.stringify({ messageId: isGroup || threadId ? id : undefined, mentions, quotedId } satisfies Detail),
    },
  ];
}

/** A `user_id` is no alias, since another tenant may give out the same one. */
function senderOf({ open_id: id, union_id: unionId }: User, workspace: string | undefined): IncomingMessage["sender"] {
  return { id, aliases: unionId ? [unionId] : [], workspace };
}
