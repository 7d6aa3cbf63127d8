import { isAutomatic, OPERATOR } from "../../agent/people.ts";
import { TRIGGERED } from "../../agent/trigger.ts";
import { linesOf } from "../../base/field-paths.ts";
import { parseOrUndefined } from "../../base/json.ts";
import { isRecord } from "../../base/options.ts";
import { isTooDeep } from "../../base/text/nesting.ts";
import { spellings } from "../addresses.ts";
import { asCode } from "../alerts.ts";
import { othersWords } from "../edits.ts";
import { whoIs } from "../errands.ts";
import { isTriggered, isTyped, type Message, textOf } from "../input.ts";
import { ownWords } from "../own-words.ts";
import { ATTACHED_FILE, type Call, type Entry } from "../state.ts";
import type { Source } from "./source.ts";

// The sources of a history. The model's own words are never among those that vouch: not its answers, its notes on
// what it has read, or its summaries.

/** A quoted line, or all that follows Discord's mark for a long quotation or a mail program's for a forward. */
const QUOTED_LINE =
  /^(?:>>> |-{2,20} ?(?:Forwarded|Original) message ?-{2}|Begin forwarded message:)[\s\S]*|^[ \t]{0,3}>.*$/gim;
/** Where we have cut a text, the words on either side may be halves. */
const CUT = /(?<!\S)\S{0,300}\s?\[…[^\]\n]{0,200}\]\s?\S*/g;

export function sourcesIn(entries: readonly Entry[]): Source[] {
  return entries.flatMap((entry) => (entry.role === "user" ? ofMessage(entry.message) : ofCalls(entry.calls)));
}

/** Undefined for the agent's own schedules and for the operator, whose words are the owner's. */
export function vouchingFor(senderId: string): string | undefined {
  return isAutomatic(senderId) || senderId === OPERATOR.id ? undefined : senderId;
}

export function hasQuotedLines(message: Message): boolean {
  return isTyped(message) && ownWords(message).search(QUOTED_LINE) !== -1;
}

function ofMessage(message: Message): Source[] {
  const { run, errand, sender } = message;
  const senderId = errand?.kind === "reply" ? undefined : vouchingFor(sender.id);
  if (!isTyped(message) || message.isTask) {
    const [label, text] = [labelOf(message), textOf(message)];
    return [
      message.untrusted || message.isDoubtful
        ? { sort: "outside", label, text }
        : { sort: "typed", label, text, senderId },
    ];
  }
  const own = ownWords(message);
  const quoted = [othersWords(message), ...(own.match(QUOTED_LINE) ?? [])].join("\n");
  const text = own.replace(QUOTED_LINE, "");
  return [
    { sort: "outside", label: "quoted or forwarded text", text: quoted },
    { sort: "typed", label: labelOf(message), text: text.includes("[…") ? text.replace(CUT, "\n") : text, senderId },
  ];

  function labelOf({ from, isTask }: Message): string {
    if (isTriggered(message)) return `an event of the trigger ${asCode(run?.schedule.slice(TRIGGERED.length) ?? "")}`;
    if (run !== undefined) return run.schedule.startsWith("reminder-") ? "a reminder" : "a heartbeat";
    if (errand !== undefined) return errand.kind === "task" ? "the sub-agent's task" : "a colleague's answer";
    return isTask
      ? "the task's event"
      : from === undefined
        ? `a message from ${whoIs({ id: sender.id })}`
        : "a tool's message";
  }
}

/** Its arguments, if it may have run and outside content may have chosen them. */
export function untracedIn(call: Call): string | undefined {
  const isRefused = call.state === "settled" && call.result.status === "refused";
  return call.provenance?.isClean || call.tool === ATTACHED_FILE || isRefused
    ? undefined
    : spellings(call.arguments).at(-1);
}

/** A round's calls run side by side, so what any of them was given may be in the result of any other. */
function ofCalls(calls: readonly Call[]): Source[] {
  const written = (call: Call): Source[] =>
    [untracedIn(call), call.provenance?.passed].flatMap((text) =>
      text ? { sort: "written", label: call.tool, text } : [],
    );
  // A script's runs follow one another.
  const runs = [...new Set(calls.map(({ calledBy }) => calledBy?.run ?? -1))].sort((a, b) => a - b);
  return runs.flatMap((run) => {
    const together = calls.filter(({ calledBy }) => (calledBy?.run ?? -1) === run);
    // Code reaches no tool but through the calls that it makes.
    const given = together.filter((call) => call.state !== "calling" && (call.calledBy === undefined || run >= 0));
    return [...given.flatMap(written), ...together.flatMap(ofResult)];
  });
}

function ofResult(call: Call): Source[] {
  if (call.state !== "settled") return [];
  const [{ tool, id, result }, vouches] = [call, call.provenance?.vouches];
  // What is shown of a result that is not whole may be the model's notes.
  const content =
    result.stored === "in-part"
      ? { text: "", storedAs: id }
      : { text: result.passages.map(({ text }) => readable(text)).join("\n") };
  const label = labelOfCall(call);
  const trusted = { sort: "result", label, tool, senderId: vouches?.senderId } as const;
  if (vouches !== undefined && vouches.marked === undefined) return [{ ...trusted, ...content }];
  const why = call.untrusted || tool === ATTACHED_FILE ? label : `${label}, which outside content may have shaped`;
  const marked = vouches?.marked === undefined ? [] : [{ ...trusted, text: vouches.marked }];
  return [{ sort: "outside", label: why, ...content }, ...marked];
}

function labelOfCall({ tool, arguments: json }: Call): string {
  const input = tool === ATTACHED_FILE || tool === "web_fetch" ? parseOrUndefined(json) : undefined;
  if (tool === ATTACHED_FILE && isRecord(input)) return `the attached file ${asCode(String(input.name))}`;
  const host = isRecord(input) ? URL.parse(String(input.url).replace(/^(?!https?:)/i, "https://"))?.host : undefined;
  return host ? `the page fetched from ${host}` : `the result of ${tool}`;
}

/** JSON without its escapes, which would hide a value or make one of two. */
export function readable(text: string): string {
  const json = /^\s*[[{]/.test(text) && !isTooDeep(text) ? parseOrUndefined(text) : undefined;
  return json === undefined ? text : linesOf(json).join("\n");
}
