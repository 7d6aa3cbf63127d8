/** The half of a channel that runs in `webhook`. It verifies and parses, and calls nothing. */
export interface Receiver {
  /** A throw means a verified body that cannot be used: it is logged, and answered 200 so that it does not come back. */
  receive(request: WebhookRequest, settings: ChannelSettings): Received | Promise<Received>;
}

export interface WebhookRequest {
  method: string;
  url: URL;
  headers: Headers;
  /** The bytes as they arrived, which is what a signature covers. */
  body: Uint8Array;
}

export interface ChannelSettings {
  /** The values of this half's own secrets. */
  secrets: Readonly<Record<string, string>>;
  options: Readonly<Record<string, unknown>>;
  nowMs: number;
}

export type Received =
  | "unauthorized"
  | {
      /** Empty for a handshake, and for whatever starts no turn. */
      incoming: Incoming[];
      /** @internal For each entry of a batch that could not be read, the reason. */
      ignored?: string[];
      /** Sent once all of `incoming` is durable. Defaults to an empty 200. */
      response?: Response;
      /** Sent if it could not be stored. Defaults to a 503, which has most platforms deliver it again. */
      failure?: Response;
    };

export type Incoming = IncomingMessage | Moved | Undelivered;

interface InConversation {
  /** The same for every delivery of one event. */
  id: string;
  /** A chat, thread or topic. Its session is `CHANNEL:conversation`. */
  conversation: string;
}

export interface IncomingMessage extends InConversation {
  /** A `press` has the value of one of our buttons as its text. Any other press is ignored. */
  kind: "message" | "press";
  sender: {
    id: string;
    name?: string;
    /** Other ids by which `people` and `allow` may list them. */
    aliases?: string[];
    /** The team, server or organisation that vouches for them. */
    workspace?: string;
  };
  /** The sender's own words. Only these can be a command. */
  text: string;
  attachments?: Attachment[];
  /**
   * What the sender did not write, which makes the message untrusted. Each entry goes before the text. One that says
   * where it was written is given once. One with lines that begin with "> " is a forward or a quotation, and is always given.
   */
  about?: string[];
  /** Where replies go. One sender's messages with the same `target` may be answered together. */
  target: string;
  /** Anything else that the courier needs. It may differ from message to message. */
  detail?: string;
  /**
   * Set where several people can read along. `if-involved` is true of someone who has talked to the agent there.
   * `maybe` is true of anyone who may talk. The model need not answer either of them.
   * `probably` is for a mention while the agent's own name cannot be looked up.
   */
  group?: { addressed: boolean | "if-involved" | "maybe" | "probably" };
  /** What `conversation` may have been called before. If only that has a session, it goes on. */
  formerly?: string;
  /** Messages that share it arrive one by one, and are one turn. It is enough that the first is addressed. */
  album?: string;
  /**
   * Set on a new version of a message. The id of every version is `of`, or ends with a colon and `of`.
   * `ageMs` is the time from the first version to this one.
   */
  edit?: { of: string; ageMs?: number };
  /** @internal The id of the message that this one answers, for a platform that does not tell that message's words. */
  inReplyTo?: string;
  /**
   * @internal Nobody wrote it to the agent: something that `sender` did sets a task, which the courier's `brief` completes.
   * `text` is then the channel's own, and all of theirs is in `about`. A `target` of its own keeps it a turn of its own.
   */
  task?: { isForStrangers: boolean };
}

/** The `album` of a text so long that the rest may follow, by what then stands between the two. */
export const PASTES: Readonly<Record<string, string>> = { "cut anywhere": "", "cut at a break": "\n" };

export interface Attachment {
  /** A file name, or a description such as "voice message". */
  name: string;
  /** What `download` takes, for anything that has bytes. Without it, the person is told that this cannot be read. */
  ref?: string;
  bytes?: number;
  /** A voice note that the sender recorded. One that is forwarded or quoted is a file like any other. */
  isVoice?: boolean;
}

/** From now on, `conversation` goes on with the session of the one that it was before. */
export interface Moved extends InConversation {
  kind: "moved";
  from: string;
}

/** A part that the platform had accepted, and then failed to deliver. */
export interface Undelivered extends InConversation {
  kind: "undelivered";
  reason: string;
  idempotencyKey?: string;
}

/** The commands that `step` obeys. A receiver needs them to tell what is meant for the agent. */
export const OWN_COMMANDS = ["stop", "new", "status", "help", "approve", "deny"];

export const OWN_COMMAND = new RegExp(`^/(${OWN_COMMANDS.join("|")})(\\s|$)`, "i");
