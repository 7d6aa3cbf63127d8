/** No text has more UTF-16 units than this for each estimated token. */
export const CHARS_PER_TOKEN_MAX = 3.5;

/**
 * A cautious estimate that needs no tokenizer: 3.5 bytes a token, as in source code, and a surcharge on
 * multi-byte text that brings a Chinese character to 1.1 tokens.
 */
export function estimateTokens(text: string): number {
  const bytes = Buffer.byteLength(text);
  return Math.ceil(bytes / CHARS_PER_TOKEN_MAX + (bytes - text.length) / 8);
}

export function sum<T>(items: readonly T[], measure: (item: T) => number): number {
  return items.reduce((total, item) => total + measure(item), 0);
}
