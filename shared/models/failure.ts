import { parseJson, recordOf, scalarOf, stringOf } from "../base/fields.ts";
import { type FailureClass, failure, type ModelFailure } from "../engine/model.ts";

/** Providers share no codes, and use one status for opposite things, so the wording decides first. In this order. */
const WORDING: [FailureClass, RegExp][] = [
  ["policy", /\b(cyber|bio)_policy\b/],
  [
    "access",
    /aws-marketplace|not authorized to perform|(don.t|does not) have access to (the )?model|not available for this account|use case details/i,
  ],
  [
    "credit",
    /insufficient.(quota|balance|credits)|credit.balance|(spend|usage)_limit_exceeded|billing_(hard_limit|not_active)|(any|all available) credits/i,
  ],
  [
    "overflow",
    /context.(length|size|window)|request.too.large|(prompt|input) is too long|too many (input )?tokens(?!,| per)|reduce the length|input token count.*exceeds|maximum (model|prompt) length/i,
  ],
  ["key", /invalid.api.key|(incorrect|valid) api key|api key not valid|API_KEY_INVALID/i],
  [
    "unknown-model",
    /model_not_found|DeploymentNotFound|unknown model|(invalid|not a valid) model|unexpected endpoint|model (identifier is invalid|not exist)|model\b.{0,80}(not found|does not exist)/i,
  ],
  ["garbled", /tool_use_failed|output_parse_failed/i],
  [
    "policy",
    /content_filter|content.policy|ResponsibleAI|data_inspection_failed|content exists risk|invalid_prompt|was flagged/i,
  ],
  [
    "state",
    /encrypted.content|of type 'reasoning'|required 'reasoning' item|item with id .* not found|duplicate item|(invalid|corrupted) .{0,12}signature|thought.signature|reasoning_(content|details)/i,
  ],
];

const BY_STATUS: Record<number, FailureClass> = {
  401: "key",
  402: "credit",
  403: "key",
  404: "unknown-model",
  405: "unknown-model",
  408: "busy",
  409: "busy",
  413: "overflow",
  424: "busy",
  429: "busy",
  498: "busy",
};

/** `status` is undefined for an error inside a 200, which may carry a status of its own. */
export function failureOf(status: number | undefined, body: unknown, retryAfterMs?: number): ModelFailure {
  // Gemini wraps its error in a list, and some servers do not wrap theirs at all.
  const outer = Array.isArray(body) ? body[0] : body;
  const inner = recordOf(outer).error ?? outer;
  const error = recordOf(inner);
  const known = [status, error.code, error.status_code, error.status, recordOf(outer).status]
    .map(scalarOf)
    .map(Number)
    .find((value) => value >= 300 && value < 600);
  const message = stringOf(inner) || wordsOf(error.message ?? error.Message ?? error.detail);
  const text = [message, stringOf(recordOf(error.metadata).raw)].filter(Boolean).join(": ") || "no reason given";

  const [byWording] =
    WORDING.find(([, pattern]) => pattern.test(`${scalarOf(error.code)} ${scalarOf(error.type)} ${text}`)) ?? [];
  const isInvalid = known === undefined ? error.type === "invalid_request_error" : known < 500;
  const kind = byWording ?? BY_STATUS[known ?? 0] ?? (isInvalid ? "refused" : "busy");
  // OpenRouter's 402 is temporary when it says how long to wait.
  const isPassing = known === 402 && retryAfterMs !== undefined;
  return {
    ...failure(isPassing ? "busy" : kind, known === undefined ? text : `HTTP ${known}: ${text}`),
    status: known ?? status,
    retryAfterMs,
  };
}

/** A gateway's error is often a web page. */
export function jsonOrText(body: string): unknown {
  try {
    return parseJson(body);
  } catch {
    return body.replace(/<[^>]*>/g, " ").trim();
  }
}

/** A server that validates with a schema sends a list of problems, which quote the request as `input`. */
function wordsOf(message: unknown): string {
  if (typeof message !== "object" || message === null) return stringOf(message);
  return JSON.stringify(message, (name, value: unknown) => (name === "input" ? undefined : value));
}

/**
 * From `Retry-After`, in seconds or as a date. A 429 without it may name the wait in its body, or the reset of
 * whichever rate limit has run out.
 */
export function retryAfterMs(
  status: number,
  headers: ReadonlyMap<string, string>,
  body: string,
  nowMs: number,
): number | undefined {
  const header = headers.get("retry-after") ?? "";
  const askedMs = Number.isNaN(Number(header)) ? Date.parse(header) - nowMs : Number(header) * 1000;
  const resets = ["requests", "tokens"]
    .filter((limit) => (headers.get(`x-ratelimit-remaining-${limit}`) ?? "0") === "0")
    .map((limit) => durationMs(headers.get(`x-ratelimit-reset-${limit}`)));
  const hints = [durationMs(/(?:try again|retry) in (\S+)/i.exec(body)?.[1]), Math.max(...resets)];
  return [Number(headers.get("retry-after-ms")), askedMs, ...(status === 429 ? hints : [])].find((ms) => ms > 0);
}

const UNIT_MS: Record<string, number> = { ms: 1, s: 1000, m: 60_000, h: 3_600_000 };

/** Reads "6m0s" or "1.5s". */
function durationMs(text: string | null | undefined): number {
  const parts = [...(text ?? "").matchAll(/([\d.]+)(ms|s|m|h)/g)];
  return Math.ceil(parts.reduce((total, [, amount, unit = ""]) => total + Number(amount) * (UNIT_MS[unit] ?? 0), 0));
}
