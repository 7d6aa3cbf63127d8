// All that the bill rests on and that cannot be measured here. docs/reference/cost.md shows both lists.

/** Dollars at us-east-1 list prices. */
export const PRICE = {
  gbSecond: 0.0000133334,
  invocation: 0.2e-6,
  /** A FIFO request, and a standard one with the surcharge for a fair queue. */
  sqs: 0.5e-6,
  sqsStandard: 0.4e-6,
  writeUnit: 0.625e-6,
  readUnit: 0.125e-6,
  tableGbMonth: 0.25,
  backupGbMonth: 0.2,
  s3Write: 5e-6,
  s3Read: 0.4e-6,
  s3GbMonth: 0.023,
  decryption: 3e-6,
  firing: 1e-6,
  logGb: 0.5,
  logGbMonth: 0.03,
  metricMonth: 0.3,
  alarmMonth: 0.1,
  sentGb: 0.09,
};

export const ASSUMED = {
  modelMs: 4000,
  /** Of a request that ends in an answer. The words come evenly in the rest of its time. */
  firstWordMs: 1000,
  toolMs: 500,
  instructionChars: 2000,
  sessionTurns: 10,
  /** From a request's start to its reply, without the function's own work. */
  serviceMs: { dynamodb: 5, sqs: 15, s3: 30, scheduler: 50, platform: 100 },
  /** From a message's being queued to its function's start. No function runs for it, but a reader waits. */
  hopMs: 50,
  /** Of a whole core, as tests/bench measures them: a warm turn's over its requests, and a cold `step`'s. */
  requestCpuMs: 2.5,
  coldCpuMs: 700,
  coldShare: 0.01,
  /** How much of its life a process spends running. It reads its secrets again by the clock. */
  busyShare: 0.5,
  /** Lambda's START, END and REPORT lines. */
  platformLogBytes: 350,
  /** Headers and TLS, for each request or response that leaves AWS. */
  envelopeBytes: 500,
  /** For each queue, of 20 s each: without `maxConcurrency`, and with it. */
  idlePolls: { free: 2, capped: 5 },
};

/** Lambda gives a function one core at this size, and a smaller one its share of that. */
export const CORE_MB = 1769;
