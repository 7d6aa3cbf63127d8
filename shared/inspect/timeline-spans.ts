import { count } from "../base/text/cut.ts";
import { isRerun } from "../engine/inner-calls.ts";
import type { Message } from "../engine/input.ts";
import type { Outcome, Result } from "../engine/outcome.ts";
import type { Trace } from "../engine/provenance/source.ts";
import type { CallRequest, Event } from "../engine/record.ts";
import { denierOf } from "./chat-approvals.ts";
import { describeFile, filesIn } from "./files.ts";
import { nameOf } from "./names.ts";
import { type Known, preview, previewMessage } from "./timeline-known.ts";
import { noticeOf } from "./timeline-notices.ts";
import type { DeliverySpan, ModelSpan, NoticeSpan, Span, ToolSpan, WaitSpan } from "./timeline-types.ts";

type EventOf<Kind extends Event["kind"]> = Extract<Event, { kind: Kind }>;

const WAIT_ENDS: Event["kind"][] = ["approved", "reissued", "job-ended", "reading-started"];

/** Makes spans from the events that begin them, and completes them from those that follow. */
export class Spans {
  readonly #known: Known;
  /** Calls and replies by their ids. A wait by its call's id or, where a turn has only one, by its kind. */
  readonly #calls = new Map<string, ToolSpan>();
  readonly #replies = new Map<string, DeliverySpan>();
  readonly #waits = new Map<string, WaitSpan>();
  readonly #requests: ModelSpan[] = [];
  #command: { event: Event; atMs: number } | undefined;
  #preparingOn: readonly string[] = [];
  readonly #jobs = new Set<string>();
  /** The call of each request that is asked at a desk, by its code. */
  readonly #asked = new Map<string, string>();
  /** One notice stands for all of a trigger's events until their turn. */
  readonly #storms = new Map<string | undefined, { span: NoticeSpan; events: number }>();

  constructor(known: Known) {
    this.#known = known;
  }

  get isAnyOpen(): boolean {
    return [...this.#calls.values(), ...this.#replies.values(), ...this.#waits.values()].some(
      ({ endMs }) => endMs === undefined,
    );
  }

  /** `id` is the event's position. */
  begunBy(event: Event, atMs: number, id: string): Span[] {
    const callId = "callId" in event ? event.callId : undefined;
    const calledBy = this.#known.calls.get(callId ?? "")?.calledBy?.id;
    const spans = this.#begunBy(event, atMs, id);
    if (calledBy !== undefined) for (const span of spans) span.calledBy = calledBy;
    if (callId !== undefined) for (const span of spans) span.callId ??= callId;
    const heard = event.kind === "commanded" || event.kind === "edited" ? transcribed(event.message, atMs, id) : [];
    return [...heard, ...spans];
  }

