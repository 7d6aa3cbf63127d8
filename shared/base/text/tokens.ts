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

/** No tokenizer makes fewer of a text: seven characters a token, three of Chinese or Japanese, and a run of marks as one. */
export function leastTokens(text: string): number {
  const plain = text.replace(/[^\p{L}\p{M}\p{N}]+|(.)\1{3,}/gu, " ");
  const dense = plain.length - plain.replace(/[\u3040-\u9fff]+/g, "").length;
  return Math.floor((plain.length - dense) / 7 + dense / 3);
}

export function sum<T>(items: readonly T[], measure: (item: T) => number): number {
  return items.reduce((total, item) => total + measure(item), 0);
}
