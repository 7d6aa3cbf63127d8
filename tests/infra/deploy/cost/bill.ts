import { ASSUMED, CORE_MB, PRICE } from "./assumptions.ts";

const [DAYS, GB] = [30, 2 ** 30];
const POLL_SECONDS = 20;
const SECRET_CACHE_MS = 5 * 60_000;

export const sum = (numbers) => numbers.reduce((total, each) => total + each, 0);

/** Dollars for what was measured, by line of the bill. */
function priceOf({ used, secrets, functions }) {
  const of = (name) => used[name] ?? 0;
  const names = Object.keys(functions);
  const coldStarts = (name) => of(`${name}Invocations`) * ASSUMED.coldShare;
  const time = (name) => (of(`${name}Ms`) / 1000) * (functions[name].memoryMb / 1024) * PRICE.gbSecond;
  const readsOfSecret = (name) => coldStarts(name) + of(`${name}Ms`) / ASSUMED.busyShare / SECRET_CACHE_MS;
  return {
    ...Object.fromEntries(names.map((name) => [`Lambda, \`${name}\` running`, time(name)])),
    // A smaller function takes as much longer as it costs less.
    "Lambda, cold starts": sum(names.map(coldStarts)) * (ASSUMED.coldCpuMs / 1000) * (CORE_MB / 1024) * PRICE.gbSecond,
    "Lambda, requests": sum(names.map((name) => of(`${name}Invocations`))) * PRICE.invocation,
    SQS: of("sqsRequests") * PRICE.sqs,
    "DynamoDB, writes": of("writeUnits") * PRICE.writeUnit,
    "DynamoDB, reads": of("readUnits") * PRICE.readUnit,
    "DynamoDB, storage and backup": (of("tableBytes") / GB) * (PRICE.tableGbMonth + PRICE.backupGbMonth),
    S3: of("s3Writes") * PRICE.s3Write + of("s3Reads") * PRICE.s3Read + (of("s3Bytes") / GB) * PRICE.s3GbMonth,
    "Parameter Store, decryption by KMS":
      sum(secrets.map((secret) => readsOfSecret(secret.split(" ")[0]))) * PRICE.decryption,
    Scheduler: of("firings") * PRICE.firing,
    "Data sent out": (of("sentBytes") / GB) * PRICE.sentGb,
    "CloudWatch, logs": (of("logBytes") / GB) * (PRICE.logGb + PRICE.logGbMonth),
  };
}

/** Dollars for a month, by line: its idle days, and so many of this turn. */
export function monthOf({ idleDay, alarms, polls = ASSUMED.idlePolls.free }, turn = idleDay, turns = 0) {
  const [idle, each] = [priceOf(idleDay), priceOf(turn)];
  const lines = Object.fromEntries(Object.keys(idle).map((name) => [name, DAYS * idle[name] + turns * each[name]]));
  lines.SQS += ((polls * DAYS * 86_400) / POLL_SECONDS) * (PRICE.sqs + PRICE.sqsStandard);
  // A metric is billed for the hours in which it has a value.
  lines["CloudWatch, metrics"] = turn.metrics * PRICE.metricMonth * Math.min(1, turns / (DAYS * 24));
  lines["CloudWatch, alarms"] = alarms * PRICE.alarmMonth;
  return lines;
}

export const totalOf = (...month) => sum(Object.values(monthOf(...month)));
