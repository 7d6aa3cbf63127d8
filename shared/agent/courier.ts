import type { Attachment, ChannelSettings, IncomingMessage } from "./receiver.ts";

/** The half of a channel that runs in `step`, and calls the platform. Only `send` is required. */
export interface Courier {
  /** A reply's Markdown, as the messages to send. It must be pure, since each may be sent by another process. */
  split?(markdown: string): ReplyPart[];
  /** A throw means that the outcome is unknown, and the part is sent again. */
  send(part: OutgoingPart, ctx: CourierContext): Promise<SendResult>;
  /** Uploads a file, after its reply's text. A throw is as for `send`. Without it, or if `refused`, a link is sent. */
  sendFile?(file: OutgoingFile, ctx: CourierContext): Promise<SendResult>;

  /** Finishes what `receive` could not without calling the platform. After a throw, the session waits for another try. */
  resolve?(message: IncomingMessage, ctx: CourierContext): Promise<IncomingMessage>;
  /** @internal What was said before a message that is to be answered. After a throw, it is answered without. */
  lookBack?(message: IncomingMessage, ctx: CourierContext): Promise<Earlier | undefined>;
  /** @internal Gathers what a task needs. Undefined if there is nothing to do any more. After a throw, the session waits for another try. */
  brief?(task: IncomingMessage, mayTalk: boolean, ctx: CourierContext): Promise<Brief | undefined>;
  /** @internal Takes the place of `split` and `send` for the answer to a task. It gets all of the Markdown, on every try. */
  sendResult?(result: Pick<OutgoingPart, "to" | "text" | "idempotencyKey">, ctx: CourierContext): Promise<SendResult>;
  /** For a sender who came with no `workspace`. It is asked only if `allow` turns on it, and again after a throw. */
  workspaceOf?(senderId: string, ctx: CourierContext, target?: string): Promise<string | undefined>;
  /** @internal Whether someone who is not writing is in a workspace now. Undefined if the platform will not tell. */
  isMember?(absent: Absent, workspace: string, ctx: CourierContext): Promise<boolean | undefined>;
  /** @internal Whether any of `listed` is another id of theirs. Undefined if the platform will not tell. */
  hasAliasIn?(absent: Absent, listed: string[], ctx: CourierContext): Promise<boolean | undefined>;
  /** Fetches an attachment by its `ref`. The caller checks the status and caps the size. */
  download?(ref: string, ctx: CourierContext): Promise<Response>;
  /** Finds a conversation in which nobody has written, or such a person, or throws. By default, `id` is both name and target. */
  reach?(to: { kind: "person" | "conversation"; id: string }, ctx: CourierContext): Promise<Place>;
  /** Brings an id that was typed into `people` or `allow` to the form in which the platform sends it. */
  normalizeId?(id: string): string;
  /**
   * For a platform that visits a message's addresses and cannot be told not to. Once a session holds untrusted content,
   * it gives an answer's Markdown with each address that is not safe as code. A channel of your own has this by default.
   */
  defuseLinks?(markdown: string, isSafe: (address: string) => Promise<boolean>): Promise<string>;

  // The rest only make the agent feel alive, so their failures are ignored.

  /** Called once for each message or press, whether or not anything will answer it. */
  acknowledge?(message: IncomingMessage, isIgnored: boolean, ctx: CourierContext): Promise<void>;
  /** Called every few seconds while the agent works. */
  typing?(to: Destination, ctx: CourierContext): Promise<void>;
  /** @internal Called once a reply is out or the turn is over, where typing does not end by itself. */
  stopTyping?(to: Destination, ctx: CourierContext): Promise<void>;
  /** Shows progress, or the answer so far, at most once a second. `waitMs` asks for a longer pause. */
  preview?(preview: Preview, ctx: CourierContext): Promise<{ handle?: string; waitMs?: number }>;
  /** Takes a preview away. The reply itself is always sent as a message of its own. */
  clearPreview?(to: Destination, handle: string, ctx: CourierContext): Promise<void>;
}

export interface CourierContext extends ChannelSettings {
  /** Pass it to every request. */
  signal: AbortSignal;
}

/** @internal */
export interface Brief extends Pick<IncomingMessage, "text" | "target"> {
  /** What the task is about, or why that cannot be had, in words for the person. */
  file: { name: string } & ({ mediaType: string; text: string } | { problem: string });
}

/** @internal */
export interface Earlier {
  /** The thread up to the message, oldest first. */
  posts?: Post[];
  /** What it answers or passes on, as further entries of `about`, and the files of that. */
  about?: string[];
  attachments?: Attachment[];
}

/** @internal */
export interface Post {
  /** What the receiver calls it. */
  id: string;
  author: string;
  /** The agent wrote it, perhaps in another session. */
  isOwn: boolean;
  isEdited?: boolean;
  text: string;
  attachments?: Attachment[];
}

/** @internal Someone whose reminder is due. */
export interface Absent {
  /** Those that we know. There is at least one. */
  ids: string[];
  /** Where the reminder goes, if that is on this channel. */
  to?: Pick<Destination, "target" | "detail">;
}

/** Both forms are within the platform's limits, and neither pings anyone. */
export interface ReplyPart {
  markup: string;
  plain: string;
}

export interface Place extends Pick<IncomingMessage, "conversation" | "target" | "detail"> {
  isGroup?: boolean;
}

export interface Destination extends Pick<IncomingMessage, "target" | "detail"> {
  /** Nothing has been sent to this `target` yet. */
  isFirst: boolean;
}

export interface OutgoingPart {
  to: Destination;
  text: string;
  /** `text` is the plain form, because the markup was refused. */
  isPlain: boolean;
  /** On the last part of a request for approval. A press comes back with its button's `value` as its text. */
  buttons: { label: string; value: string }[];
  /** The same on every try at this part, and up to 50 characters. */
  idempotencyKey: string;
}

export interface OutgoingFile {
  to: Destination;
  name: string;
  mediaType: string;
  /** Up to 20 MB, and perhaps none. */
  bytes: Uint8Array;
  /** A PNG or JPEG that is to be shown, for which a platform may compress it. Any other file keeps its bytes. */
  isPicture: boolean;
  /** The same on every try at this file, and up to 50 characters. */
  idempotencyKey: string;
}

export type SendResult =
  | { kind: "sent" }
  /** It is tried again by timer, no sooner than `afterMs`. */
  | { kind: "retry"; reason: string; afterMs?: number }
  /** It is sent again at once, as plain text. */
  | { kind: "bad-markup"; reason: string }
  /** The reply is given up, and the operator is told. */
  | { kind: "refused"; reason: string };

export interface Preview {
  to: Destination;
  kind: "progress" | "answer";
  /** All of it so far. An answer is Markdown, and may be of any length. */
  text: string;
  /** What the last preview of this turn returned, perhaps in another process. */
  handle: string | undefined;
}

/** What a receiver left for its own courier, as JSON. */
export function detailIn<Detail>({ detail = "{}" }: { detail?: string }): Detail {
  return JSON.parse(detail) as Detail;
}
