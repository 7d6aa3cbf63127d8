import type { Ports } from "../../base/ports.ts";
import { callEndedBy } from "../../engine/ids.ts";
import type { Input } from "../../engine/input.ts";
import { INLINE_BYTES_MAX, putBlob } from "../format.ts";
import { type BlobOwner, blobKey, hash, type SessionName } from "../keys.ts";
import { formatOf } from "../version.ts";
import type { Envelope, InboxMessage, WorkMessage } from "./messages.ts";

// Apart from the schemas, which take time to build and which `webhook` has no use for.

/** A little less than Telegram shows "typing" for. */
export const HINT_MS = 4000;

/** An event has no session with which its object would be deleted, so it goes whole if SQS takes it. */
const EVENT_BYTES_MAX = 1_000_000;

type Post = Pick<Ports, "inbox" | "work" | "blobs" | "clock" | "randomId" | "masksMessages">;

export async function sendToInbox(post: Post, agent: string, message: InboxMessage): Promise<void> {
  const [{ session }, epoch] = [message, message.kind === "input" ? message.epoch : undefined];
  const body = await encode(post, { agent, session, epoch }, message);
  await post.inbox.send(body, { groupId: hash(session), deduplicationId: hash(session, ...identityOf(post, message)) });
}

function identityOf({ clock, randomId }: Post, message: InboxMessage): string[] {
  switch (message.kind) {
    case "input": {
      const { input } = message;
      // A wait's end that came before the wait was ignored, and is sent again.
      if (input.kind === "outcome" && callEndedBy(input.id)) return [randomId()];
      return [input.kind, input.id, input.kind === "prepared" ? `${input.on}${input.prepareTry ?? ""}` : ""];
    }
    case "probe":
      return [message.kind, message.id];
    case "incoming":
      return [message.kind, message.incoming.kind, message.incoming.id];
    case "beat":
      // Once its chat is found it is sent on, perhaps to the same session.
      return [message.kind, message.message.id, message.reach ?? ""];
    case "alert":
      return [message.kind, message.id, message.reach ?? ""];
    case "event":
    case "callback":
    case "wake":
    case "expire":
    case "purge":
      return [randomId()];
    case "progress":
      // However many calls run side by side, the session gets one hint at a time.
      return [message.kind, String(Math.floor(clock.now() / HINT_MS))];
  }
}

export function sendInput(post: Post, { agent, session, epoch }: BlobOwner, input: Input): Promise<void> {
  return sendToInbox(post, agent, { kind: "input", session, epoch, input });
}

export function sendWake(post: Post, { agent, session }: SessionName): Promise<void> {
  return sendToInbox(post, agent, { kind: "wake", session });
}

export async function sendToWork(
  post: Omit<Post, "inbox">,
  owner: SessionName,
  message: WorkMessage,
  delaySeconds?: number,
): Promise<void> {
  await post.work.send(await encode(post, owner, message), { delaySeconds });
}

/** SQS refuses these two characters, and JSON.stringify leaves them as they are. */
export function toBody(envelope: Envelope): string {
  return JSON.stringify(envelope).replaceAll("\ufffe", "\\ufffe").replaceAll("\uffff", "\\uffff");
}

/** For a direct call, which takes 6 MB and so needs no blob. */
export function inlineBody(message: WorkMessage | Input): string {
  return toBody({ format: formatOf(message), message });
}

export async function encode(
  post: Omit<Post, "inbox">,
  owner: BlobOwner,
  message: InboxMessage | WorkMessage,
): Promise<string> {
  const format = formatOf(message);
  const body = toBody({ format, message });
  const isEvent = message.kind === "event" || message.kind === "callback" || message.kind === "trigger";
  if (Buffer.byteLength(body) <= (isEvent ? EVENT_BYTES_MAX : INLINE_BYTES_MAX)) return body;
  const blob = blobKey(post, "message", owner);
  if (!post.masksMessages) {
    await putBlob(post.blobs, blob, message);
    return JSON.stringify({ format, blob });
  }
  const { key, sealed } = (await import("./seal.ts")).seal(message);
  await putBlob(post.blobs, blob, { sealed });
  return JSON.stringify({ format: Math.max(format, formatOf({ sealed })), blob, key });
}
