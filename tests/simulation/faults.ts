// All that can go wrong, by where it is injected.

export { FAULTS, QUEUE_FAULTS } from "../../infra/memory/faults.ts";

export const STANDARD_QUEUE_FAULTS = ["overtaken"];
export const TABLE_FAULTS = ["transaction conflict", "short page"];
export const SCHEDULE_FAULTS = ["fired twice", "fired late"];
export const CANCEL_FAULTS = ["fired after cancellation"];
export const PLATFORM_FAULTS = ["rate limit", "blocked", "bad markup"];
export const UPLOAD_FAULTS = ["upload put off", "upload refused", "upload hangs", "upload unanswered"];

/** A failure as the model's client would report it, by its class. */
export const MODEL_FAULTS = [
  ...["busy", "garbled", "overflow", "state", "policy", "credit", "key", "unknown-model", "refused"],
];
/** Where the real client runs: what a provider sends in place of a reply, and what it does to one. */
export const PROVIDER_FAULTS = [
  ...["429 with a wait", "429 with none", "429 for credit", "429 for size", "overflow", "500", "401"],
  ...["error inside a 200", "stalled body", "stream ends early", "empty reply", "refusal", "length in a call"],
  ...["invalid arguments", "empty ids", "repeated ids", "stop with calls", "no usage"],
].map((fault) => `provider: ${fault}`);
