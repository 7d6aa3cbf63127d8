import { readFileSync } from "node:fs";
import { join } from "node:path";
import { inflateRawSync } from "node:zlib";
import { DynamoDBClient, paginateScan } from "@aws-sdk/client-dynamodb";
import { clientConfig } from "../../../shared/aws/config.ts";
import { STOCK } from "./shop.ts";

/** Each session's events, read from the table without the code under test, and the ledger's lines. */
export async function gather({ adminEnv }, folder) {
  const [client, logs] = [new DynamoDBClient(clientConfig(adminEnv, "DYNAMODB")), new Map()];
  for await (const { Items } of paginateScan({ client }, { TableName: adminEnv.WAKELOOP_TABLE })) {
    for (const { pk, sk, body } of Items.filter(({ pk }) => pk.S.startsWith("log#"))) {
      if (!logs.has(pk.S)) logs.set(pk.S, []);
      logs.get(pk.S)[Number(sk.S) - 1] = JSON.parse(inflateRawSync(body.B)).events;
    }
  }
  client.destroy();
  const ledger = readFileSync(join(folder, "ledger"), "utf8").trim().split("\n");
  return { sessions: [...logs.values()].map((records) => records.flat()), ledger };
}

export const ofKind = (events, kind) => events.filter((event) => event.kind === kind);
const twice = (list) => [...new Set(list.filter((each, index) => list.indexOf(each) !== index))];

/** Every broken promise, in words. */
export function judge({ sessions, ledger, acknowledged, values }) {
  const admitted = ofKind(sessions.flat(), "received").map(({ message }) => message.id);
  return [
    ...acknowledged.filter((id) => !admitted.includes(id)).map((id) => `lost: ${id}`),
    ...sessions.flatMap(judgeTurns),
    ...judgeCalls(sessions.flat(), ledger),
    ...Object.entries(values)
      .filter(([name, value]) => !isReported(sessions.flat(), name, value))
      .map(([, value]) => `unreported: ${value}`),
  ];
}

/** After a run that was given up, a heartbeat backs off for longer than the test lasts. */
function isReported(events, name, value) {
  return (
    ofKind(events, "received").some(({ message }) => message.parts[0].text.includes(`<now>\n${value}`)) ||
    ofKind(events, "ran").some(({ report }) => report.schedule === `heartbeat/${name}` && report.outcome === "failed")
  );
}

function judgeTurns(events) {
  const ids = ofKind(events, "received").map(({ message }) => message.id);
  const problems = twice(ids).map((id) => `admitted twice: ${id}`);
  if (ofKind(events, "turn-started").length !== ofKind(events, "turn-ended").length)
    problems.push(`stuck: the session of ${ids[0]}`);
  for (const id of ids.filter((each) => each.startsWith("order-"))) {
    const joinedAt = events.findIndex(({ messageIds }) => messageIds?.includes(id));
    const [first] = joinedAt < 0 ? [] : ofKind(events.slice(joinedAt), "said");
    // A step that is killed three times running gives its turn up, and says so.
    if (!first || !(first.reply.text.includes(`${id};`) || first.reply.error === "E_STEP_CRASHED"))
      problems.push(`unanswered: ${id}`);
  }
  return problems;
}

function judgeCalls(events, ledger) {
  const problems = twice(ledger).map((line) => `twice in the ledger: ${line}`);
  const calls = ofKind(events, "answered").flatMap((event) => event.calls);
  const orders = calls.map((call) => JSON.parse(call.arguments).order);
  for (const line of ledger) if (!orders.includes(line.split(" ")[1])) problems.push(`never called: ${line}`);

  const settled = ofKind(events, "settled");
  for (const [index, { id, tool }] of calls.entries()) {
    const results = settled.filter(({ callId }) => callId === id).map(({ result }) => result);
    if (results.length !== 1) problems.push(`${results.length} results: ${id}`);
    else if (results[0].status !== "ok") {
      if (!["unknown", "timeout"].includes(results[0].status)) problems.push(`${results[0].status}: ${id}`);
    } else if (tool === "charge" ? !ledger.includes(`end ${orders[index]}`) : !isWholeStock(results[0]))
      problems.push(`false result: ${id}`);
  }
  return problems;
}

function isWholeStock({ passages }) {
  return String(JSON.stringify(passages).match(/Shelf \d\./g)) === String(STOCK);
}
