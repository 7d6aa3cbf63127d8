import { recordOf, stringOf } from "./fields.ts";
import type { FailureClass, ModelFailure } from "./model.ts";

/** Providers share no codes, and use one status for opposite things, so the wording decides first. In this order. */
const WORDING: [FailureClass, RegExp][] = [
  [
    "credit",
    /insufficient.(quota|balance|credits)|credit.balance|(spend|usage)_limit_exceeded|billing_(hard_limit|not_active)/i,
  ],
  [
    "overflow",
    /context.(length|size|window)|request.too.large|(prompt|input) is too long|too many (input )?tokens(?!,| per)|reduce the length|input token count.*exceeds|maximum (model|prompt) length/i,
  ],
  ["key", /invalid.api.key|(incorrect|valid) api key|api key not valid|API_KEY_INVALID/i],
  [
    "unknown-model",
    /model_not_found|DeploymentNotFound|unknown model|not a valid model|model (identifier is invalid|not exist)|model\b.{0,80}(not found|does not exist)/i,
  ],
  ["garbled", /tool_use_failed|output_parse_failed/i],
  [
    "policy",
    /content_filter|content.policy|ResponsibleAI|data_inspection_failed|content exists risk|invalid_prompt|was flagged/i,
  ],
  [
    "state",
    /encrypted.content|of type 'reasoning'|required 'reasoning' item|item with id .* not found|(invalid|corrupted) .{0,12}signature/i,
  ],
];

const BY_STATUS: Record<number, FailureClass> = {
  401: "key",
  402: "credit",
  403: "key",
  404: "unknown-model",
  408: "busy",
  409: "busy",
  413: "overflow",
  429: "busy",
};

export function failure(kind: FailureClass, reason: string): ModelFailure {
  return { kind: "failure", class: kind, reason };
}

/** `status` is undefined for an error inside a 200, which may carry a status of its own. */
export function failureOf(status: number | undefined, body: unknown, retryAfterMs?: number): ModelFailure {
  // Gemini wraps its error in a list, and some servers do not wrap theirs at all.
  const outer = Array.isArray(body) ? body[0] : body;
  const inner = recordOf(outer).error ?? outer;
  const error = recordOf(inner);
  const known = [status, error.code, error.status_code].find((value) => typeof value === "number" && value >= 300) as
    | number
    | undefined;
  const message = stringOf(inner) || stringOf(error.message) || stringOf(error.detail);
  const text = [message, stringOf(recordOf(error.metadata).raw)].filter(Boolean).join(": ") || "no reason given";

  const [byWording] = WORDING.find(([, pattern]) => pattern.test(`${error.code} ${error.type} ${text}`)) ?? [];
  const isInvalid = known === undefined ? error.type === "invalid_request_error" : known < 500;
  const kind = byWording ?? BY_STATUS[known ?? 0] ?? (isInvalid ? "refused" : "busy");
  // OpenRouter's 402 is temporary when it says how long to wait.
  const isPassing = known === 402 && retryAfterMs !== undefined;
  return { ...failure(isPassing ? "busy" : kind, known === undefined ? text : `HTTP ${known}: ${text}`), retryAfterMs };
}

const UNIT_MS: Record<string, number> = { ms: 1, s: 1000, m: 60_000, h: 3_600_000 };

/** From `Retry-After`, in seconds or as a date, or else from the reset of whichever rate limit has run out. */
export function retryAfterMs(headers: Headers, nowMs: number): number | undefined {
  const header = headers.get("retry-after") ?? "";
  const resets = ["requests", "tokens"]
    .filter(
      (limit) =>
        headers.get(`x-ratelimit-remaining-${limit}`) === "0" || !headers.has(`x-ratelimit-remaining-${limit}`),
    )
    .map((limit) => [...(headers.get(`x-ratelimit-reset-${limit}`) ?? "").matchAll(/([\d.]+)(ms|s|m|h)/g)])
    .map((parts) => parts.reduce((total, [, amount, unit = ""]) => total + Number(amount) * (UNIT_MS[unit] ?? 0), 0));
  const askedMs = Number.isNaN(Number(header)) ? Date.parse(header) - nowMs : Number(header) * 1000;
  const waits = [Number(headers.get("retry-after-ms")), askedMs, Math.max(...resets)];
  return waits.find((waitMs) => waitMs > 0);
}
