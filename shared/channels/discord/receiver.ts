import { createPublicKey, verify } from "node:crypto";
import type { APIAttachment, APIEmbed, APIMessage, APIUser } from "discord-api-types/v10";
import {
  type Attachment,
  type IncomingMessage,
  OWN_COMMANDS,
  type Received,
  type Receiver,
  type WebhookRequest,
} from "../../agent/receiver.ts";
import { passedOn, quotation } from "../quote.ts";
import { isFresh, jsonIn, stringIn } from "../verify.ts";
import { type Detail, targetOf } from "./address.ts";

const INTERACTION = { ping: 1, command: 2, component: 3, autocomplete: 4 };
const COMMAND = { chatInput: 1, message: 3 };
const RESPONSE = { pong: 1, message: 4, thinking: 5, silent: 6, choices: 8 };
const ATTACHMENT_OPTION = 11;
const GROUP_DM = 3;
/** A DM or group of other people, which an app that a user has installed can be called from. */
const PRIVATE_CHANNEL = 2;
const EPHEMERAL = 64;
const SUPPRESS_EMBEDS = 4;

/** What these bring about is said to whoever began the turn, so their own loading state might never end. */
const ANSWERED_ELSEWHERE = /^\s*\/(stop|new|approve|deny)(\s|$)/i;

interface Interaction {
  type: number;
  id?: string;
  application_id: string;
  token?: string;
  guild_id?: string;
  context?: number;
  channel_id?: string;
  channel?: { id: string; type: number };
  member?: { user: APIUser; nick?: string | null };
  user?: APIUser;
  data: Data;
}

interface Data {
  type?: number;
  name?: string;
  custom_id?: string;
  target_id?: string;
  options?: Option[];
  resolved?: { attachments?: Record<string, APIAttachment>; messages?: Record<string, APIMessage> };
}

interface Option {
  type: number;
  name: string;
  value?: string | number | boolean;
  options?: Option[];
}

type Content = Pick<IncomingMessage, "kind" | "text" | "about" | "attachments">;

export const receiver: Receiver = {
  receive(request, { secrets, nowMs }) {
    if (!isFromDiscord(request, secrets.publicKey, nowMs)) return "unauthorized";
    const interaction = jsonIn<Interaction>(request.body);
    const { type, data } = interaction;
    if (type === INTERACTION.ping) return { incoming: [], response: Response.json({ type: RESPONSE.pong }) };
    if (type === INTERACTION.autocomplete)
      return { incoming: [], response: Response.json({ type: RESPONSE.choices, data: { choices: [] } }) };
    if (typeof type !== "number" || data === undefined) throw new Error("it is not an interaction");

    const content = contentOf(interaction);
    if (content === undefined) return { incoming: [], response: note("I cannot do that. Try /ask.") };
    return accept(interaction, content, nowMs);
  },
};

function isFromDiscord({ headers, body }: WebhookRequest, publicKey = "", nowMs: number): boolean {
  const [signature, timestamp] = [headers.get("x-signature-ed25519") ?? "", headers.get("x-signature-timestamp")];
  if (!/^[\da-f]{128}$/i.test(signature) || !/^[\da-f]{64}$/i.test(publicKey) || !isFresh(timestamp, nowMs))
    return false;
  const x = Buffer.from(publicKey, "hex").toString("base64url");
  const key = createPublicKey({ format: "jwk", key: { kty: "OKP", crv: "Ed25519", x } });
  return verify(null, Buffer.concat([Buffer.from(timestamp ?? ""), body]), key, Buffer.from(signature, "hex"));
}

