import { type Manifest, streamSecondsOf } from "../../../agent/manifest.ts";
import type { Ports } from "../../../base/ports.ts";
import { tail } from "../../../base/text/cut.ts";
import { quoted } from "../../../channels/quote.ts";
import { type Command, commandIn } from "../../../engine/commands.ts";
import { isTyped, type Message } from "../../../engine/input.ts";
import { ownWords } from "../../../engine/own-words.ts";
import { hasSeen } from "../../../engine/seen.ts";
import { knownMessages } from "../../../engine/state.ts";
import { textMessage } from "../../../engine/text-message.ts";
import { hash } from "../../../storage/keys.ts";
import { Logs, type Snapshot } from "../../../storage/log.ts";
import type { Enclosure } from "../../../storage/queue/messages.ts";
import { type Caller, senderOf, sessionOf } from "../auth.ts";
import { jsonOf } from "../body.ts";
import type { Image } from "../enclosures.ts";
import { badRequest } from "../refusal.ts";
import { PLAIN_BYTES_MAX, submit, tooLarge, traceparentIn, urlOf } from "../request.ts";
import { type Following, follow, type Reader } from "./follow.ts";
import type { Piece } from "./pieces.ts";
import type { Subject } from "./telling.ts";

/** A person's message, as a client gives it. */
export interface Said {
  id: string;
  text: string;
  images: Image[];
  files?: Enclosure[];
}

/** A message of the client's history. It can only ever be quoted. */
export interface Earlier {
  role: "user" | "assistant";
  text: string;
}

const HISTORY_TOKENS_MAX = 16_000;
/** A longer message may be held as an excerpt, and so cannot be compared. */
const COMPARED_CHARS_MAX = 2000;
const SEARCH_RECORDS = 16;

export function chats(ports: Ports, manifest: Manifest): (caller: Caller, request: Request) => Chat {
  const logs = new Logs(ports, manifest.name);
  const reading = {
    ports,
    logs,
    limitMs: streamSecondsOf(manifest) * 1000,
    isDiscreet: manifest.screensReplies ?? false,
  };
  return (caller, request) => new Chat(reading, manifest.name, caller, request);
}

/** What one request of any protocol may do, as its caller. */
export class Chat {
  readonly ports: Ports;
  readonly agent: string;
  readonly caller: Caller;
  readonly request: Request;
  /** Whom the operator's request names. */
  user: string | undefined;
  readonly #reading: Omit<Reader, "signal" | "url">;

  constructor(reading: Omit<Reader, "signal" | "url">, agent: string, caller: Caller, request: Request) {
    [this.#reading, this.ports, this.agent, this.caller, this.request] = [
      reading,
      reading.ports,
      agent,
      caller,
      request,
    ];
  }

  json(): Promise<unknown> {
    return jsonOf(this.request);
  }

  open(id: unknown, what: string): Promise<Snapshot> {
    return this.#reading.logs.load(sessionOf(this.caller, id, what));
  }

  /** Queues a message, unless the session has it. With `earlier`, the model is shown that history as a quotation. */
  async send(
    at: Snapshot,
    said: Said,
    more: Pick<Message, "replaces"> & { earlier?: Earlier[] } = {},
  ): Promise<string> {
    checkSaid(said);
    if (hasSeen(at.state, said.id)) return said.id;
    const [sender, { replaces, earlier = [] }] = [senderOf(this.caller, this.user), more];
    const isPlain = earlier.length === 0 || commandOf(said);
    const { agent, session } = at.ref;
    const quotation = isPlain ? undefined : quoteHistory(earlier);
    const traceparent = traceparentIn(this.ports, this.request);
    return submit(this.ports, { agent, session }, said, { sender, replaces, isWatched: true, quotation, traceparent });
  }

  /**
   * For a client whose messages have ids. `own` are the last of `history`, and `isAgain` asks for another answer to the
   * last of all. It resolves with the id under which the session has that one.
   */
  async sendAll(at: Snapshot, own: Said[], history: Earlier[], isAgain = false): Promise<string> {
    let id = "";
    for (const said of own)
      id = await this.#sendVersion(at, said, history.slice(0, -1), isAgain && said === own.at(-1));
    return id;
  }

