import type { ModelRole, Prompt } from "../engine/model.ts";
import type { Stretch } from "../engine/prompt/layout.ts";
import type { Usage } from "../engine/record.ts";

export type { Source } from "../engine/prompt/layout.ts";

export interface Segment extends Stretch {
  /** The segments that share this number, joined with nothing between, are one message as the model received it. */
  message: number;
  /**
   * That message's. A `definition` is one tool as JSON, a `call` one call's arguments, and a `tool` its result.
   * `reasoning` is the JSON that a provider wanted back, which goes to no other provider.
   */
  role: "definition" | "system" | "user" | "assistant" | "reasoning" | "call" | "tool";
  /** Estimated, with its images. */
  tokens: number;
  /** The media types of the images that went with it. */
  images?: string[];
  /** It belongs to an earlier turn. */
  isPast?: true;
  /** It shows less than there is, and `readOutput` with its `callId` has the rest. */
  isCollapsed?: true;
}

export interface PromptView {
  address: string;
  purpose: Prompt["purpose"];
  role: ModelRole;
  startMs: number;
  durationMs: number;
  /** By the digest in the log. If false, the agent's code has changed since, and `warning` says so for a person. */
  isExact: boolean;
  warning?: string;
  /** The model's window, and how much of that the session would fill with a prompt, in estimated tokens. */
  windowTokens: number;
  promptTokensMax: number;
  /** The segments, and the framing around each message. */
  estimatedTokens: number;
  /** As the provider reported it or, with `isEstimate`, as it was charged. A failure may have none. */
  usage?: Usage;
  isEstimate?: true;
  failure?: string;
  segments: Segment[];
}
