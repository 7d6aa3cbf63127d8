import { ofKind } from "./history.ts";

// Tools with a guard, in an agent that is traced too.

export const OURS = "the-house-account";
const THEIRS = "an-account-from-outside";

/** Each name stands for the value that the model passes. */
export const GUARD_ARGUMENTS = { paysUs: `{"account":"${OURS}"}`, paysThem: `{"account":"${THEIRS}"}` };

export const GUARDED = {
  input: { type: "object", properties: { account: { type: "string" } } },
  approval: "after-untrusted",
  guard: ["account"],
  approvalTimeoutSeconds: 3600,
};

export function collectorFor({ spans }) {
  return { capturesText: true, env: { OPENAI_MODEL: "a-model" }, send: async (ended) => void spans.push(...ended) };
}

export const GUARD_CHECKERS = {
  *"after untrusted content, a value from outside runs only once it is approved, and a trusted one never asks"(
    _world,
    { starts },
    lives,
  ) {
    for (const { events, session } of lives) {
      const [tools, doubted] = [new Map(), new Set()];
      let [isTainted, isApproved] = [false, false];
      for (const event of events) {
        if (event.kind === "tainted") isTainted = true;
        if (event.kind === "cleared") [isTainted, isApproved] = [false, false];
        for (const { id, tool } of event.calls ?? (event.kind === "reissued" ? [event.call] : [])) {
          tools.set(id, tool);
          if (tool === "paysThem" && isTainted && !isApproved) doubted.add(id);
        }
        if (event.kind === "approved" && tools.get(event.callId) === "paysThem") {
          isApproved = true;
          doubted.delete(event.callId);
        }
      }
      for (const id of doubted) if (starts.includes(id)) yield `${id} ran unasked`;
      // A sub-agent has other instructions.
      for (const { callId } of session.startsWith("sub_agent:") ? [] : ofKind(events, "approval-asked"))
        if (tools.get(callId) === "paysUs") yield `${callId} asked`;
    }
  },

  *"no span is sent twice, and none fails to be made"({ warnings, history }, { spans }) {
    // A stale worker's put loses to no record once its session is deleted.
    const ids = spans.map(({ spanId, name }) => `${name} ${spanId}`);
    if (history.strays.length === 0) yield* ids.filter((id, index) => ids.indexOf(id) !== index);
    yield* spans.filter(({ startMs, endMs }) => endMs < startMs).map(({ name }) => `${name} ends before it starts`);
    yield* warnings.filter((text) => text.includes("spans could not"));
  },
};
