import { Event } from "../../shared/engine/record.ts";
import * as faults from "./faults.ts";
import { PROVIDERS } from "./provider.ts";

/** Only a platform's own report makes the first, and tests/shared/channels has that. The second is in the sample of format 1. */
const ELSEWHERE = ["undelivered", "carried"];

/** A long run fails unless it reaches each. A new kind of event joins them by itself. */
export const TO_REACH = {
  faults: [
    ...Object.values(faults).flat(),
    ...["clock skew", "17th hop", "duplicate dropped", "stale worker", "work left frozen"],
    ...PROVIDERS.map((name) => `provider: ${name}`),
  ],
  states: [
    ...Event.def.options.map(({ shape }) => shape.kind.def.values[0]).filter((kind) => !ELSEWHERE.includes(kind)),
    ...["ok", "error", "timeout", "refused", "cancelled", "unknown"].map((status) => `result ${status}`),
    ...["stop", "new", "message", "expiry", "takeover"].map((cause) => `stopped by ${cause}`),
    ...["E_STEP_LIMIT", "E_TOKEN_LIMIT", "E_TOOL_LIMIT", "E_STEP_CRASHED", "E_MODEL_KEY", "E_MODEL_UNAVAILABLE"],
    ...["parallel calls", "resumed", "typing", "preview cleared", "swept", "heartbeat came", "reminder came"],
    ...["onMessage", "beforeTool", "afterTool", "beforeReply"].flatMap((hook) => [`${hook} changed`, `${hook} failed`]),
    ...["onMessage refused", "beforeTool refused", "E_OUTPUT_INVALID", "found tool ran"],
    ...["event", "agent", "approval"].flatMap((on) => [`waits for ${on}`, `child waits for ${on}`]),
    ...[
      "task",
      "cancel",
      "status",
      "ask",
      "verdict",
      "case",
      "relay",
      "takeover",
      "reply",
      "release",
      "close",
      "unreachable",
    ].map((kind) => `errand ${kind}`),
    ...["storm", "prepared directly", "approved elsewhere", "words taken back"],
    ...["file by data", "file by upload", "file as a link", "voice note heard", "script as a job"],
    ...["effect", "guarded", "refund", "waits", "helper", "handoff", "remote"].map((tool) => `script calls ${tool}`),
    ...["deploy in mid-turn", "forgotten", "expired", "born again"],
  ],
};
