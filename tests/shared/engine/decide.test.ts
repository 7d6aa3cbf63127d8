import { expect, test } from "vitest";
import { decide } from "../../../shared/engine/decide.ts";
import { fold } from "../../../shared/engine/fold.ts";
import { tool } from "../../support/agents.ts";
import {
  agentWith,
  braking,
  calling,
  drive,
  failing,
  inBurst,
  message,
  NOW_MS,
  outcomeOf,
  stopped,
  wake,
} from "./drive.ts";

const first = message("Hi.");
const hi = inBurst(first);
const OPENED = "[received turn-started joined]";
const CHECKS = ["checkBrakes"];
const ASKING = [...CHECKS, "callModel", "chargeUsage"];
const SENDING = ["sendReply", "[sent]", "clearPreview"];
const ANSWERED = "spent answered said turn-ended";
const twoCalls = [hi, [wake, calling("look", "look")]];
const asked = [hi, [wake, calling("pay")]];
const later = (ms) => ({ nowMs: NOW_MS + ms });

// Each row has the steps that make the state, the input, and then the events and effects.
test.each([
  [
    "a message is stored, and then answered in the same step",
    [],
    first,
    [OPENED, ...ASKING, `[${ANSWERED}]`, ...SENDING],
  ],
  ["with more on their way, it leaves the request to a wake", [], hi, [OPENED, ...CHECKS, "enqueueWake"]],
  ["so does one that has lost a race", [], [first, { mayAsk: false }], [OPENED, "enqueueWake"]],
  ["or whose first delivery stored nothing", [], [first, { isRedelivery: true }], [OPENED, "enqueueWake"]],
  ["or that a tool has sent", [], message("Hi.", { from: "chat:bo" }), [OPENED, "enqueueWake"]],
  [
    "or whose step has had a recording transcribed",
    [],
    message("Hi.", { transcription: { inputTokens: 9, outputTokens: 1, seconds: 1 } }),
    [OPENED, "enqueueWake"],
  ],
  [
    "a stored message that comes again counts the request that may have been lost",
    [hi],
    [first, { isRedelivery: true }],
    ["[spent attempted]", "chargeUsage", "enqueueWake"],
  ],
  ["only once", [hi, [first, { isRedelivery: true }]], [first, { isRedelivery: true }], ["enqueueWake"]],
  [
    "and its wake counts it no more",
    [hi, [first, { isRedelivery: true }]],
    wake,
    [...ASKING, `[${ANSWERED}]`, ...SENDING],
  ],
  [
    "once the model has answered it counts none",
    twoCalls,
    [first, { isRedelivery: true }],
    ["checkClaim checkClaim", "enqueueCall enqueueCall"],
  ],
  ["a second message needs no second wake", [hi], message("And."), ["[received]"]],
  ["after five silent minutes it gets one", [hi], [message("And."), later(300_001)], ["[received]", "enqueueWake"]],
  ["a duplicate writes nothing, and arms all again", [hi], hi, ["enqueueWake"]],
  ["an answer is charged, stored, and only then sent", [hi], wake, [...ASKING, `[${ANSWERED}]`, ...SENDING]],
  ["a step that has lost a race passes the turn on", [hi], [wake, { mayAsk: false }], ["enqueueWake"]],
  [
    "a redelivered step stores its attempt before it asks",
    [hi],
    [wake, { isRedelivery: true }],
    [...CHECKS, "[spent attempted]", "chargeUsage", "callModel", "chargeUsage", `[${ANSWERED}]`, ...SENDING],
  ],
  ["an answer that a stop has overtaken is only counted", [hi], [wake, stopped], [...ASKING, "[spent]", "enqueueWake"]],
  [
    "a busy model is tried again by a timer",
    [hi],
    [wake, failing("busy")],
    [...CHECKS, "callModel", "[unanswered model-failed]", "setTimer"],
  ],
  ["a timer that comes early is set again", [hi, [wake, failing("busy")]], [wake, later(999)], ["setTimer"]],
  [
    "a refused key ends the turn, and alerts the owners",
    [hi],
    [wake, failing("key")],
    [...CHECKS, "callModel", "warn", "[unanswered said turn-ended] E_MODEL_KEY", ...SENDING],
  ],
  [
    "a spent day makes no request",
    [hi],
    [wake, braking({ spent: [20_000_000] })],
    [...CHECKS, "warn", "[said turn-ended] E_DAILY_LIMIT", ...SENDING],
  ],
  ["a paused turn arms nothing", [hi], [wake, braking({ isHeld: true })], [...CHECKS, "[held]"]],
  [
    "the wake that ends a pause is passed on too",
    [hi, [wake, braking({ isHeld: true })]],
    [wake, { mayAsk: false }],
    ["enqueueWake"],
  ],
  [
    "calls are stored, and then queued side by side",
    [hi],
    [wake, calling("look", "look")],
    [...ASKING, "checkCalls", "[spent answered]", "enqueueCall enqueueCall"],
  ],
  ["an outcome sends no other call again", twoCalls, outcomeOf(0), ["[settled]"]],
  [
    "the last outcome is answered in the same step",
    [...twoCalls, outcomeOf(0)],
    outcomeOf(1),
    [...ASKING, `[settled ${ANSWERED}]`, ...SENDING],
  ],
  [
    "a wake sends only the calls that no worker holds",
    twoCalls,
    [wake, { checkClaim: ({ callId }) => callId.endsWith("2") }],
    ["checkClaim checkClaim", "enqueueCall"],
  ],
  [
    "a stop takes the claims before its record",
    twoCalls,
    message("/stop"),
    ["cancelCall cancelCall", "[commanded halted stopping settled settled said turn-ended]", ...SENDING],
  ],
  [
    "a stop waits for the calls that workers hold",
    twoCalls,
    [message("/stop"), { cancelCall: () => undefined }],
    ["cancelCall cancelCall", "[commanded halted stopping]"],
  ],
  [
    "an approval is asked, and only its expiry is armed",
    [hi],
    [wake, calling("pay")],
    [...ASKING, "checkCalls", "[spent answered approval-asked said]", ...SENDING, "setTimer"],
  ],
  ["an approved call is queued", asked, message("/approve"), ["[commanded approved]", "enqueueCall"]],
  [
    "an expired approval ends the turn without the model",
    asked,
    [wake, later(365 * 86_400_000)],
    ["[settled stopping said turn-ended]", ...SENDING],
  ],
  [
    "a background call is queued while the turn goes on",
    [hi],
    [wake, calling("build")],
    [...ASKING, "checkCalls", "[spent answered job-started settled]", "enqueueCall enqueueWake"],
  ],
  [
    "a send that may pass gets a receipt and a timer",
    [],
    [message("/help"), { sendReply: () => ({ kind: "retry", reason: "Down." }) }],
    ["[commanded said]", "sendReply", "[send-failed]", "setTimer"],
  ],
  [
    "a send that is refused is given up, and the owners are told",
    [],
    [message("/help"), { sendReply: () => ({ kind: "refused", reason: "Blocked." }) }],
    ["[commanded said]", "sendReply", "warn", "[send-failed] E_UNDELIVERED"],
  ],
  [
    "a step near its deadline leaves the reply to the next",
    [],
    [message("/help"), { deadlineMs: NOW_MS + 1000 }],
    ["[commanded said]", "enqueueWake"],
  ],
])("%s", (_behaviour, before, input, decisions) => {
  expect(drive([...before, input]).lines).toEqual(decisions);
});

