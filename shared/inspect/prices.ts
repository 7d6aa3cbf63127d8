import { type Agent, modelsOf } from "../agent/define-agent.ts";
import type { Used } from "../engine/state.ts";

/** At the prices that the agent has now. Undefined unless it has them for each model that was used. */
export function dollarsFor(agent: Agent, used: readonly Used[]): number | undefined {
  if (!modelsOf(agent).some(({ prices }) => prices !== undefined)) return undefined;
  let dollars = 0;
  for (const { role, usage } of used) {
    const { prices } = agent[role] ?? {};
    if (prices === undefined) return undefined;
    const { input, output, cachedInput = input, cacheWrite = input } = prices;
    const { inputTokens, outputTokens, cachedTokens = 0, cacheWriteTokens = 0 } = usage;
    const plain = Math.max(0, inputTokens - cachedTokens - cacheWriteTokens) * input;
    dollars += (plain + cachedTokens * cachedInput + cacheWriteTokens * cacheWrite + outputTokens * output) / 1e6;
  }
  return dollars;
}
