import type { Attachment, Incoming, IncomingMessage, Received, Receiver } from "../../agent/receiver.ts";
import { messageOf } from "../../base/errors.ts";
import { contactText, type Location, locationText } from "../cards.ts";
import { passedOn, quotation } from "../quote.ts";
import { isSame, isSigned, jsonIn, stringIn } from "../verify.ts";
import { type Detail, partIn } from "./address.ts";
import { explain, type GraphError } from "./errors.ts";

const NO_TURN = ["reaction", "edit", "revoke", "request_welcome"];
const MEDIA = ["image", "document", "audio", "video", "sticker"] as const;

type Each = <T extends object>(items: T[] | undefined, read: (item: T) => Incoming[]) => Incoming[];

interface Value {
  metadata?: { phone_number_id?: string };
  contacts?: Contact[];
  messages?: Message[];
  statuses?: Status[];
  user_id_update?: { user_id?: { previous?: string; current?: string } }[];
}

interface Contact {
  wa_id?: string;
  user_id?: string;
  parent_user_id?: string;
  profile?: { name?: string };
}

interface Message extends Partial<Record<(typeof MEDIA)[number], Media>> {
  id: string;
  type: string;
  from?: string;
  from_user_id?: string;
  group_id?: string;
  context?: { id?: string; forwarded?: boolean; frequently_forwarded?: boolean };
  text?: { body: string };
  button?: { text: string };
  interactive?: { button_reply?: { id: string }; list_reply?: { id: string } };
  location?: Location;
  contacts?: { name?: { formatted_name?: string }; phones?: { phone?: string }[]; emails?: { email?: string }[] }[];
  /** Only a number that is also used in the WhatsApp Business app is told the new words. */
  edit?: { original_message_id?: string; message?: Message };
  unsupported?: { type?: string };
  system?: { wa_id?: string; user_id?: string; previous_user_id?: string };
}

interface Media {
  id: string;
  caption?: string;
  filename?: string;
  voice?: boolean;
}

interface Status {
  id: string;
  status: string;
  recipient_id?: string;
  recipient_user_id?: string;
  biz_opaque_callback_data?: string;
  errors?: GraphError[];
}

export const receiver: Receiver = {
  receive({ method, url, headers, body }, { secrets, options }) {
    if (method === "GET") return handshake(url.searchParams, secrets.verifyToken);
    if (!isSigned(headers.get("x-hub-signature-256"), "sha256=", secrets.appSecret, body)) return "unauthorized";
    const { entry } = jsonIn<{ entry?: { changes?: { field: string; value?: Value }[] }[] }>(body);
    if (!Array.isArray(entry)) throw new Error("it has no entry");
    const ignored: string[] = [];
    const each = tolerant(ignored);
    const incoming = each(entry, ({ changes }) =>
      each(changes, ({ field, value }) => {
        // An app has one address for all its numbers, and other fields repeat old messages.
        if (field !== "messages" && field !== "user_id_update") return [];
        return value && value.metadata?.phone_number_id === options.phoneNumberId ? eventsIn(value, each) : [];
      }),
    );
    return { incoming, ignored };
  },
};

function handshake(query: URLSearchParams, verifyToken: string | undefined): Received {
  if (query.get("hub.mode") !== "subscribe" || !isSame(query.get("hub.verify_token"), verifyToken))
    return "unauthorized";
  const headers = { "content-type": "text/plain", "x-content-type-options": "nosniff" };
  return { incoming: [], response: new Response(query.get("hub.challenge"), { headers }) };
}

/** A body holds many people's events and is not sent again, so what cannot be read must cost only itself. */
function tolerant(ignored: string[]): Each {
  return (items, read) =>
    (Array.isArray(items) ? items : items ? [items] : []).flatMap((item) => {
      try {
        return read(item);
      } catch (error) {
        ignored.push(messageOf(error));
        return [];
      }
    });
}

function eventsIn({ contacts: given, messages, statuses, user_id_update: updates }: Value, each: Each): Incoming[] {
  const contacts = [given ?? []].flat().filter(Boolean);
  return [
    ...each(updates, ({ user_id: ids }) => moved(ids?.previous, ids?.current)),
    ...each(messages, (message) => messageIn(message, contacts)),
    ...each(statuses, (status) => (status.status === "failed" ? [failureIn(status, contacts)] : [])),
  ];
}