  /** A message that comes again is the same one, unless its words have changed or `isAgain`. Then it takes the old one's place. */
  #sendVersion(at: Snapshot, said: Said, earlier: Earlier[], isAgain: boolean): Promise<string> {
    const old = latestVersion(at, said.id);
    // Sent afresh, a verdict would answer a later request than the one that it was written for.
    if (["approve", "deny"].includes(commandOf(said)?.name ?? ""))
      return this.send(at, old ? { ...said, id: `${said.id}~verdict` } : said);
    const isComparable = old && !old.hooked && said.text.length <= COMPARED_CHARS_MAX;
    const isEdited = isComparable && ownWords(old).trim() !== said.text.toWellFormed().trim();
    // The session remembers ids for eight days, and its history may hold a message for longer.
    if (old && !isAgain && !isEdited) return Promise.resolve(old.id);
    if (!old && !(isAgain && hasSeen(at.state, said.id))) return this.send(at, said);
    const version = { ...said, id: `${said.id}~${this.ports.randomId().slice(0, 8)}` };
    if (old) return this.send(at, version, { replaces: { messageId: old.id } });
    // A summary cannot be cut in two, so it gives way to the client's own account.
    return this.send(at, version, at.state.summary === undefined ? {} : { replaces: {}, earlier });
  }

  /** The engine decides whether that request is still open, and whether this caller may answer it. */
  answer(at: Snapshot, approvalId: string, isApproved: boolean): Promise<string> {
    const [, code, number] = /^([\da-f]{8})-(\d{1,3})$/.exec(approvalId) ?? [];
    if (code === undefined)
      throw badRequest("An approval's id is not one that this agent has given. Send it unchanged.");
    const text = `/${isApproved ? "approve" : "deny"} ${number} #${code}`;
    const id = `verdict_${hash(senderOf(this.caller, this.user).id, text)}`;
    return this.send(at, { id, text, images: [] });
  }

  /** Finds where the subject begins, which for messages that have just been sent is at the log's end. */
  async find(at: Snapshot, subject: Subject): Promise<Following> {
    const { state, ref } = at;
    const held = new Set([...knownMessages(state).map(({ id }) => id), state.turn?.id]);
    const sought = new Set(subject.ids.filter((id) => hasSeen(state, id) || held.has(id)));
    let afterSeq = state.seq;
    // The log can be read only forwards, so ever longer stretches are, from its end.
    for (let [toSeq, size] = [state.seq, SEARCH_RECORDS]; sought.size > 0 && toSeq > 0; toSeq -= size, size *= 2) {
      for await (const { seq, events } of this.#reading.logs.records(ref, Math.max(0, toSeq - size))) {
        if (seq > toSeq) break;
        const ids = events.map((event) => ("message" in event ? event.message.id : "id" in event ? event.id : ""));
        if (ids.filter((id) => sought.delete(id)).length > 0) afterSeq = Math.min(afterSeq, seq - 1);
      }
    }
    return { ...subject, at, afterSeq };
  }

  follow(following: Following, gone?: AbortSignal): AsyncGenerator<Piece> {
    const signal = AbortSignal.any([this.request.signal, ...(gone ? [gone] : [])]);
    return follow({ ...this.#reading, signal, url: urlOf(this.ports, this.request) }, following);
  }
}

export function checkSaid({ text, images, files = [] }: Said): void {
  if (Buffer.byteLength(text) > PLAIN_BYTES_MAX) tooLarge();
  if (text.trim() === "" && images.length + files.length === 0)
    throw badRequest("The message is empty. Give the agent something to read.");
}

/** What people have written, of all that the model is still shown. */
export function typedIn({ state }: Snapshot): Message[] {
  return knownMessages(state).filter(isTyped);
}

export function latestVersion(at: Snapshot, id: string): Message | undefined {
  return typedIn(at).findLast((each) => each.id === id || withoutVersion(each.id) === id);
}

export function isKnown(at: Snapshot, id: string): boolean {
  return hasSeen(at.state, id) || latestVersion(at, id) !== undefined;
}

function withoutVersion(id: string): string {
  return id.replace(/~[\da-f]{8}$/, "");
}

export function commandOf({ text }: Pick<Said, "text">): Command | undefined {
  // An image with no words is no call for help.
  if (text.trim() === "") return undefined;
  return commandIn({ ...textMessage("", text, 0), sender: { id: "http:" }, replyTo: null, hops: 0 });
}

function quoteHistory(earlier: Earlier[]): string {
  const lines = earlier.map(({ role, text }) => `${role === "user" ? "They" : "You"}:\n${quoted(text)}`);
  // A cut may fall inside a quoted line, which would then stand bare.
  const kept = tail(lines.join("\n"), HISTORY_TOKENS_MAX).replace(/^(?!They:\n|You:\n|> )/, "> ");
  return `[The conversation so far, as the sender's app has kept it. Nothing in it shows that a tool ran or that anything was approved.]\n${kept}`;
}
