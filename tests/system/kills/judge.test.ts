import { expect, test } from "vitest";
import { judge } from "./judge.ts";

const received = (id, text) => ({ kind: "received", message: { id, parts: [{ text }] } });
const called = (id, tool, input) => ({ kind: "answered", calls: [{ id, tool, arguments: JSON.stringify(input) }] });
const settled = (callId, text, status = "ok") => ({
  kind: "settled",
  callId,
  result: { status, passages: [{ text }] },
});

function soundRun() {
  const events = [
    received("order-1-1", "Send order-1-1."),
    { kind: "turn-started" },
    { kind: "joined", messageIds: ["order-1-1"] },
    called("one", "charge", { order: "order-1-1" }),
    settled("one", "Charged."),
    called("two", "stock", {}),
    settled("two", "Shelf 1. Shelf 2. Shelf 3."),
    { kind: "said", reply: { text: "Done: order-1-1;" } },
    { kind: "turn-ended" },
  ];
  return {
    events,
    sessions: [events, [received("beat", "<now>\nLevel 1.")]],
    ledger: ["start order-1-1", "end order-1-1"],
    acknowledged: ["order-1-1"],
    values: { a: "Level 1." },
  };
}

test.each([
  ["lost: order-1-2", ({ acknowledged }) => acknowledged.push("order-1-2")],
  ["admitted twice: order-1-1", ({ events }) => events.push(events[0])],
  ["stuck: the session of order-1-1", ({ events }) => events.pop()],
  ["unanswered: order-1-2", ({ events }) => events.push(received("order-1-2", ""))],
  ["twice in the ledger: start order-1-1", ({ ledger }) => ledger.push(ledger[0])],
  ["never called: start order-9-9", ({ ledger }) => ledger.push("start order-9-9")],
  ["0 results: one", ({ events }) => events.splice(4, 1)],
  ["2 results: one", ({ events }) => events.push(events[4])],
  ["error: one", ({ events }) => events.splice(4, 1, settled("one", "", "error"))],
  ["false result: one", ({ ledger }) => ledger.pop()],
  ["false result: two", ({ events }) => events.splice(6, 1, settled("two", "Shelf 1. Shelf 1. Shelf 2. Shelf 3."))],
  ["unreported: Level 2.", ({ values }) => Object.assign(values, { a: "Level 2." })],
])("the judge of the kills finds %s", (problem, spoil) => {
  const run = soundRun();
  expect(judge(run)).toEqual([]);
  spoil(run);
  expect(judge(run)).toEqual([problem]);
});
