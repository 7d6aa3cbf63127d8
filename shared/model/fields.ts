import { isRecord } from "../agent/options.ts";
import type { Usage } from "../session/record.ts";

// A provider's reply is trusted for no field to be there, or to have its type.

export function recordOf(value: unknown): Record<string, unknown> {
  return isRecord(value) ? value : {};
}

export function listOf(value: unknown): Record<string, unknown>[] {
  return Array.isArray(value) ? value.filter(isRecord) : [];
}

export function stringOf(value: unknown): string {
  return typeof value === "string" ? value : "";
}

/** Some servers send arguments as an object, and not as its text. */
export function argumentsOf(value: unknown): string {
  return isRecord(value) ? JSON.stringify(value) : stringOf(value);
}

/** Either API's usage. Zeros mean that the provider did not count. */
export function usageOf(value: unknown): Usage | undefined {
  const usage = recordOf(value);
  const amount = (...fields: unknown[]): number => Math.max(0, ...fields.filter(Number.isFinite).map(Number));
  const inputTokens = amount(usage.prompt_tokens, usage.input_tokens);
  if (inputTokens === 0) return undefined;
  // Gemini and xAI leave reasoning out of the output, and in the total.
  const outputTokens = amount(usage.completion_tokens, usage.output_tokens, Number(usage.total_tokens) - inputTokens);
  const details = recordOf(usage.prompt_tokens_details ?? usage.input_tokens_details);
  return {
    inputTokens,
    outputTokens,
    cachedTokens: amount(details.cached_tokens) || undefined,
    cacheWriteTokens: amount(details.cache_write_tokens) || undefined,
  };
}
