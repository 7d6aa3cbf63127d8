import { READ_RESULT } from "../agent/read-result.ts";
import { SCRIPTED, SUBAGENT } from "../base/hidden.ts";
import { holdsAddress } from "../base/text/address.ts";
import { NESTING_MAX } from "../base/text/nesting.ts";
import { folded } from "../base/text/whole-value.ts";
import { type TurnConfig, toolOf } from "./config.ts";
import { othersWords } from "./edits.ts";
import { isTyped, type Message } from "./input.ts";
import { ownWords } from "./own-words.ts";
import { sectionsOf } from "./prompt/sections.ts";
import { type Call, type CallIn, type Entry, entriesOf, messagesOf, type SessionState } from "./state.ts";

// Untrusted text can have the model put private data into an address, and whoever visits that address delivers it.
// One that somebody else wrote out whole can hold nothing that they did not know.

/** In a thread so far. The model may have written it in another session. */
const OWN_POST = /^You wrote:(?:\n>.*)*/gm;

/**
 * True if the state shows that an address can be visited unasked. Otherwise it gives the calls, the latest first, whose
 * stored output would show that if it held the address.
 */
export function vouchFor(config: TurnConfig, state: SessionState, address: string): true | string[] {
  if (!state.isTainted) return true;
  const holds = (text: string): boolean => holdsAddress(text, address);
  const entries = entriesOf(state).flatMap(byRun);
  const messages = messagesOf({ entries });
  const kept = state.sources?.flatMap(({ sort, text }) => (sort === "typed" ? text : [])) ?? [];
  if ([config.instructions, ...kept, ...messages.filter(isNotTheModels).map(ownWords)].some(holds)) return true;

  // A tool may repeat what it is given, and a reply may quote the model, so only what came before the model first wrote the address counts.
  const first = entries.findIndex((entry) => writtenIn(entry).some(holds));
  const isNew = first === -1 || first === entries.length - 1;
  if (isNew && sectionsOf(config, state).some(({ text }) => holds(text))) return true;
  const earlier = first === -1 ? entries : entries.slice(0, first);
  const quotations = messagesOf({ entries: earlier }).map((message) => othersWords(message).replace(OWN_POST, ""));
  if (quotations.some(holds)) return true;
  const host = folded(URL.parse(/^https?:/i.test(address) ? address : `https://${address}`)?.hostname ?? address);
  const calls = suppliersIn(config, earlier, host);
  // A result that is not whole may be the model's own notes.
  const isWhole = ({ result }: CallIn<"settled">): boolean => result.stored !== "in-part";
  if (calls.some((call) => isWhole(call) && call.result.passages.some(({ text }) => holds(text)))) return true;
  return calls.flatMap((call) => (isWhole(call) ? [] : call.id)).reverse();
}

/** A reminder and a tool's message are in the model's words, which matters if it had read untrusted text by then. */
function isNotTheModels(message: Message): boolean {
  return isTyped(message) || !message.untrusted || message.run?.schedule.startsWith("heartbeat/") === true;
}

/** A script's runs follow one another, as rounds do. Its code reaches no tool but through the calls that it makes. */
function byRun(entry: Entry): Entry[] {
  if (entry.role === "user") return [entry];
  const runs = [...new Set(entry.calls.map(({ calledBy }) => calledBy?.run))].filter((run) => run !== undefined);
  const own = entry.calls.filter((call) => call.calledBy === undefined && call.state !== "calling");
  const callsOf = (run: number): Call[] => entry.calls.filter(({ calledBy }) => calledBy?.run === run);
  return [{ ...entry, calls: own }, ...runs.sort((a, b) => a - b).map((run) => ({ ...entry, calls: callsOf(run) }))];
}

function writtenIn(entry: Entry): string[] {
  if (entry.role === "user") return [];
  const unescaped = entry.calls.flatMap((call) => spellings(call.arguments));
  return entry.role === "assistant" ? [entry.text, ...unescaped] : unescaped;
}

/** JSON can spell any character as an escape, and a string may itself be JSON, which is decoded when a call is mended. */
export function spellings(json: string, depth = 0): string[] {
  const text = json.replace(/\\(u[\da-fA-F]{4}|["\\/bfnrt])/g, (sequence) => JSON.parse(`"${sequence}"`));
  return text === json || depth === NESTING_MAX ? [text] : [text, ...spellings(text, depth + 1)];
}

/**
 * An error and a search may quote a part of their arguments, and code and a sub-agent give what a model has made.
 * One of the agent's own tools may have put the address together, once the model has given such a tool its host.
 */
function suppliersIn(config: TurnConfig, entries: readonly Entry[], host: string): CallIn<"settled">[] {
  let isGiven = false;
  return entries.flatMap((entry) => {
    const calls = entry.role === "user" ? [] : entry.calls;
    isGiven ||= calls.some((call) => !call.untrusted && folded(spellings(call.arguments).at(-1) ?? "").includes(host));
    return calls.flatMap((call) => {
      const tool = toolOf(config, call.tool);
      const isMade =
        call.tool === READ_RESULT.name || tool?.[SCRIPTED] || tool?.[SUBAGENT] || (isGiven && !call.untrusted);
      return call.state === "settled" && call.result.status === "ok" && !isMade ? call : [];
    });
  });
}
