import { isRecord } from "../base/options.ts";

/**
 * Items hold deflated JSON, blobs deflated `{ format, value }`, and messages plain JSON. What the whole agent shares
 * stays at this format, or a rollback would lose every session: counters, the data folder's own files and the stack's
 * parameter. So do tools' stored values, whose shape is not ours.
 */
export const FIRST_FORMAT = 1;

/**
 * What each later format adds, from 2 on: a field by its name, and a new value of an old field as `name=value`.
 * An older release would drop such a field in silence, or call the value damaged. No older shape may use the name.
 */
export const ADDITIONS: readonly ReadonlySet<string>[] = [
  new Set([
    ...["kind=reissued", "kind=probe"],
    ...["kind=unprepared", "unprepared", "prepareTry"],
    ...["kind=images-hidden", "hiddenImages"],
    ...["senderIds", "callIds", "halts"],
    ...["callers", "isBounce"],
    ...["diffPlace"],
    ...["kind=edited", "edit", "editOf", "pasted", "inReplyTo"],
    ...["isOverheard", "addressed=maybe"],
    ...["pictures"],
    ...["task", "isTask", "isResult"],
    ...["kind=configured", "configured", "allowedTools"],
    ...["kind=hooked", "hooked", "rewritten", "sealed"],
    ...["kind=rejected", "rejections", "rejected", "typed"],
    ...["fault", "claims", "isWatched", "replaces", "kind=rewound"],
    ...["kind=parked", "state=parked", "parked", "parks", "lead", "kind=event", "kind=callback", "isTimeout"],
    ...["errand", "toPerson", "kind=filed", "kind=unfiled", "matters", "needsCode", "hasHadCase"],
    ...["kind=assigned", "kind=told-parent", "kind=delegated", "delegator", "delegatedTokens", "subagents", "inGroup"],
    ...["kind=taken-over", "kind=released", "takeover", "cause=takeover", "stopping=takeover"],
    ...["kind=trigger", "kind=triggered", "kind=batched", "storms"],
    ...["files", "kind=gave", "toSend", "enclosures", "isVoice", "transcription", "role=transcriptionModel"],
    ...["seconds"],
    ...["kind=called", "state=calling", "calledBy", "script", "callable"],
    ...["kind=exposed", "isExposed", "kind=traced", "provenance", "sources", "approvedValues"],
    ...["custody", "isDoubtful", "marked"],
    ...["traceparent", "span", "spanUsage", "madeAtMs"],
  ]),
];

/** The newest format that this release reads. */
export const FORMAT_MAX = FIRST_FORMAT + ADDITIONS.length;

/** These hold a tool's or a provider's own JSON, in which any name may stand. */
const FOREIGN = new Set(["value", "payload", "fields"]);

/** The oldest format that holds all of `value`, so that a session which uses nothing new can be rolled back. */
export function formatOf(value: unknown): number {
  let format = FIRST_FORMAT;
  if (Array.isArray(value)) {
    for (const item of value) format = Math.max(format, formatOf(item));
  } else if (isRecord(value)) {
    for (const [name, field] of Object.entries(value)) {
      if (field === undefined || FOREIGN.has(name)) continue;
      const choice = typeof field === "string" && field.length < 32 ? `${name}=${field}` : name;
      const since = FIRST_FORMAT + 1 + ADDITIONS.findLastIndex((added) => added.has(name) || added.has(choice));
      format = Math.max(format, since, formatOf(field));
    }
  }
  return format;
}
