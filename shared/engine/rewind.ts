import type { Tool } from "../agent/define-tool.ts";
import { SCRIPTED } from "../base/hidden.ts";
import { toolOf } from "./config.ts";
import type { Message } from "./input.ts";
import type { Event } from "./record.ts";
import type { Entry, SessionState } from "./state.ts";
import type { Transaction } from "./transaction.ts";

// A chat client may edit a message, or ask for another answer to it. The model's history then loses that message and
// all after it. The log keeps them, and whatever their calls did stays done.

/** Comes between turns, before the one that answers `message`. */
export function rewind(tx: Transaction, { replaces }: Message): void {
  const { messageId } = replaces ?? {};
  const cut = replaces && cutAt(tx.state, messageId);
  if (cut === undefined) return;
  const calls = cut.lost.flatMap((entry) => (entry.role === "user" ? [] : entry.calls));
  const acted = calls.filter(
    (call) => mayAct(toolOf(tx.config, call.tool)) && !(call.state === "settled" && call.result.status === "refused"),
  );
  const tools = [...new Set(acted.map(({ tool }) => tool))].join(", ");
  const remark = `[The person has gone back to here. The answers that are left out had called ${tools}, which is not undone.]`;
  tx.add({ kind: "rewound", messageId, remark: tools === "" ? undefined : remark });
}

function mayAct(tool: Tool | undefined): boolean {
  return !tool?.idempotent || tool[SCRIPTED] === true;
}

export function rewound(state: SessionState, { messageId, remark }: Extract<Event, { kind: "rewound" }>): SessionState {
  const { kept = state.history, lost = [] } = cutAt(state, messageId) ?? {};
  const first = lost.find((entry) => entry.role === "user");
  const note: Entry[][] =
    first && remark ? [[{ role: "user", message: { ...first.message, ...asNote(first.message.id, remark) } }]] : [];
  const { summary, sources } = messageId === undefined ? { summary: undefined, sources: undefined } : state;
  return { ...state, summary, sources, history: [...kept, ...note] };
}

/** It is nobody's words, so it cannot be edited in its turn. */
function asNote(id: string, text: string): Partial<Message> {
  return { id: `rewound_${id}`, parts: [{ kind: "text", text }], from: "", replaces: undefined };
}

/** Without `messageId`, before everything. Undefined if the history does not have that message. */
function cutAt(
  { history }: SessionState,
  messageId?: string,
): { kept: SessionState["history"]; lost: Entry[] } | undefined {
  if (messageId === undefined) return { kept: [], lost: history.flat() };
  const isIt = (entry: Entry): boolean => entry.role === "user" && entry.message.id === messageId;
  const turn = history.findIndex((entries) => entries.some(isIt));
  const entries = history[turn];
  if (entries === undefined) return undefined;
  const at = entries.findIndex(isIt);
  return {
    kept: [...history.slice(0, turn), ...(at > 0 ? [entries.slice(0, at)] : [])],
    lost: [...entries.slice(at), ...history.slice(turn + 1).flat()],
  };
}
