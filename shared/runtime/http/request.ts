import type { Manifest } from "../../agent/manifest.ts";
import { parseOrUndefined } from "../../base/json.ts";
import { isRecord } from "../../base/options.ts";
import type { Ports } from "../../base/ports.ts";
import { sum } from "../../base/text/tokens.ts";
import { formatTraceparent, parseTraceparent } from "../../base/trace-context.ts";
import type { Message } from "../../engine/input.ts";
import { partsToFollow } from "../../engine/own-words.ts";
import { textMessage } from "../../engine/text-message.ts";
import { putBlob } from "../../storage/format.ts";
import { blobKey, type SessionName } from "../../storage/keys.ts";
import type { Enclosure } from "../../storage/queue/messages.ts";
import { sendToWork } from "../../storage/queue/send.ts";
import { sendAndInterrupt } from "../../storage/stop.ts";
import { BODY_BYTES_MAX, checkShape, textOfBody } from "./body.ts";
import { type Image, parseFiles, parseImages } from "./enclosures.ts";
import { badRequest, Refusal } from "./refusal.ts";

/** Only images and files may take a body past this. */
export const PLAIN_BYTES_MAX = 1024 * 1024;
export const NAME_CHARS_MAX = 1024;

/** Names by which other chat APIs say something that a message here would silently lack, and what to do instead. */
const MISREAD: [RegExp, string][] = [
  [/^(user|sender|author|from|person|speaker|customer)(id|name)?$|^name$/, 'Say who is speaking in "user".'],
  [/^(message|client|request)?id$|^idempotency(key)?$/, 'Give the message\'s id in "id".'],
  [/^(messages?|contents?|texts?|input|prompt|query|parts|history)$/, 'Send one message, with its words in "text".'],
  [/^(image|img|picture|photo)s?(urls?)?$/, 'Put images in the list "images", in base64.'],
  [
    /^(file|attachment|document|audio|video|media)s?(urls?|ids?)?$/,
    'Put files in the list "files", each with "name" and "data".',
  ],
  [/^(session|thread|conversation|chat)(id)?$/, "Name the session in the path."],
  [/^(system(prompt|message)?|instructions?|model|tools?|toolchoice|context)$/, "The agent's own code sets that."],
  [/^stream$/, 'Read the answer with GET and "?wait=", or stream it from /v1/ai-sdk or /v1/chat/completions.'],
];

export interface Post {
  text: string;
  images: Image[];
  files?: Enclosure[];
  id?: string;
  user?: string;
}

export function parsePost(body: Uint8Array): Post {
  const json = textOfBody(body);
  checkShape(json);
  const value = parseOrUndefined(json);
  const listed = (name: string): unknown[] => (isRecord(value) && Array.isArray(value[name]) ? value[name] : []);
  const bulk = [...listed("images"), ...listed("files").map((file) => isRecord(file) && file.data)];
  if (body.length - sum(bulk, (data) => (typeof data === "string" ? data.length : 0)) > PLAIN_BYTES_MAX) tooLarge();
  if (value === undefined) throw badRequest('The body is not valid JSON. Send UTF-8 such as {"text": "Hello"}.');
  if (!isRecord(value)) throw badRequest('The body must be a JSON object, such as {"text": "Hello"}.');

  const { images: pictures, files: enclosed, id, user, text: words, ...others } = value;
  checkOtherFields(others);
  const [images, files] = [parseImages(pictures), parseFiles(enclosed)];
  const hasMore = images.length + files.length > 0;
  const text = words === undefined && hasMore ? "" : words;
  if (typeof text !== "string") throw badRequest('"text" must be a string, as in {"text": "Hello"}.');
  if (text.trim() === "" && !hasMore) throw badRequest('"text" is empty. Give the agent something to read.');
  return {
    text,
    images,
    files,
    id: id === undefined || id === null ? undefined : checkName('"id"', id),
    user: user === undefined || user === null ? undefined : checkName('"user"', user),
  };
}

/** It begins with the time, so that a reader who awaits it need not ask whether it was sent. */
export function newMessageId({ clock, randomId }: Ports): string {
  return `message_${Math.floor(clock.now()).toString(16).padStart(12, "0")}${randomId().slice(0, 16)}`;
}

