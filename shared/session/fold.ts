import type { CallRequest, Event, LogRecord } from "./record.ts";
import type { Call, Conversation, Entry, Session, Turn, UnsentReply } from "./state.ts";

/** The session after `records`, which follow those already in `session`. */
export function fold(session: Session, records: readonly LogRecord[]): Session {
  const last = records.at(-1);
  if (last === undefined) return session;
  const [seen, senders] = [new Map(session.seen), new Set(session.senders)];
  let conversation: Conversation = session;
  for (const { atMs, events } of records) {
    for (const event of events) {
      conversation = apply(conversation, event);
      if (!("message" in event)) continue;
      seen.set(event.message.id, atMs);
      senders.add(event.message.sender.id);
    }
  }
  return { ...conversation, seq: session.seq + records.length, atMs: last.atMs, seen, senders };
}

/** Throws if the event cannot follow this state. Steps apply every event before they commit it. */
export function apply(state: Conversation, event: Event): Conversation {
  switch (event.kind) {
    case "received":
      return { ...state, waiting: [...state.waiting, event.message] };
    case "commanded":
      return state;
    case "turn-started":
      expect(state.turn === undefined, "a turn starts inside another");
      return { ...state, turn: { id: event.id, origin: event.origin, entries: [], steps: 0, tokens: 0, attempts: 0 } };
    case "joined": {
      const joining = state.waiting.filter(({ id }) => event.messageIds.includes(id));
      const entries = joining.map((message): Entry => ({ role: "user", message }));
      const waiting = state.waiting.filter((message) => !joining.includes(message));
      return changeTurn({ ...state, waiting }, (turn) => ({ entries: [...turn.entries, ...entries] }));
    }
    case "attempted":
      return changeTurn(state, (turn) => ({ attempts: turn.attempts + 1 }));
    case "spent":
      return changeTurn(state, (turn) => ({
        tokens: turn.tokens + event.usage.inputTokens + event.usage.outputTokens,
      }));
    case "model-failed":
      return changeTurn(state, (turn) => ({
        attempts: 0,
        retry: { failures: (turn.retry?.failures ?? 0) + 1, reason: event.reason, atMs: event.retryAtMs },
      }));
    case "answered": {
      const calls = event.calls.map((call): Call => ({ ...call, state: "running" }));
      const entry: Entry = { role: "assistant", text: event.text, calls, opaque: event.opaque };
      return changeTurn(state, (turn) => ({ ...RECOVERED, steps: turn.steps + 1, entries: [...turn.entries, entry] }));
    }
    case "reading-started":
      return changeCall(state, event.callId, (call) => ({
        ...call,
        state: "reading",
        reading: event.reading,
        notes: [],
      }));
    case "noted":
      return changeCall(
        changeTurn(state, () => RECOVERED),
        event.callId,
        (call) => {
          expect(call.state === "reading", "a note is on a call that is not being read");
          return { ...call, notes: [...call.notes, event.note].sort((a, b) => a.from - b.from) };
        },
      );
    case "settled":
      return changeCall(state, event.callId, (call) => ({
        ...requestOf(call),
        state: "settled",
        result: event.result,
      }));
    case "stopping":
      return changeTurn(state, (turn) => ({ stopping: { clear: event.clear || turn.stopping?.clear === true } }));
    case "turn-ended": {
      expect(state.turn !== undefined, "a turn ends that never began");
      const remark: Entry[] = event.remark === undefined ? [] : [{ role: "assistant", text: event.remark, calls: [] }];
      return { ...state, turn: undefined, history: [...state.history, [...state.turn.entries, ...remark]] };
    }
    case "cleared":
      return { ...state, history: [] };
    case "said": {
      const { to } = event.reply;
      if (to === null) return state;
      return { ...state, unsent: [...state.unsent, { ...event.reply, to, partsSent: 0, failures: 0, retryAtMs: 0 }] };
    }
    case "sent":
      return changeReply(state, event.replyId, (reply) =>
        event.last ? [] : [{ ...reply, partsSent: reply.partsSent + 1, failures: 0 }],
      );
    case "send-failed": {
      const { retryAtMs } = event;
      return changeReply(state, event.replyId, (reply) =>
        retryAtMs === undefined ? [] : [{ ...reply, failures: reply.failures + 1, retryAtMs }],
      );
    }
  }
}

const RECOVERED = { attempts: 0, retry: undefined };

function changeTurn(state: Conversation, change: (turn: Turn) => Partial<Turn>): Conversation {
  expect(state.turn !== undefined, "an event needs a turn and there is none");
  return { ...state, turn: { ...state.turn, ...change(state.turn) } };
}

function changeCall(state: Conversation, id: string, change: (call: Call) => Call): Conversation {
  return changeTurn(state, ({ entries }) => {
    const at = entries.findLastIndex((entry) => entry.role === "assistant");
    const entry = entries[at];
    const isOpen = (call: Call): boolean => call.id === id && call.state !== "settled";
    expect(entry?.role === "assistant" && entry.calls.some(isOpen), `call ${id} is not open`);
    return { entries: entries.with(at, { ...entry, calls: entry.calls.map((c) => (isOpen(c) ? change(c) : c)) }) };
  });
}

function changeReply(state: Conversation, id: string, change: (reply: UnsentReply) => UnsentReply[]): Conversation {
  const [oldest, ...rest] = state.unsent;
  expect(oldest?.id === id, `reply ${id} is not the next to be sent`);
  return { ...state, unsent: [...change(oldest), ...rest] };
}

function requestOf({ id, tool, version, arguments: args, queue, providerId, opaque }: Call): CallRequest {
  return { id, tool, version, arguments: args, queue, providerId, opaque };
}

function expect(condition: boolean, problem: string): asserts condition {
  if (!condition) throw new Error(`The session's log is inconsistent: ${problem}.`);
}
