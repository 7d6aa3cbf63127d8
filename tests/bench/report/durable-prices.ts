import { median } from "../rig/statistics.ts";

/** List prices in dollars. docs/internals/durable-peers.md gives their sources, and must change with them. */
const AWS = {
  gbSecond: 0.0000133334,
  request: 0.2e-6,
  writeUnit: 0.625e-6,
  readUnit: 0.125e-6,
  sqsRequest: 0.5e-6,
  operation: 8e-6,
  gbWritten: 0.25,
};
const VERCEL = {
  gbHour: 0.0106,
  cpuHour: 0.128,
  invocation: 0.6e-6,
  queueOperation: 0.6e-6,
  event: 20e-6,
  gbWritten: 0.5,
};
/** Lambda's poller receives and deletes each message, which the rig does with no request. */
const POLLER_REQUESTS = 2;

/** Dollars for one turn, by line. */
export function costOf({ platform }, { delayed, used, waiting }) {
  if (used.s3 > 0) throw new Error("Teach the benchmark the price of S3.");
  const count = (name) => used[name] + waiting[name];
  const timed = (name) => median(delayed.map((sample) => sample[name]));
  const [gbSeconds, gb] = [timed("gbSeconds") + waiting.gbSeconds, used.operationBytes / 2 ** 30];
  const DynamoDB = count("writeUnits") * AWS.writeUnit + count("readUnits") * AWS.readUnit;
  if (platform === "vercel") {
    return {
      "Function time": (gbSeconds / 3600) * VERCEL.gbHour,
      "Active CPU": (timed("cpuMs") / 3_600_000) * VERCEL.cpuHour,
      Invocations: count("invocations") * VERCEL.invocation,
      Queues: count("queueOperations") * VERCEL.queueOperation,
      DynamoDB,
      "Operations or events": count("operations") * VERCEL.event,
      "Their data": gb * VERCEL.gbWritten,
    };
  }
  const sqs = platform === undefined ? count("sqs") + count("hops") * POLLER_REQUESTS : 0;
  return {
    "Function time": gbSeconds * AWS.gbSecond,
    "Active CPU": 0,
    Invocations: count("invocations") * AWS.request,
    Queues: sqs * AWS.sqsRequest,
    DynamoDB,
    "Operations or events": count("operations") * AWS.operation,
    "Their data": gb * AWS.gbWritten,
  };
}
