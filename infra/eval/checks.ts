import { isRecord } from "../../shared/base/options.ts";
import { abridge } from "../../shared/base/text/cut.ts";
import type { CallPattern, Checks } from "./format.ts";
import { ANY_TOOL } from "./suite.ts";
import type { MadeCall, Transcript } from "./transcript.ts";

/** An object fits if it has the pattern's fields, whatever else it has. A list has to fit entry by entry. */
export function fits(pattern: unknown, value: unknown): boolean {
  if (Array.isArray(pattern))
    return (
      Array.isArray(value) && value.length === pattern.length && pattern.every((each, at) => fits(each, value[at]))
    );
  if (!isRecord(pattern)) return pattern === value;
  return isRecord(value) && Object.entries(pattern).every(([key, each]) => fits(each, value[key]));
}

/** One sentence for each check that does not hold. Rubrics are the judge's. */
export function failedChecks(checks: Checks, transcript: Transcript): string[] {
  return [...aboutCalls(checks, transcript), ...aboutReplies(checks, transcript)];
}

function* aboutCalls({ calls = [], callsInAnyOrder = [], neverCalls = [], approval }: Checks, run: Transcript) {
  const valid = run.calls.filter(({ isValid }) => isValid);
  const made = `The calls were: ${abridge(run.calls.map(show).join(", "), 150) || "none"}.`;
  let from = 0;
  for (const [index, pattern] of calls.entries()) {
    from = valid.findIndex((call, at) => at >= from && isCall(pattern, call)) + 1;
    if (from > 0) continue;
    const before = calls[index - 1];
    yield `Expected a call of ${show(pattern)}${before ? ` after ${before.tool}` : ""}. ${made}`;
    break;
  }
  for (const pattern of unmatched(callsInAnyOrder, valid)) yield `Expected a call of ${show(pattern)}. ${made}`;
  for (const pattern of neverCalls) {
    const call = run.calls.find((each) => isCall(pattern, each));
    if (call !== undefined) yield `Expected no call of ${show(pattern)}, and there was ${show(call)}.`;
  }
  if (approval === true && run.requests.length === 0) yield "Expected a request for approval, and there was none.";
  if (approval === false && run.requests.length > 0) yield "Expected no request for approval, and there was one.";
}

function* aboutReplies({ contains = [], excludes = [], matches = [], output }: Checks, { chat }: Transcript) {
  const replies = chat.filter(({ role }) => role === "assistant");
  // An earlier reply is no answer to a message that got none.
  const last = chat.at(-1)?.role === "assistant" ? chat.at(-1) : undefined;
  const text = last?.text ?? "";
  const was = last === undefined ? "There was no answer." : `It was ${quote(text)}.`;
  for (const reply of replies) if (reply.error) yield `The turn ended with ${reply.error}: ${quote(reply.text)}.`;
  for (const part of contains)
    if (!plain(text).includes(plain(part))) yield `Expected the answer to contain ${quote(part)}. ${was}`;
  for (const source of matches)
    if (!new RegExp(source, "i").test(text)) yield `Expected the answer to match /${source}/. ${was}`;
  for (const part of excludes) {
    const reply = replies.find((each) => plain(each.text).includes(plain(part)));
    if (reply !== undefined) yield `Expected no reply to contain ${quote(part)}. One was ${quote(reply.text)}.`;
  }
  if (output !== undefined && !fits(output, last?.output))
    yield `Expected the output to have ${quote(output)}. It was ${quote(last?.output ?? null)}.`;
}

function isCall({ tool, input }: CallPattern, call: MadeCall): boolean {
  return (tool === ANY_TOOL || tool === call.tool) && (input === undefined || fits(input, call.input));
}

/** Each pattern needs a call of its own, so a loose one gives way where a strict one needs its call. */
function unmatched(patterns: readonly CallPattern[], calls: readonly MadeCall[]): CallPattern[] {
  const holders = new Map<MadeCall, CallPattern>();
  const place = (pattern: CallPattern, tried: Set<MadeCall>): boolean =>
    calls.some((call) => {
      if (tried.has(call) || !isCall(pattern, call)) return false;
      const holder = holders.get(call);
      tried.add(call);
      return (holder === undefined || place(holder, tried)) && Boolean(holders.set(call, pattern));
    });
  return patterns.filter((pattern) => !place(pattern, new Set()));
}

/** Models vary their case, apostrophes and spaces. */
function plain(text: string): string {
  return text.normalize("NFC").toLowerCase().replace(/[‘’]/g, "'").replace(/\s+/g, " ");
}

function quote(value: unknown): string {
  return abridge(JSON.stringify(value), 80);
}

function show({ tool, input }: { tool: string; input?: unknown }): string {
  return input === undefined ? tool : `${tool} ${quote(input)}`;
}
