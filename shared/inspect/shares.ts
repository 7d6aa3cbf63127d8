import type { Tokens } from "./cost.ts";

export type Split = "person" | "model" | "tool" | "cause";

/** One person's part of the bill, or one model's, tool's or cause's. Its `dollars` are for the requests that have a price. */
export interface Share extends Tokens {
  name: string;
  unpricedTokens: number;
  /** Only those on which it spent. */
  days: Record<string, { tokens: number; dollars: number }>;
}

const COUNTS = ["inputTokens", "cachedTokens", "cacheWriteTokens", "outputTokens"] as const;

/** The dearest first and, where prices do not tell, the one with most tokens. */
export function byCost(a: Tokens, b: Tokens): number {
  return (b.dollars ?? 0) - (a.dollars ?? 0) || b.inputTokens + b.outputTokens - a.inputTokens - a.outputTokens;
}

export class Shares {
  readonly #all = new Map<string, Share>();

  /** Several names share a request equally, in whole tokens that add up to it. */
  add(names: readonly string[], day: string, spent: Tokens): void {
    for (const [index, name] of names.entries()) {
      const part = (amount = 0): number => Math.floor((amount + index) / names.length);
      const empty = { name, inputTokens: 0, cachedTokens: 0, outputTokens: 0, unpricedTokens: 0, days: {} };
      const share: Share = this.#all.get(name) ?? empty;
      const [tokens, dollars] = [
        part(spent.inputTokens) + part(spent.outputTokens),
        (spent.dollars ?? 0) / names.length,
      ];
      for (const field of COUNTS) if (spent[field]) share[field] = (share[field] ?? 0) + part(spent[field]);
      if (spent.dollars === undefined) share.unpricedTokens += tokens;
      else share.dollars = (share.dollars ?? 0) + dollars;
      const before = share.days[day] ?? { tokens: 0, dollars: 0 };
      share.days[day] = { tokens: before.tokens + tokens, dollars: before.dollars + dollars };
      this.#all.set(name, share);
    }
  }

  ranked(): Share[] {
    return [...this.#all.values()].sort((a, b) => byCost(a, b) || (a.name < b.name ? -1 : 1));
  }
}
