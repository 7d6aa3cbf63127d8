import { decide } from "../../../shared/engine/decide.ts";
import { fold } from "../../../shared/engine/fold.ts";
import { NEW_SESSION } from "../../../shared/engine/state.ts";
import { textMessage } from "../../../shared/engine/text-message.ts";
import { defineAgent } from "../../../shared/index.ts";
import { tool } from "../../support/agents.ts";

export const NOW_MS = 1_000_000;
const CHAT = { channel: "chat", target: "ana" };

const never = () => {
  throw new Error("The engine runs no tool.");
};
export const agentWith = (options) =>
  defineAgent({
    name: "test",
    tools: [
      tool("look", never),
      tool("pay", never, { approval: "always" }),
      tool("build", never, { background: true }),
    ],
    ...options,
  });

export const wake = { kind: "wake" };
export const message = (text, more) => ({
  ...textMessage(`message_${text}`, text, NOW_MS),
  sender: { id: "chat:ana" },
  replyTo: CHAT,
  hops: 0,
  ...more,
});
export const outcomeOf = (index) => (state) => ({
  kind: "outcome",
  id: state.turn.entries.at(-1).calls[index].id,
  outcome: { status: "ok", closing: { text: "Seen." } },
});

/** Results of `callModel`. */
const giving = (result, isStopped = false) => ({ callModel: () => [{ result, atMs: NOW_MS, ms: 0, isStopped }] });
const replyOf = (text, tools) => ({
  kind: "reply",
  text,
  calls: tools.map((name) => ({ providerId: "", tool: name, arguments: "{}" })),
  cut: false,
});
export const calling = (...tools) => giving(replyOf("", tools));
export const failing = (kind) => giving({ kind: "failure", class: kind, reason: "No." });
export const stopped = giving(replyOf("Too late.", []), true);

export const braking = (found) => ({
  checkBrakes: () => ({ isHeld: false, spent: [], ...found }),
});
/** A step for a message with another behind it, which stores it and leaves the request to a wake. */
export const inBurst = (input) => [input, braking({ isMoreComing: true })];

/** An outside in which all goes well. */
const USUAL = {
  ...giving(replyOf("Hello.", [])),
  ...braking({}),
  checkCalls: ({ calls }) => calls.map((call) => ({ call, toApprove: call.tool === "pay" ? "{}" : undefined })),
  cancelCall: () => ({ status: "cancelled" }),
  checkClaim: () => false,
  readProgress: () => new Map(),
  sendReply: () => ({ kind: "sent", isLast: true }),
};

/**
 * Runs steps with no I/O. Each is an input, or an input and what differs from the usual results and facts.
 * `lines` are the last step's decisions: a record's events in brackets, and effects that run side by side on one line.
 */
export function drive(steps, agent = agentWith(), start = NEW_SESSION) {
  let [state, lines, ids] = [start, [], 0];
  for (const step of steps) {
    const [given, differences] = [step].flat();
    const outside = { ...USUAL, ...differences };
    const facts = {
      session: "chat:ana",
      nowMs: NOW_MS,
      deadlineMs: Number.POSITIVE_INFINITY,
      isRedelivery: false,
      mayAsk: true,
      newId: () => String(++ids).padStart(8, "0"),
      queueOf: () => "work",
      ...differences,
    };
    const decisions = decide(state, typeof given === "function" ? given(state) : given, agent, facts);
    lines = [];
    for (let next = decisions.next(); !next.done; ) {
      const { events = [], alerts, effects = [] } = next.value;
      if (events.length > 0) {
        state = fold(state, [{ atMs: facts.nowMs, events }]);
        lines.push([`[${events.map(({ kind }) => kind).join(" ")}]`, ...alerts.map(({ code }) => code)].join(" "));
      }
      if (effects.length > 0) lines.push(effects.map(({ kind }) => kind).join(" "));
      const results = effects.map((effect) => outside[effect.kind]?.(effect));
      next = decisions.next({ committed: state, results, nowMs: facts.nowMs });
    }
  }
  return { state, lines };
}