/** NaN for an id that the caller chose. */
export function issuedAtMs(messageId: string): number {
  return Number.parseInt(/^message_([\da-f]{12})[\da-f]{16}$/.exec(messageId)?.[1] ?? "", 16);
}

/** Resolves with the message's id once it is durable. */
export async function submit(
  ports: Ports,
  to: SessionName,
  { text, images, files = [], id, user = "" }: Post,
  {
    quotation,
    ...more
  }: Partial<Pick<Message, "sender" | "isWatched" | "replaces" | "traceparent">> & { quotation?: string } = {},
): Promise<string> {
  const message: Message = {
    ...textMessage(id ?? newMessageId(ports), text, ports.clock.now()),
    sender: { id: `http:${user}` },
    replyTo: null,
    hops: 0,
    ...more,
  };
  if (quotation !== undefined)
    message.parts = [{ kind: "text", text: quotation.toWellFormed() }, ...partsToFollow(message)];
  for (const { mediaType, base64 } of images) {
    const blob = blobKey(ports, "image", to);
    await putBlob(ports.blobs, blob, base64);
    message.parts.push({ kind: "image", mediaType, blob });
  }
  const enclosures = files.length > 0 ? files : undefined;
  await sendAndInterrupt(ports, to.agent, { kind: "input", session: to.session, input: message, enclosures });
  return message.id;
}

/** It goes by the work queue, since a check is the agent's code, which `webhook` never loads. */
export async function requestBeat(ports: Ports, { name: agent, heartbeats }: Manifest, name: string): Promise<string> {
  const names = heartbeats.map((each) => each.name);
  if (!names.includes(name))
    throw new Refusal(404, "E_NOT_FOUND", `There is no such heartbeat. The agent has ${names.join(", ") || "none"}.`);
  const [manualId, at] = [ports.randomId(), new Date(ports.clock.now()).toISOString()];
  await sendToWork(ports, { agent, session: "" }, { kind: "heartbeat", name, at, manualId });
  return manualId;
}

/** On AWS, `webhook` cannot be told its own address, which exists only once the function does. */
export function urlOf({ url }: Ports, request: Request): string {
  return url ?? new URL(request.url).origin;
}

/** One that is not valid counts as none. */
export function traceparentIn({ isTraced }: Ports, { headers }: Request): string | undefined {
  const parent = isTraced ? parseTraceparent(headers.get("traceparent")) : undefined;
  return parent && formatTraceparent(parent);
}

export function checkName(what: string, value: unknown): string {
  if (typeof value === "string" && value !== "" && value.length <= NAME_CHARS_MAX) return value.toWellFormed();
  throw badRequest(`${what} must be a string of 1 to ${NAME_CHARS_MAX} characters.`);
}

export function tooLarge(): never {
  const [plain, whole] = [PLAIN_BYTES_MAX, BODY_BYTES_MAX].map((bytes) => bytes.toLocaleString("en-US"));
  throw new Refusal(
    413,
    "E_BODY_TOO_LARGE",
    `The body is over the limit of ${plain} bytes, or ${whole} with its images and files. Send less, or send a file through /v1/sessions/ID/uploads.`,
  );
}

/** Refuses what the caller would take to have been understood. Any other field is theirs to send, and is not read. */
function checkOtherFields({ role, ...others }: Record<string, unknown>): void {
  if ((role ?? "user") !== "user")
    throw badRequest(
      '"role" can only be "user": every message is a person\'s. Leave it out, or quote the words in "text".',
    );
  for (const [name, value] of Object.entries(others)) {
    const plain = name.toLowerCase().replace(/[_-]/g, "");
    const isEmpty = value === null || value === false || (Array.isArray(value) && value.length === 0);
    const [, advice] = (!isEmpty && name.length < 40 && MISREAD.find(([pattern]) => pattern.test(plain))) || [];
    if (advice !== undefined)
      throw badRequest(`"${name}" is not a field of a message, and would be ignored. ${advice}`);
  }
}