function accept(interaction: Interaction, content: Content, atMs: number): Received {
  const { id, guild_id: workspace, channel, member } = interaction;
  const [appId = "", token] = [interaction.application_id, interaction.token].map(stringIn);
  const [conversation, user] = [channel?.id ?? interaction.channel_id, member?.user ?? interaction.user];
  if (!id || !token || !conversation || !user?.id) throw new Error("it lacks an id, a token, a channel or a user");

  const isGroup = workspace !== undefined || channel?.type === GROUP_DM || interaction.context === PRIVATE_CHANNEL;
  const original =
    content.kind === "press" ? "pressed" : ANSWERED_ELSEWHERE.test(content.text) ? "receipt" : "thinking";
  const message: IncomingMessage = {
    ...content,
    id,
    conversation,
    sender: { id: user.id, name: member?.nick ?? user.global_name ?? user.username, workspace },
    target: targetOf(conversation, id),
    detail: JSON.stringify({ appId, token, atMs, original } satisfies Detail),
    group: isGroup ? { addressed: true } : undefined,
  };
  return {
    incoming: [message],
    response:
      original === "receipt"
        ? note("Received.")
        : Response.json({ type: original === "pressed" ? RESPONSE.silent : RESPONSE.thinking }),
    // Discord delivers nothing twice, so the person has to.
    failure: note("Sorry, I could not take that in. Please send it again."),
  };
}

/** A response that only the sender sees. */
function note(content: string): Response {
  const data = { content, flags: EPHEMERAL | SUPPRESS_EMBEDS, allowed_mentions: { parse: [] } };
  return Response.json({ type: RESPONSE.message, data });
}

function contentOf({ type, data }: Interaction): Content | undefined {
  if (type === INTERACTION.component) return { kind: "press", text: data.custom_id ?? "" };
  if (type !== INTERACTION.command) return undefined;
  if (data.type === COMMAND.chatInput) return commandIn(data);
  const about = data.type === COMMAND.message ? data.resolved?.messages?.[data.target_id ?? ""] : undefined;
  if (about === undefined) return undefined;
  // A forward holds nothing itself.
  const posts = [about, ...(about.message_snapshots ?? []).map(({ message }) => message)];
  const words = posts
    .flatMap(({ content, embeds = [] }) => [content, ...embeds.map(embedText)])
    .filter(Boolean)
    .join("\n\n");
  return {
    kind: "message",
    text: `${data.name}, about that message.`,
    about: [quotation("Quoted", about.author.username, words)],
    attachments: passedOn(posts.flatMap(({ attachments }) => attachments.map(attachmentOf))),
  };
}

/** An app's message may hold nothing else. */
function embedText({ title, description, fields = [] }: APIEmbed): string {
  return [title, description, ...fields.map(({ name, value }) => `${name}: ${value}`)].filter(Boolean).join("\n");
}

function commandIn({ name = "", options = [], resolved }: Data): Content {
  const flatten = (option: Option): Option[] => [option, ...(option.options ?? []).flatMap(flatten)];
  const all = options.flatMap(flatten);
  const files = all.filter(({ type }) => type === ATTACHMENT_OPTION);
  const words = all.filter((option) => !files.includes(option));
  const values = words.map(({ value }) => value);
  const named = words.map((option) =>
    option.value === undefined ? ` ${option.name}` : `\n${option.name}: ${option.value}`,
  );
  const text =
    name === "ask"
      ? values.join("\n")
      : OWN_COMMANDS.includes(name)
        ? [`/${name}`, ...values].join(" ")
        : `/${name}${named.join("")}`;
  const attachments = files.flatMap(({ value }) => resolved?.attachments?.[String(value)] ?? []).map(attachmentOf);
  return { kind: "message", text, attachments };
}

/** `filename` has only the ASCII of a name. `title` then has the rest, usually without the extension. */
function attachmentOf({ filename, title, url, size, waveform }: APIAttachment): Attachment {
  const extension = /\.\w+$/.exec(filename)?.[0] ?? "";
  const name = title ? (title.endsWith(extension) ? title : title + extension) : filename;
  return { name, ref: url, bytes: size, ...(waveform !== undefined && { isVoice: true }) };
}
