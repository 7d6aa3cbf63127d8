import { jsonLogger } from "../../../../shared/aws/logger.ts";
import { bytesOf } from "../../../support/meter.ts";
import { readUnitsOf, writeUnitsOf } from "../../../support/units.ts";
import { ASSUMED, CORE_MB } from "./assumptions.ts";

/** CloudWatch adds this to each line that it bills. */
const LOG_EVENT_BYTES = 26;
const SQS_REQUEST_BYTES = 64 * 1024;
/** What costs nothing, and takes no time. */
const FREE = ["clock", "workers", "presign", "randomId", "url"];

/** Sums by name, in the units that AWS bills. */
export class Usage {
  sums = {};
  /** Each as "FUNCTION KIND/NAME". */
  secrets = new Set();
  metrics = new Set();

  add(amounts) {
    for (const [name, amount] of Object.entries(amounts)) this.sums[name] = (this.sums[name] ?? 0) + amount;
  }
}

/** For each method of each port: the service behind it, and what one call uses. A new method needs a line here. */
function tariffOf({ table }) {
  const stored = ({ pk, sk }) => [table.partitions.get(pk)?.get(sk)].flatMap((item) => (item ? bytesOf(item) : []));
  const read = (...sizes) => ({ readUnits: readUnitsOf(...sizes) });
  const write = (...sizes) => ({ writeUnits: writeUnitsOf(...sizes) });
  const queue = { send: (body) => ({ sqsRequests: Math.ceil(Buffer.byteLength(body) / SQS_REQUEST_BYTES) }) };
  return {
    table: {
      service: "dynamodb",
      get: (key) => read(...stored(key)),
      peek: () => read(),
      mark: () => write(),
      query: (from) => read(...table.from(from).map(bytesOf)),
      put: (item) => write(bytesOf(item), ...stored(item)),
      delete: (key) => write(...stored(key)),
      add: () => write(),
    },
    blobs: {
      service: "s3",
      get: () => ({ s3Reads: 1 }),
      put: () => ({ s3Writes: 1 }),
      list: () => ({ s3Writes: 1 }),
      delete: () => ({}),
    },
    inbox: { service: "sqs", ...queue },
    work: { service: "sqs", ...queue },
    // Only a firing is billed.
    scheduler: { service: "scheduler", create: () => ({}), delete: () => ({}) },
  };
}

/** One invocation's ports. Each call is added to `usage`, and takes its time on the clock, as `call` does for any other. */
export function meteredPorts({ cloud, clock, usage }, name, memoryMb) {
  const call = (service, amounts) => {
    usage.add(amounts);
    return clock.sleep(Math.round(ASSUMED.serviceMs[service] + (ASSUMED.requestCpuMs * CORE_MB) / memoryMb));
  };
  const [{ secrets, warn: _warn, report: _report, ...real }, tariff] = [cloud.ports(), tariffOf(cloud)];

  const metered = (port, method) => {
    const [unitsOf, perform] = [tariff[port]?.[method], real[port][method]];
    if (unitsOf === undefined) throw new Error(`Add ${port}.${method} to tariffOf in ${import.meta.url}.`);
    const pay = (args) => call(tariff[port].service, unitsOf(...args));
    if (perform.constructor.name !== "AsyncGeneratorFunction")
      return (...args) => pay(args).then(() => perform(...args));
    return async function* (...args) {
      await pay(args);
      yield* perform(...args);
    };
  };
  const meteredPort = (port) => {
    if (typeof real[port] !== "object") throw new Error(`Meter the port ${port} in ${import.meta.url}.`);
    return Object.fromEntries(Object.keys(real[port]).map((method) => [method, metered(port, method)]));
  };
  const ports = Object.keys(real).map((port) => [port, FREE.includes(port) ? real[port] : meteredPort(port)]);

  const logger = jsonLogger({ WAKELOOP_SECRETS_PATH: "/wakeloop/assistant/dev" }, (line) => {
    const { level, _aws } = JSON.parse(line);
    if (level !== "INFO") usage.add({ warnings: 1 });
    usage.add({ logBytes: Buffer.byteLength(line) + LOG_EVENT_BYTES });
    for (const { Name } of _aws?.CloudWatchMetrics[0].Metrics ?? []) usage.metrics.add(Name);
  });
  const get = (kind, secret) => usage.secrets.add(`${name} ${kind}/${secret}`) && secrets.get(kind, secret);
  return { ports: { ...Object.fromEntries(ports), ...logger, secrets: { get } }, call };
}
