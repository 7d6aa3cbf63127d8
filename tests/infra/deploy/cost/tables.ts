import { markdown, number } from "../../../bench/report/tables.ts";
import { ASSUMED, PRICE } from "./assumptions.ts";
import { monthOf, sum, totalOf } from "./bill.ts";

// The tables of docs/reference/cost.md. `base` is what `monthOf` takes first, and `turns` has each client's turn by its title.

const MILLION = 1e6;
const dollars = (amount) => `$${number(amount, 2)}`;
const seconds = (ms) => `${ms / 1000} s`;

export function totals(base, turns) {
  const row = (count) => [number(count), ...Object.values(turns).map((turn) => dollars(totalOf(base, turn, count)))];
  return markdown([["Turns a month", ...Object.keys(turns)], ...[0, 1000, 100_000, MILLION].map(row)]);
}

export function lines(base, turns) {
  const months = [monthOf(base), ...Object.values(turns).map((turn) => monthOf(base, turn, MILLION))];
  return markdown([
    ["", "Idle", ...Object.keys(turns)],
    ...Object.keys(months[0]).map((name) => [name, ...months.map((month) => dollars(month[name]))]),
    ["**Total**", ...months.map((month) => `**${dollars(sum(Object.values(month)))}**`)],
  ]);
}

export function usage(turns) {
  const running = (name) => [
    `\`${name}\` running`,
    ({ used, functions }) => `${number(used[`${name}Ms`] / 1000, 2)} s at ${number(functions[name].memoryMb)} MB`,
  ];
  const count =
    (...names) =>
    ({ used }) =>
      number(sum(names.map((name) => used[name] ?? 0)), 1);
  const size =
    (name) =>
    ({ used }) =>
      number(used[name]);
  const rows = [
    ...["webhook", "step", "tool"].map(running),
    ["Invocations", count("webhookInvocations", "stepInvocations", "toolInvocations")],
    ["SQS requests", count("sqsRequests")],
    ["DynamoDB write units", count("writeUnits")],
    ["DynamoDB read units", count("readUnits")],
    ["S3 requests", count("s3Reads", "s3Writes")],
    ["Bytes stored in DynamoDB", size("tableBytes")],
    ["Bytes sent out", size("sentBytes")],
    ["Bytes logged", size("logBytes")],
  ];
  return markdown([
    ["One turn", ...Object.keys(turns)],
    ...rows.map(([name, cell]) => [name, ...Object.values(turns).map(cell)]),
  ]);
}

/** `changed` has, by the name of a change, the `base` and `turns` that come of it. */
export function changes(base, turns, changed) {
  const difference = (other, title) => {
    const amount = totalOf(other.base, other.turns[title], MILLION) - totalOf(base, turns[title], MILLION);
    return `${amount < 0 ? "−" : "+"}${dollars(Math.abs(amount))}`;
  };
  const titles = Object.keys(turns);
  return markdown([
    ["Change", ...titles],
    ...Object.entries(changed).map(([name, other]) => [name, ...titles.map((title) => difference(other, title))]),
  ]);
}

export function assumptions() {
  const { serviceMs: service, idlePolls } = ASSUMED;
  return markdown([
    ["Assumption", "Value"],
    [
      "A model request",
      `${seconds(ASSUMED.modelMs)}, with an answer's first word after ${seconds(ASSUMED.firstWordMs)}`,
    ],
    ["The tool", seconds(ASSUMED.toolMs)],
    ["The agent's instructions", `${number(ASSUMED.instructionChars)} characters`],
    ["A session", `${ASSUMED.sessionTurns} turns`],
    ["A request to DynamoDB, SQS or S3", `${service.dynamodb}, ${service.sqs} or ${service.s3} ms`],
    ["A request to Scheduler or Telegram", `${service.scheduler} or ${service.platform} ms`],
    ["From a queue to its function", `${ASSUMED.hopMs} ms`],
    ["CPU for each AWS request", `${ASSUMED.requestCpuMs} ms of a whole core`],
    [
      "Cold starts",
      `${ASSUMED.coldShare * 100}% of invocations, each ${ASSUMED.coldCpuMs} ms of a whole core, all billed`,
    ],
    [
      "A process's time spent running",
      `${ASSUMED.busyShare * 100}%, which decides how often it reads its secrets again`,
    ],
    ["Lambda's own log lines", `${ASSUMED.platformLogBytes} bytes for each invocation`],
    ["Headers and TLS", `${ASSUMED.envelopeBytes} bytes for each request or response that leaves AWS`],
    ["Lambda's polls of an idle queue", `${idlePolls.free} every 20 s, or ${idlePolls.capped} with \`maxConcurrency\``],
  ]);
}

export function prices() {
  const each = (...amounts) => amounts.map((amount) => `$${amount.toFixed(3).replace(/0$/, "")}`).join(", ");
  const million = (...amounts) => each(...amounts.map((amount) => amount * MILLION));
  return markdown([
    ["Unit", "Price"],
    ["Lambda on arm64: a million GB-seconds, a million requests", million(PRICE.gbSecond, PRICE.invocation)],
    ["SQS: a million requests, FIFO or fair, and standard", million(PRICE.sqs, PRICE.sqsStandard)],
    ["DynamoDB: a million write units, a million read units", million(PRICE.writeUnit, PRICE.readUnit)],
    [
      "A GB for a month: table, backup, S3, logs",
      each(PRICE.tableGbMonth, PRICE.backupGbMonth, PRICE.s3GbMonth, PRICE.logGbMonth),
    ],
    ["S3: a million writes, a million reads", million(PRICE.s3Write, PRICE.s3Read)],
    ["A million KMS decryptions, a million Scheduler firings", million(PRICE.decryption, PRICE.firing)],
    ["A GB logged, a GB sent out", each(PRICE.logGb, PRICE.sentGb)],
    ["A metric for a month, an alarm for a month", each(PRICE.metricMonth, PRICE.alarmMonth)],
  ]);
}
