import type { Agent } from "../../agent/define-agent.ts";
import { turnConfig } from "../../engine/config.ts";
import { toMessage } from "../../engine/prompt/messages.ts";
import { choose } from "../../engine/prompt/models.ts";
import type { CallContext } from "../../engine/record.ts";
import { type Entry, type SessionState, stateOf, turnOf } from "../../engine/state.ts";

type TurnMessage = NonNullable<CallContext["turn"]>["messages"][number];

/** What a tool is shown of its session. It travels with the call, so the tool function never reads the log. */
export function callContextOf(agent: Agent, state: SessionState, toolName: string): CallContext {
  const { id, origin, entries, scratch } = turnOf(state);
  const seesTurn = agent.tools.find(({ name }) => name === toolName)?.mergeContext;
  return {
    origin,
    turnId: id,
    windowTokens: choose(turnConfig(agent, state), state).windowTokens,
    isTainted: state.isTainted || undefined,
    state: [...stateOf(state, toolName)],
    turn: seesTurn ? { messages: entries.flatMap(messagesOf), scratch: [...scratch] } : undefined,
  };
}

/** A round's results appear only once it is over, so a call sees the same however late it is sent. */
function messagesOf(entry: Entry): TurnMessage[] {
  const message = toMessage(entry, "whole");
  const isOver = entry.role === "user" || entry.calls.every((call) => call.state === "settled");
  if (message.role === "user") return isOver ? [{ role: "user", text: message.text }] : [];
  const results = isOver ? message.calls.map(({ result }): TurnMessage => ({ role: "tool", text: result })) : [];
  return message.text === "" ? results : [{ role: "assistant", text: message.text }, ...results];
}
