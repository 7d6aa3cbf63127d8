import type { Opaque, Usage } from "../session/record.ts";

/** A call as the model made it. */
export interface ModelCall {
  providerId: string;
  tool: string;
  arguments: string;
  opaque?: Opaque;
}

/** A call carries its result, so a request cannot hold one without the other. */
export interface AnsweredCall extends ModelCall {
  id: string;
  result: string;
}

export type PromptMessage =
  { role: "user"; text: string } | { role: "assistant"; text: string; calls: AnsweredCall[]; opaque?: Opaque };

export interface ToolSpec {
  name: string;
  description: string;
  parameters: Readonly<Record<string, unknown>>;
}

/** A request in no provider's terms. */
export interface Prompt {
  purpose: "ask" | "read";
  system: string;
  messages: PromptMessage[];
  tools: ToolSpec[];
}

export interface ModelReply {
  kind: "reply";
  text: string;
  calls: ModelCall[];
  /** The model was cut off by its output limit or a filter. */
  cut: boolean;
  usage?: Usage;
  opaque?: Opaque;
}

export interface ModelFailure {
  kind: "failure";
  reason: string;
  /** Whether the same request may succeed later. */
  temporary: boolean;
  retryAfterMs?: number;
  usage?: Usage;
}

/** Makes one request, with no retry. It reports a failure and does not throw. */
export type Model = (prompt: Prompt, signal: AbortSignal) => Promise<ModelReply | ModelFailure>;
