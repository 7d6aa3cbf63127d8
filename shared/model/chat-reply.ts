import { isRecord } from "../agent/options.ts";
import type { Opaque, Usage } from "../session/record.ts";
import { failureOf, temporaryFailure } from "./failure.ts";
import type { ModelCall, ModelFailure, ModelReply } from "./model.ts";

const CUT = ["length", "content_filter"];
const INTERRUPTED = ["error", "aborted", "insufficient_system_resource"];

/** Builds a reply from a stream's chunks, or from one whole body. It trusts no field to be there or to have its type. */
export class ChatReply {
  readonly #provider: string;
  readonly #calls: (ModelCall & { index: unknown })[] = [];
  #text = "";
  #reasoning: string | undefined;
  #finishReason = "";
  #hasChoice = false;
  #usage: Usage | undefined;
  #failure: ModelFailure | undefined;

  constructor(provider: string) {
    this.#provider = provider;
  }

  add(chunk: unknown): void {
    const { error, usage, choices } = recordOf(chunk);
    const choice = recordOf(listOf(choices)[0]);
    if (error || choice.error) this.#failure ??= failureOf(undefined, error || choice.error);
    const { prompt_tokens: inputTokens, completion_tokens: outputTokens } = recordOf(usage);
    if (typeof inputTokens === "number" && inputTokens > 0) {
      this.#usage = { inputTokens, outputTokens: typeof outputTokens === "number" ? outputTokens : 0 };
    }
    this.#finishReason = stringOf(choice.finish_reason) || this.#finishReason;

    const message = choice.delta ?? choice.message;
    if (!isRecord(message)) return;
    this.#hasChoice = true;
    this.#text += contentOf(message.content) + stringOf(message.refusal);
    if (typeof message.reasoning_content === "string")
      this.#reasoning = (this.#reasoning ?? "") + message.reasoning_content;
    for (const call of listOf(message.tool_calls)) this.#addCall(recordOf(call), message === choice.message);
  }

  /** `isWhole` says that the body was read to its proper end. A stream may also stop early without an error. */
  end(isWhole: boolean): ModelReply | ModelFailure {
    const usage = this.#usage;
    if (this.#failure !== undefined) return { ...this.#failure, usage };
    if (!this.#hasChoice || INTERRUPTED.includes(this.#finishReason) || !(isWhole || this.#finishReason !== "")) {
      return { ...temporaryFailure("the reply ended before it was complete"), usage };
    }
    const calls = this.#calls.map(({ providerId, tool, arguments: args, opaque }) => ({
      providerId: providerId.toWellFormed(),
      tool: tool.toWellFormed(),
      arguments: args.toWellFormed(),
      opaque,
    }));
    const opaque = this.#opaque("reasoning_content", this.#reasoning?.toWellFormed());
    return {
      kind: "reply",
      text: this.#text.toWellFormed(),
      calls,
      cut: CUT.includes(this.#finishReason),
      usage,
      opaque,
    };
  }

  /** Pieces of one call share an index. Where there is none, or it is reused, a new id marks a new call. */
  #addCall(piece: Record<string, unknown>, isWhole: boolean): void {
    const { name, arguments: args } = recordOf(piece.function);
    const [id, index] = [stringOf(piece.id), piece.index ?? undefined];
    const open = this.#calls.findLast((call) => index === undefined || call.index === index);
    const isNamedAgain = stringOf(name) !== "" && Boolean(open?.tool);
    const isAnother = isNamedAgain && (id === "" ? index === undefined : id !== open?.providerId);
    const call =
      isWhole || isAnother || !open ? { index, providerId: "", tool: "", arguments: "", opaque: undefined } : open;
    if (call !== open) this.#calls.push(call);
    call.providerId ||= id;
    call.tool ||= stringOf(name);
    call.arguments += isRecord(args) ? JSON.stringify(args) : stringOf(args);
    call.opaque = this.#opaque("extra_content", piece.extra_content) ?? call.opaque;
  }

  #opaque(field: string, value: unknown): Opaque | undefined {
    return value === undefined || value === null ? undefined : { provider: this.#provider, fields: { [field]: value } };
  }
}

/** Content is a string or, from some providers, a list of parts of which only `text` is meant to be read. */
function contentOf(content: unknown): string {
  const parts = listOf(content).map(recordOf);
  return stringOf(content) + parts.map((part) => (part.type === "text" ? stringOf(part.text) : "")).join("");
}

function recordOf(value: unknown): Record<string, unknown> {
  return isRecord(value) ? value : {};
}

function listOf(value: unknown): unknown[] {
  return Array.isArray(value) ? value : [];
}

function stringOf(value: unknown): string {
  return typeof value === "string" ? value : "";
}
