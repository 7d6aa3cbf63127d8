import { FIND_TOOLS } from "../agent/find-tools.ts";
import { SCRIPTED } from "../base/hidden.ts";
import { type TurnConfig, toolOf } from "./config.ts";
import { filesOf } from "./files.ts";
import { callableIn, scriptOf } from "./inner-calls.ts";
import { toMessage } from "./prompt/messages.ts";
import { choose } from "./prompt/models.ts";
import { isExposed } from "./provenance/trust.ts";
import type { CallContext, CallRequest } from "./record.ts";
import { type Entry, latestCalls, type SessionState, stateOf, turnOf } from "./state.ts";
import type { Transaction } from "./transaction.ts";
import { traceparentOf } from "./turn-span.ts";

type TurnMessage = NonNullable<CallContext["turn"]>["messages"][number];

/** What a tool is shown of its session. It travels with the call, so the tool function never reads the log. */
export function callContextOf(
  { config, state }: Transaction,
  call: Pick<CallRequest, "id" | "tool" | "calledBy" | "madeAtMs">,
): CallContext {
  const { id, origin, entries, scratch, span } = turnOf(state);
  const [toolName, tool, files] = [call.tool, toolOf(config, call.tool), filesOf(state)];
  return {
    origin,
    turnId: id,
    traceparent: traceparentOf(span, call.madeAtMs === undefined ? (call.calledBy?.id ?? id) : call.id),
    windowTokens: choose(config, state).windowTokens,
    isTainted: state.isTainted || undefined,
    custody: config.hasGuards && tool ? custodyOf(state, call.id) : undefined,
    state: [...stateOf(state, toolName)],
    allowedTools: toolName === FIND_TOOLS.name ? state.configured?.allowedTools : undefined,
    files: files.length > 0 ? files : undefined,
    ...(tool?.[SCRIPTED] && { callable: callableIn(config).map(({ name }) => name), script: scriptOf(state, call) }),
    turn: tool?.mergeContext
      ? { messages: entries.flatMap((entry) => messagesOf(config, entry)), scratch: [...scratch] }
      : undefined,
  };
}

/** `prepare` is no call, and has no arguments. */
function custodyOf(state: SessionState, callId: string): CallContext["custody"] {
  const call = latestCalls(state).find(({ id }) => id === callId);
  return { isExposed: isExposed(state), isClean: call === undefined || call.provenance?.isClean === true };
}

/** A round's results appear only once it is over, so a call sees the same however late it is sent. */
function messagesOf(config: TurnConfig, entry: Entry): TurnMessage[] {
  const message = toMessage(config, entry, "whole");
  const isOver = entry.role === "user" || entry.calls.every((call) => call.state === "settled");
  if (message.role === "user") return isOver ? [{ role: "user", text: message.text }] : [];
  const results = isOver ? message.calls.map(({ result }): TurnMessage => ({ role: "tool", text: result })) : [];
  return message.text === "" ? results : [{ role: "assistant", text: message.text }, ...results];
}
