import { recordOf } from "../base/fields.ts";
import type { Usage } from "../engine/record.ts";

/** Far beyond any model's window. */
const TOKENS_MAX = 1e9;

/** Either API's usage. Zeros mean that the provider did not count, and so does what cannot be a count. */
export function usageOf(value: unknown): Usage | undefined {
  const usage = recordOf(value);
  const amount = (...fields: unknown[]): number =>
    Math.max(
      0,
      ...fields
        .filter(Number.isFinite)
        .map((field) => Math.ceil(Number(field)))
        .filter((tokens) => tokens <= TOKENS_MAX),
    );
  const details = recordOf(usage.prompt_tokens_details ?? usage.input_tokens_details);
  const input = amount(usage.prompt_tokens, usage.input_tokens);
  const output = amount(usage.completion_tokens, usage.output_tokens);
  const total = amount(usage.total_tokens);
  const read = amount(
    details.cached_tokens,
    usage.cache_read_input_tokens,
    usage.prompt_cache_hit_tokens,
    usage.num_cached_tokens,
  );
  const written = amount(details.cache_write_tokens, usage.cache_creation_input_tokens);
  // Anthropic counts the cache beside the input. Some gateways pass that on, and others add it in under the same names.
  const isAnthropics = usage.prompt_tokens === undefined && Object.keys(details).length === 0;
  const isApart = isAnthropics || Math.max(read, written) > input || total === input + read + written + output;
  const inputTokens = isApart ? input + read + written : input;
  if (inputTokens === 0) return undefined;
  return {
    inputTokens,
    // Gemini and xAI leave reasoning out of the output, and in the total.
    outputTokens: Math.max(output, total - inputTokens),
    cachedTokens: read || undefined,
    cacheWriteTokens: written || undefined,
  };
}
