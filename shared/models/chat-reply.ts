import type { ModelSettings } from "../agent/model-settings.ts";
import { argumentsOf, listOf, recordOf, stringOf } from "../base/fields.ts";
import { isRecord } from "../base/options.ts";
import { failure, type ModelCall, type ModelFailure, type ModelReply } from "../engine/model.ts";
import type { Usage } from "../engine/record.ts";
import type { ReplyReader } from "./adapter.ts";
import { failureOf } from "./failure.ts";
import { usageOf } from "./usage.ts";

/** A reason that is in neither list is not taken for a complete reply. */
const FINISHED = [
  "",
  "stop",
  "tool_calls",
  "function_call",
  "eos",
  "eos_token",
  "end_turn",
  "stop_sequence",
  "tool_use",
];
const CUT = [
  "length",
  "max_tokens",
  "model_length",
  "model_context_window_exceeded",
  "content_filter",
  "sensitive",
  "refusal",
];

/** Builds a Chat Completions reply from a stream's chunks, or from one whole body. */
export class ChatReply implements ReplyReader {
  readonly #settings: ModelSettings;
  readonly #calls: (ModelCall & { index: unknown })[] = [];
  readonly #echo: Record<string, unknown> = {};
  readonly #details: Record<string, unknown>[] = [];
  #text = "";
  #finishReason = "";
  #hasChoice = false;
  #usage: Usage | undefined;
  failure: ModelFailure | undefined;

  constructor(settings: ModelSettings) {
    this.#settings = settings;
  }

  add(chunk: unknown, isWhole: boolean): string {
    const { error, usage, choices, x_groq: groq, object } = recordOf(Array.isArray(chunk) ? chunk[0] : chunk);
    const [choice = {}] = listOf(choices);
    if (error || choice.error || object === "error")
      this.failure ??= failureOf(undefined, error || choice.error || chunk);
    this.#usage = usageOf(usage ?? recordOf(groq).usage) ?? this.#usage;
    this.#finishReason = stringOf(choice.finish_reason).toLowerCase() || this.#finishReason;

    // Some streams repeat the whole message beside the last delta, and some bodies carry an empty delta.
    const message = isWhole ? (choice.message ?? choice.delta) : (choice.delta ?? choice.message);
    if (!isRecord(message)) return "";
    this.#hasChoice = true;
    const delta = contentOf(message.content) + stringOf(message.refusal);
    this.#text += delta;
    this.#addReasoning(message, isWhole);
    const legacy = Object.values(recordOf(message.function_call)).some(Boolean)
      ? [{ index: 0, function: message.function_call }]
      : [];
    const calls = listOf(message.tool_calls);
    for (const call of calls.length > 0 ? calls : legacy) this.#addCall(call, isWhole);
    return delta;
  }

  end(isComplete: boolean): ModelReply | ModelFailure {
    const [usage, reason, provider] = [this.#usage, this.#finishReason, this.#settings.identity];
    if (this.failure !== undefined) return { ...this.failure, usage };
    if (!this.#hasChoice || !(isComplete || reason !== ""))
      return { ...failure("busy", "the reply ended before it was complete"), usage };
    // Gemini adds a cause, as in "content_filter: RECITATION".
    const cut = CUT.includes(reason.replace(/:.*/, ""));
    if (!FINISHED.includes(reason) && !cut)
      return { ...failure(/malformed/.test(reason) ? "garbled" : "busy", `the reply ended with "${reason}"`), usage };
    const calls = this.#calls.filter((call) => call.tool || call.arguments).map(({ index: _index, ...call }) => call);
    const fields = this.#details.length === 0 ? this.#echo : { ...this.#echo, reasoning_details: this.#details };
    return { kind: "reply", text: this.#text, calls, cut, usage, opaque: { provider, fields } };
  }

  #addReasoning(message: Record<string, unknown>, isWhole: boolean): void {
    // Many servers send `reasoning`, and only these two are known to take it back.
    const takesItBack = ["ollama", "vllm"].includes(this.#settings.provider ?? "");
    for (const field of takesItBack ? ["reasoning_content", "reasoning"] : ["reasoning_content"]) {
      if (typeof message[field] === "string") this.#echo[field] = stringOf(this.#echo[field]) + message[field];
    }
    if (isRecord(message.extra_content)) this.#echo.extra_content = message.extra_content;
    for (const detail of listOf(message.reasoning_details)) {
      // A stream sends one block's text in pieces, and its signature last.
      const [open, field] = [this.#details.at(-1), detail.type === "reasoning.summary" ? "summary" : "text"];
      if (
        isWhole ||
        open === undefined ||
        open.type !== detail.type ||
        open.index !== detail.index ||
        "data" in detail
      ) {
        this.#details.push(detail);
      } else {
        const given = Object.entries(detail).filter(([, value]) => value !== null && value !== "");
        Object.assign(open, Object.fromEntries(given), { [field]: stringOf(open[field]) + stringOf(detail[field]) });
      }
    }
  }

  /** Pieces of one call share an index. Where there is none, or it is reused, a second name marks a new call. */
  #addCall(piece: Record<string, unknown>, isWhole: boolean): void {
    const { name, arguments: args } = recordOf(piece.function);
    const [id, index] = [stringOf(piece.id), piece.index ?? undefined];
    const byId = id !== "" && !name ? this.#calls.findLast((call) => call.providerId === id) : undefined;
    const open =
      index === undefined ? (byId ?? this.#calls.at(-1)) : this.#calls.findLast((call) => call.index === index);
    const isNamedAgain = stringOf(name) !== "" && Boolean(open?.tool);
    // Few pieces have a name. To look at the arguments so far for each of the others would take quadratic time.
    const isSecondObject = isNamedAgain && argumentsOf(args).startsWith("{") && open?.arguments.trimEnd().endsWith("}");
    const hasOtherId = id === "" ? index === undefined : id !== open?.providerId;
    const isAnother = isNamedAgain && (isSecondObject || hasOtherId || name !== open?.tool);
    const call: ModelCall & { index: unknown } =
      isWhole || isAnother || !open ? { index, providerId: "", tool: "", arguments: "" } : open;
    if (call !== open) this.#calls.push(call);
    call.providerId ||= id;
    call.tool ||= stringOf(name);
    call.arguments += argumentsOf(args);
    if (isRecord(piece.extra_content))
      call.opaque = { provider: this.#settings.identity, fields: { extra_content: piece.extra_content } };
  }
}

/** Content is a string or, from some providers, a list of parts of which only `text` is meant to be read. */
function contentOf(content: unknown): string {
  return (
    stringOf(content) +
    listOf(content)
      .map((part) => (part.type === "text" ? stringOf(part.text) : ""))
      .join("")
  );
}