  #begunBy(event: Event, atMs: number, id: string): Span[] {
    const at = { id, startMs: atMs };
    switch (event.kind) {
      case "spent":
      case "unanswered": {
        const text = "The step was delivered again, as after a crash.";
        const again: Span = { id: `${id}.0`, startMs: atMs, endMs: atMs, kind: "notice", topic: "retry", text };
        return [this.#request(event, atMs, id), ...(event.request === undefined ? [again] : [])];
      }
      case "answered":
      case "opened":
        return event.calls.map((call, index) => this.#call(call, atMs, `${id}.${index}`));
      case "called":
        return event.calls.flatMap((call, index) => (isRerun(call) ? [] : this.#call(call, atMs, `${id}.${index}`)));
      case "set-aside":
      case "reissued":
        return [this.#call(event.call, atMs, id)];
      case "job-reported": {
        // A script's job has no outcome of its own: it goes on as a call of this turn.
        const job = this.#calls.get(event.callId);
        if (job?.status === "running")
          Object.assign(job, { status: "ok", endMs: atMs, result: "It goes on in a later turn." });
        const call = this.#known.calls.get(event.callId) ?? {
          id: event.callId,
          tool: "background call",
          arguments: "",
        };
        return [this.#call(call, atMs, id)];
      }
      case "settled": {
        const { chunks } = event.result;
        if (chunks === undefined || this.#calls.has(event.callId)) return [];
        const text = `The reading of ${event.callId} ended after ${chunks.read} of ${count(chunks.total, "chunk")}.`;
        return [{ ...at, endMs: atMs, kind: "notice", topic: "other", text }];
      }
      case "joined":
        return event.messageIds.flatMap((messageId, index): Span[] => {
          const message = this.#known.messages.get(messageId);
          if (message === undefined) return [];
          const times = { startMs: Math.min(message.atMs, atMs), endMs: atMs };
          const wait: Span = {
            id: `${id}.${index}`,
            ...times,
            kind: "wait",
            on: "queue",
            text: previewMessage(message),
          };
          return [wait, ...transcribed(message, atMs, wait.id)];
        });
      case "preparing":
        this.#preparingOn = event.on;
        return [this.#wait("prepare", { ...at, kind: "wait", on: "prepare" })];
      case "held":
        return event.isHeld ? [this.#wait("pause", { ...at, kind: "wait", on: "pause" })] : [];
      case "approval-asked": {
        const text = this.#known.calls.get(event.callId)?.tool ?? event.callId;
        const { expiresAtMs, approvers } = event.approval;
        const terms = { expiresAtMs, ...(approvers && { approvers }) };
        return [this.#wait(event.callId, { ...at, kind: "wait", on: "approval", text, ...terms })];
      }
      case "parked":
        // A sub-agent's news of what it waits for is no new wait.
        return this.#waits.has(event.callId)
          ? []
          : [this.#wait(event.callId, { ...at, kind: "wait", ...this.#parked(event) })];
      case "triggered":
        return this.#storm(event, atMs, id);
      case "model-failed":
        return [
          this.#wait("backoff", { ...at, endMs: event.retryAtMs, kind: "wait", on: "backoff", text: event.reason }),
        ];
      case "said":
        return [this.#reply(event, atMs, id)];
      default: {
        const notice = noticeOf(event);
        const files = event.kind === "gave" && { files: filesIn(event) };
        return notice ? [{ ...at, endMs: atMs, kind: "notice", topic: notice[0], text: notice[1], ...files }] : [];
      }
    }
  }

  update(event: Event, atMs: number): void {
    if (event.kind === "commanded") this.#command = { event, atMs };
    if (event.kind === "answered") this.#wrote(({ purpose }) => purpose === "ask", event.text);
    if (event.kind === "compacted") this.#wrote(({ purpose }) => purpose === "compact", event.summary);
    if (event.kind === "noted") this.#wrote(({ batch }) => batch?.from === event.note.from, event.note.text);
    if (event.kind === "held" && !event.isHeld) this.#endWait("pause", atMs);
    if (event.kind === "sent" || event.kind === "send-failed") this.#updateReply(event, atMs);
    if (event.kind === "rejected") this.#wrote(({ purpose }) => purpose === "ask", event.text);
    if ("callId" in event && event.kind !== "hooked") this.#updateCall(event, atMs);
    if (event.kind === "batched") this.#storms.delete(event.trigger);
    if (event.kind === "posted" && event.post.errand?.kind === "ask") {
      const { code, approvers } = event.post.errand;
      const wait = this.#waits.get(this.#asked.get(code) ?? "");
      if (wait !== undefined && approvers !== undefined) wait.approvers = approvers;
    }
    if (event.kind === "prepared") {
      this.#preparingOn = this.#preparingOn.filter((queue) => event.on !== undefined && queue !== event.on);
      if (this.#preparingOn.length === 0) this.#endWait("prepare", atMs);
    }
    if (event.kind === "turn-ended") {
      this.#requests.length = 0;
      for (const key of this.#waits.keys()) if (!this.#jobs.has(key)) this.#endWait(key, atMs);
    }
  }

  #request(event: EventOf<"spent" | "unanswered">, atMs: number, id: string): ModelSpan {
    const { purpose, role, request } = event;
    const failure =
      request === undefined ? "A request may have been lost in a crash, and is charged." : request.failure;
    const span: ModelSpan = {
      id,
      kind: "model",
      purpose,
      role,
      startMs: request?.atMs ?? atMs,
      endMs: request === undefined ? atMs : request.atMs + request.ms,
      ...(request && { address: id }),
      ...(request?.batch && { batch: { from: request.batch[0], to: request.batch[1] } }),
      ...(event.kind === "spent" && { usage: event.usage, ...(event.isEstimate && { isEstimate: true }) }),
      ...(failure !== undefined && { failure }),
    };
    if (failure === undefined) this.#requests.push(span);
    return span;
  }

  #parked({
    callId,
    parked,
  }: EventOf<"parked">): Pick<WaitSpan, "on" | "text" | "session" | "expiresAtMs" | "approvers"> {
    const tool = this.#known.calls.get(callId)?.tool ?? callId;
    if (parked.on === "agent") return { on: "sub-agent", text: tool, session: parked.session };
    const expiresAtMs = parked.untilMs;
    if (parked.on === "event")
      return { on: "event", text: `${tool}: ${preview(parked.key ?? "its callback")}`, expiresAtMs };
    this.#asked.set(parked.code, callId);
    const { code, desk, isOwn } = parked;
    const session = isOwn || desk.toPerson ? undefined : desk.session;
    const approvers = !isOwn && desk.toPerson ? [desk.session] : undefined;
    return {
      on: "approval",
      text: `${tool}: #${code}`,
      expiresAtMs,
      ...(session && { session }),
      ...(approvers && { approvers }),
    };
  }

  #storm({ message }: EventOf<"triggered">, atMs: number, id: string): Span[] {
    const trigger = message.run?.schedule;
    const span: NoticeSpan = { id, startMs: atMs, endMs: atMs, kind: "notice", topic: "other", text: "" };
    const storm = this.#storms.get(trigger) ?? { span, events: 0 };
    this.#storms.set(trigger, storm);
    const events = ++storm.events === 1 ? "An event" : count(storm.events, "event");
    storm.span.text = `${events} of ${trigger?.replace("/", " ")}${storm.events > 1 ? ", the latest" : ""}: ${previewMessage(message)}`;
    return storm.span === span ? [span] : [];
  }

  #wrote(isTheOne: (span: ModelSpan) => boolean, text: string): void {
    const index = this.#requests.findLastIndex(isTheOne);
    const [span] = index === -1 ? [] : this.#requests.splice(index, 1);
    if (span !== undefined && text !== "") span.text = preview(text);
  }

  #call(call: Pick<CallRequest, "id" | "tool" | "arguments" | "calledBy">, startMs: number, id: string): ToolSpan {
    const about = { callId: call.id, tool: call.tool, arguments: preview(call.arguments) };
    const span: ToolSpan = { id, kind: "tool", startMs, ...about, status: "running", hasOutput: false };
    if (call.calledBy !== undefined) span.calledBy = call.calledBy.id;
    this.#calls.set(call.id, span);
    return span;
  }

  #updateCall(event: Extract<Event, { callId: string }>, atMs: number): void {
    const wait = this.#waits.get(event.callId);
    if (wait !== undefined && event.kind === "approved") wait.text += `, approved by ${nameOf(event.by)}`;
    const denier = this.#command?.atMs === atMs && denierOf(event, this.#command.event);
    if (wait?.on === "approval" && denier) wait.text += `, denied by ${nameOf(denier)}`;
    if (event.kind === "job-started") this.#jobs.add(event.callId);
    if (event.kind === "job-ended") this.#jobs.delete(event.callId);
    // A job is settled with a word that it has begun, and may wait on.
    const isOver = event.kind === "settled" ? !this.#jobs.has(event.callId) : WAIT_ENDS.includes(event.kind);
    if (isOver) this.#endWait(event.callId, atMs);
    const span = this.#calls.get(event.callId);
    if (span === undefined) return;
    if (span.status === "awaiting-approval") Object.assign(span, { startMs: atMs, status: "running" });
    const end = (status: ToolSpan["status"], hasOutput: boolean, result?: string): void => {
      Object.assign(span, { status, hasOutput, endMs: span.endMs ?? atMs }, result && { result: preview(result) });
    };
    if (event.kind === "traced" && event.provenance.traces?.length)
      span.sources = event.provenance.traces.map(sourceOf);
    if (event.kind === "approval-asked") span.status = "awaiting-approval";
    else if (event.kind === "reissued")
      end("refused", false, "Its tool had changed, so it was put to the new version.");
    else if (event.kind === "job-started") span.isBackground = true;
    else if (event.kind === "job-ended") {
      const { status, results, chunks, closing } = event.outcome;
      end(status, (results ?? chunks ?? closing) !== undefined, outcomeText(event.outcome));
    } else if (event.kind === "reading-started") {
      end(event.reading.status, true);
      span.chunks ??= { read: 0, total: event.reading.chunks };
    } else if (event.kind === "noted" && span.chunks !== undefined) {
      span.chunks.read = Math.min(span.chunks.total, span.chunks.read + event.note.values);
    } else if (event.kind === "settled" && !span.isBackground) {
      const { status, stored, chunks } = event.result;
      end(status, stored !== undefined, resultText(event.result));
      if (chunks !== undefined) span.chunks = { ...chunks };
    }
  }

  #wait(key: string, span: WaitSpan): WaitSpan {
    this.#waits.set(key, span);
    return span;
  }

  #endWait(key: string, atMs: number): void {
    const span = this.#waits.get(key);
    if (span !== undefined) span.endMs = Math.min(span.endMs ?? atMs, atMs);
    this.#waits.delete(key);
  }

  #reply(
    { reply: { id: replyId, to, text, files, error } }: EventOf<"said">,
    startMs: number,
    id: string,
  ): DeliverySpan {
    const span: DeliverySpan = {
      id,
      kind: "delivery",
      startMs,
      ...(to === null ? { endMs: startMs, status: "sent" } : { channel: to.channel, status: "sending" }),
      text: preview(text),
      ...(files && { files: files.map(describeFile) }),
      parts: 0,
      failures: [],
      ...(error !== undefined && { error }),
    };
    this.#replies.set(replyId, span);
    return span;
  }

  #updateReply(event: EventOf<"sent" | "send-failed">, endMs: number): void {
    const span = this.#replies.get(event.replyId);
    if (span === undefined) return;
    if (event.kind === "sent") span.parts += 1;
    else span.failures.push(event.reason);
    const isOver = event.kind === "sent" ? event.last : event.retryAtMs === undefined;
    if (isOver) Object.assign(span, { endMs, status: event.kind === "sent" ? "sent" : "failed" });
  }
}

function transcribed({ transcription }: Message, atMs: number, id: string): NoticeSpan[] {
  if (transcription === undefined) return [];
  const { seconds, inputTokens, outputTokens } = transcription;
  const text = `${count(Math.ceil(seconds), "second")} of sound, counted as ${count(inputTokens + outputTokens, "token")}.`;
  return [{ id: `${id}.heard`, startMs: atMs, endMs: atMs, kind: "notice", topic: "transcription", text }];
}

function sourceOf({ path, shown, source, digest }: Trace): NonNullable<ToolSpan["sources"]>[number] {
  const isTrusted = digest === undefined;
  return { text: `${path} ${JSON.stringify(shown)} ${isTrusted ? "comes from " : ""}${source}`, isTrusted };
}

function resultText({ passages }: Result): string {
  return passages.map(({ text }) => text).join("\n\n");
}

/** Only what the record itself holds. Output that is in pages takes `readOutput`. */
function outcomeText({ results, closing, problem }: Outcome): string {
  const inline = results?.pages.length === 0 ? results.tail.map(({ text }) => text) : [];
  return [...inline, closing?.text, problem].filter(Boolean).join("\n\n");
}
