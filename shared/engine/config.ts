import type { Agent, Limits } from "../agent/define-agent.ts";
import type { Tool } from "../agent/define-tool.ts";
import { isEndUsers } from "../agent/end-users.ts";
import type { Hooks } from "../agent/hooks.ts";
import type { ModelConfig } from "../agent/model-options.ts";
import { STRANGER } from "../agent/people.ts";
import type { Parameters } from "../agent/schema.ts";
import type { Message } from "./input.ts";
import { contextOf } from "./prompt/context.ts";
import type { SessionState } from "./state.ts";

/** What holds for one turn. The engine reads an agent's instructions, tools, models and limits from here alone. */
export interface TurnConfig {
  instructions: string;
  /** Those that the turn's person may use, deferred or not. */
  tools: readonly Tool[];
  /** With those that `when` keeps from them. */
  allTools: readonly Tool[];
  output?: Parameters;
  hooks: Hooks;
  hasGuards: boolean;
  models: { model: ModelConfig; fallbackModel?: ModelConfig; readingModel?: ModelConfig };
  /** `tokensPerPersonPerDay` is that of the turn's own person, and a sub-agent's `tokensPerTurn` is within its share. */
  limits: Limits;
  readParallel: number;
  /** What the model is told about a message, besides its words. */
  contextOf(message: Message): string | undefined;
}

/** Where anyone may write, no one of them is to use up the day for everyone else. */
const STRANGERS_SHARE = 1 / 10;

/** For the session's running turn. Between turns, it has the limits that hold for everyone. */
export function turnConfig(agent: Agent, { turn, configured, delegator }: SessionState): TurnConfig {
  const { instructions, tools, output, hooks, model, fallbackModel, readingModel, limits, readParallel } = agent;
  const allowed = new Set(configured?.allowedTools);
  const share = delegator ? Math.max(0, delegator.assignment.tokensMax - delegator.tokens) : Number.POSITIVE_INFINITY;
  const own = turn && {
    tokensPerPersonPerDay: dailyLimitOf(agent, turn.origin.sender.id),
    tokensPerTurn: Math.min(limits.tokensPerTurn, share),
  };
  return {
    instructions: (typeof instructions === "string" ? instructions : (configured?.instructions ?? "")).toWellFormed(),
    tools: tools.filter(({ name, when }) => when === undefined || allowed.has(name)),
    allTools: tools,
    output,
    hooks,
    hasGuards: agent.hasGuards === true,
    models: { model, fallbackModel, readingModel },
    limits: { ...limits, ...own },
    readParallel,
    contextOf: (message) => contextOf(agent.people, message),
  };
}

export function toolOf({ allTools }: TurnConfig, name: string): Tool | undefined {
  return allTools.find((tool) => tool.name === name);
}

/** How many tokens the person behind this sender may use in a day, if they have a limit of their own. */
export function dailyLimitOf(
  { people, limits, channels }: Pick<Agent, "people" | "limits" | "channels">,
  senderId: string,
): number | undefined {
  const isOpen =
    isEndUsers(channels, senderId) ||
    channels.some(({ name, allow }) => allow === "anyone" && senderId.startsWith(`${name}:`));
  const isStranger =
    senderId.startsWith(STRANGER) || (isOpen && !Object.values(people).some(({ ids }) => ids.includes(senderId)));
  return limits.tokensPerPersonPerDay ?? (isStranger ? Math.ceil(limits.tokensPerDay * STRANGERS_SHARE) : undefined);
}
