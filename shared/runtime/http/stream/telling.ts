import { parseOrUndefined } from "../../../base/json.ts";
import { abridge } from "../../../base/text/cut.ts";
import { isTooDeep } from "../../../base/text/nesting.ts";
import { commandIn } from "../../../engine/commands.ts";
import { isRerun } from "../../../engine/inner-calls.ts";
import type { Event, LogRecord, Reply, Usage } from "../../../engine/record.ts";
import type { Linker } from "../../../engine/stored-file.ts";
import { linked } from "../../../engine/view.ts";
import type { Failure, Piece } from "./pieces.ts";

/** What a stream tells of: the answer to these messages, or a turn that began without one. */
export interface Subject {
  ids: readonly string[];
  /** Calls that the client has from an earlier stream, whose results it awaits. */
  callIds?: readonly string[];
  /** Only the client says that the messages were sent. */
  isUnsure?: boolean;
}

export const RESULT_TOKENS_MAX = 2000;

/** Turns a session's records, and the drafts between them, into the pieces that concern one subject. It does no I/O. */
export class Telling {
  /** Before its messages are admitted, while they wait for a turn, during that turn, and after. */
  phase: "queued" | "waiting" | "answering" | "over" = "queued";
  failure: Failure | undefined;
  output: unknown;
  readonly usage: Usage = { inputTokens: 0, outputTokens: 0 };
  /** The calls that the client knows of and has no result for. */
  readonly open: Set<string>;
  /** What the client has been sent of the model's draft. */
  drafted = "";
  /** Set before any record that has files. */
  linker: Linker | undefined;
  readonly #unseen: Set<string>;
  readonly #waiting = new Set<string>();
  readonly #said: string[] = [];
  readonly #isDiscreet: boolean;
  /** What was said as the messages arrived. It is for them only if they go no further. */
  #greeting: Reply[] = [];
  #hasStep = false;
  #texts = 0;
  #files = 0;