function moved(from: string | undefined, conversation: string | undefined): Incoming[] {
  return from && conversation && from !== conversation
    ? [{ kind: "moved", id: `${from}>${conversation}`, conversation, from }]
    : [];
}

/** One body can hold several people, and each may lack either id. `id` is empty if both are missing. */
function personOf(
  contacts: Contact[],
  phone: string | undefined,
  userId: string | undefined,
): Contact & { id: string } {
  const contact = contacts.find((known) => (userId && known.user_id === userId) || (phone && known.wa_id === phone));
  const person = { ...contact, wa_id: phone || contact?.wa_id, user_id: userId || contact?.user_id };
  return { ...person, id: person.user_id || person.wa_id || "" };
}

function messageIn(message: Message, contacts: Contact[]): Incoming[] {
  const { id, type, from, from_user_id: userId, system } = message;
  if (system?.user_id) return moved(system.previous_user_id ?? userId ?? from, system.user_id);
  if (type === "system") return moved(from, system?.wa_id);
  const { original_message_id: of, message: edited } = message.edit ?? {};
  const edit = of && edited ? { of } : undefined;
  if (message.group_id || (!edit && NO_TURN.includes(message.unsupported?.type ?? type))) return [];

  const person = personOf(contacts, from, userId);
  const aliases = [person.wa_id, person.parent_user_id].flatMap((alias) => alias || []);
  const content = contentOf(edited ?? message);
  const isForward = message.context?.forwarded || message.context?.frequently_forwarded;
  return [
    {
      ...content,
      ...(isForward && {
        kind: "message",
        text: "",
        about: [quotation("Forwarded", undefined, content.text)],
        attachments: passedOn(content.attachments),
      }),
      id,
      edit,
      inReplyTo: content.kind === "message" ? stringIn(message.context?.id) : undefined,
      conversation: person.id,
      formerly: person.user_id ? person.wa_id : undefined,
      sender: { id: person.id, name: person.profile?.name, aliases },
      target: person.id,
      detail: JSON.stringify({ phone: person.wa_id, messageId: id } satisfies Detail),
    },
  ];
}

function contentOf(message: Message): Pick<IncomingMessage, "kind" | "text" | "attachments" | "album"> {
  const { text, button, interactive } = message;
  const pressed = interactive?.button_reply ?? interactive?.list_reply;
  if (pressed) return { kind: "press", text: pressed.id };
  const words = text?.body ?? button?.text ?? cardsIn(message);
  if (words !== undefined) return { kind: "message", text: words };

  const kind = MEDIA.find((field) => message[field] !== undefined);
  const file = kind && message[kind];
  if (!file) return { kind: "message", text: "", attachments: [{ name: "that message" }] };
  const attachment: Attachment = file.voice
    ? { name: "the voice message", ref: file.id, isVoice: true }
    : { name: file.filename ?? `the ${kind === "image" ? "picture" : kind}`, ref: file.id };
  // Nothing marks the files that were sent together, so each waits a moment for another.
  const album = file.voice || kind === "sticker" ? undefined : "files";
  return { kind: "message", text: file.caption ?? "", attachments: [attachment], album };
}

function cardsIn({ location, contacts }: Message): string | undefined {
  if (location) return locationText(location);
  return contacts
    ?.map(({ name, phones = [], emails = [] }) =>
      contactText(name?.formatted_name, [...phones.map(({ phone }) => phone), ...emails.map(({ email }) => email)]),
    )
    .join("\n");
}

function failureIn(status: Status, contacts: Contact[]): Incoming {
  const { conversation, idempotencyKey } = partIn(status.biz_opaque_callback_data);
  return {
    kind: "undelivered",
    id: `${status.id}:failed`,
    conversation: conversation ?? personOf(contacts, status.recipient_id, status.recipient_user_id).id,
    reason: `WhatsApp reported ${explain(status.errors?.[0])}`,
    idempotencyKey,
  };
}