const prepared = ({ request }) => ({ kind: "prepared", id: request.turnId, on: "work", tools: [] });
const PREPARING = "[received turn-started joined preparing]";
const again = { isRedelivery: true, invokePrepare: prepared, ...later(60_000) };

test.each([
  [
    "is waited for in the step that asks",
    [],
    { invokePrepare: prepared },
    [PREPARING, "invokePrepare", ...ASKING, `[prepared ${ANSWERED}]`],
  ],
  [
    "goes by the queue if the tool function cannot be invoked",
    [],
    {},
    [PREPARING, "invokePrepare", "[preparing]", "setTimer enqueuePrepare"],
  ],
  ["goes by the queue to a worker", [], { queueOf: () => "worker:laptop" }, [PREPARING, "setTimer enqueuePrepare"]],
  [
    "goes by the queue, with new time, for a step that has died",
    [first],
    again,
    ["[preparing spent attempted]", "chargeUsage", "setTimer enqueuePrepare"],
  ],
  [
    "does so however often that comes back",
    [first, [first, again]],
    { ...again, ...later(120_000) },
    ["[preparing]", "setTimer enqueuePrepare"],
  ],
])("a tool's prepare %s", (_behaviour, before, outside, decisions) => {
  const agent = agentWith({ tools: [tool("look", () => "", { prepare() {} })] });
  expect(drive([...before, [first, outside]], agent).lines.slice(0, decisions.length)).toEqual(decisions);
});

test("a duplicate arms all again, also where format 1 has left tokens to charge", () => {
  const { state } = drive(twoCalls);
  const carrying = fold(state, [{ atMs: NOW_MS, events: [{ kind: "carried", tokens: 50, senderId: "chat:ana" }] }]);
  expect(drive([hi], agentWith(), carrying).lines).toEqual(["checkClaim checkClaim", "enqueueCall enqueueCall"]);
});

test("the same state, input and facts give the same decision, and the state is left as it was", () => {
  const { state } = drive([hi, wake]);
  const before = JSON.stringify(state);
  const facts = { session: "chat:ana", nowMs: NOW_MS, newId: () => "1" };
  const [one, other] = [1, 2].map(() => decide(state, message("Again."), agentWith(), facts).next().value);
  expect(one.events).toHaveLength(3);
  expect(other).toEqual(one);
  expect(JSON.stringify(state)).toBe(before);
});