  /** With `isDiscreet`, no call's input or result is told, since those would get past `beforeReply`. */
  constructor({ ids, callIds }: Subject, isDiscreet: boolean) {
    [this.#unseen, this.open, this.#isDiscreet] = [new Set(ids), new Set(callIds), isDiscreet];
  }

  get hasAll(): boolean {
    return this.#unseen.size === 0;
  }

  *record({ events }: LogRecord): Generator<Piece> {
    const isAsking = events.some(({ kind }) => kind === "approval-asked");
    let isOurs = false;
    for (const event of events) {
      if (this.#arrives(event)) isOurs = true;
      else if (this.phase === "answering" || (isOurs && this.phase === "over")) yield* this.#tell(event, isAsking);
      else if (isOurs && event.kind === "said") this.#greeting.push(event.reply);
      this.#advance(event);
    }
  }

  /** The answer so far. One that is a beginning of what the client has, or of what was said before, may yet agree with it. */
  *draft(text: string): Generator<Piece> {
    if ([this.drafted, ...this.#said].some((known) => known.startsWith(text))) return;
    if (!text.startsWith(this.drafted)) yield* this.#retract();
    yield* this.#step();
    yield { kind: "text", id: this.#textId, delta: text.slice(this.drafted.length) };
    this.drafted = text;
  }

  /** Before the stream's end. */
  *close(): Generator<Piece> {
    yield* this.#endText();
    for (const reply of this.phase === "waiting" ? this.#greeting : []) yield* this.#say(reply, false);
  }

  #arrives(event: Event): boolean {
    const id = "message" in event ? event.message.id : event.kind === "turn-started" ? event.id : "";
    if (!this.#unseen.delete(id)) return false;
    if (event.kind === "received") this.#waiting.add(id);
    if (this.phase === "answering") return true;
    // A command has no turn of its own, but one that acts on a turn is followed by what comes of that.
    const acts = event.kind === "commanded" && ["approve", "deny"].includes(commandIn(event.message)?.name ?? "");
    this.phase = event.kind === "turn-started" || acts ? "answering" : this.#waiting.size > 0 ? "waiting" : "over";
    return true;
  }

  #advance(event: Event): void {
    const rest = (): void => {
      this.phase = this.#waiting.size > 0 ? "waiting" : "over";
    };
    if (event.kind === "joined" && event.messageIds.filter((id) => this.#waiting.delete(id)).length > 0)
      this.phase = "answering";
    const dropped = event.kind === "withdrawn" ? [event.messageId] : event.kind === "released" ? event.messageIds : [];
    if (dropped.filter((id) => this.#waiting.delete(id)).length > 0 && this.phase === "waiting") rest();
    if (event.kind === "turn-ended" && this.phase === "answering") rest();
  }

  *#tell(event: Event, isAsking: boolean): Generator<Piece> {
    switch (event.kind) {
      case "spent":
        this.usage.inputTokens += event.usage.inputTokens;
        this.usage.outputTokens += event.usage.outputTokens;
        if (event.purpose === "ask") yield* this.#step();
        return;
      case "said":
        return yield* this.#say(event.reply, isAsking && event.reply.buttons !== undefined);
      case "answered":
        // The turn goes on, so an error that was said meanwhile was about something else.
        this.failure = undefined;
        // A last answer is said after this, and words beside calls before.
        if (event.calls.length > 0) yield* this.#retract();
        this.#hasStep = event.calls.length === 0;
        for (const call of event.calls) yield this.#call(call.id, call.tool, call.arguments);
        return;
      case "called":
        for (const call of event.calls) if (!isRerun(call)) yield this.#call(call.id, call.tool, call.arguments);
        return;
      case "approved":
        if (this.open.has(event.callId)) yield { kind: "progress", id: event.callId, status: "approved" };
        return;
      case "reissued":
        if (this.open.delete(event.callId))
          yield { kind: "result", id: event.callId, status: "cancelled", text: "The tool has changed." };
        yield this.#call(event.call.id, event.call.tool, event.call.arguments);
        return;
      case "settled": {
        if (!this.open.delete(event.callId)) return;
        const { status, passages } = event.result;
        const text = this.#isDiscreet
          ? status
          : abridge(passages.map(({ text }) => text).join("\n\n"), RESULT_TOKENS_MAX) || status;
        yield { kind: "result", id: event.callId, status, text };
        return;
      }
      case "stopping":
        // People expect what they have read to stay when they stop an answer.
        return yield* this.#endText();
      case "turn-ended":
        return yield* this.#retract(this.failure);
    }
  }

  #call(id: string, tool: string, json: string): Piece {
    this.open.add(id);
    const input = this.#isDiscreet || isTooDeep(json) ? {} : (parseOrUndefined(json) ?? {});
    return { kind: "call", id, tool, input };
  }

  *#say(reply: Reply, isRequest: boolean): Generator<Piece> {
    if (reply.text !== "") yield* this.#sayWords(reply, isRequest);
    for (const file of linked(reply.files, this.linker)) yield { kind: "file", id: `file-${this.#files++}`, ...file };
  }

  *#sayWords({ text, typed, error }: Reply, isRequest: boolean): Generator<Piece> {
    if (error !== undefined) {
      this.failure = { code: error, message: text };
      return;
    }
    if (!text.startsWith(this.drafted)) yield* this.#retract();
    if (text !== this.drafted)
      yield { kind: "text", id: this.#textId, delta: text.slice(this.drafted.length), isRequest };
    this.drafted = text;
    this.#said.push(text);
    this.output = typed === undefined ? this.output : JSON.parse(typed);
    yield* this.#endText();
  }

  *#step(): Generator<Piece> {
    if (!this.#hasStep) yield { kind: "step" };
    this.#hasStep = true;
  }

  *#endText(last: Piece = { kind: "text-end", id: this.#textId }): Generator<Piece> {
    if (this.drafted === "") return;
    yield last;
    this.drafted = "";
    this.#texts += 1;
  }

  #retract(failure?: Failure): Generator<Piece> {
    return this.#endText({ kind: "retract", id: this.#textId, failure });
  }

  get #textId(): string {
    return String(this.#texts);
  }
}
