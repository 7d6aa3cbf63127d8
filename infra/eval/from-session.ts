import { isDeepStrictEqual } from "node:util";
import { Document, isSeq, parseDocument } from "yaml";
import type { Agent } from "../../shared/agent/define-agent.ts";
import { FIND_TOOLS } from "../../shared/agent/find-tools.ts";
import type { Environment } from "../../shared/agent/model-settings.ts";
import { personOf } from "../../shared/agent/people.ts";
import { READ_RESULT } from "../../shared/agent/read-result.ts";
import { WakeloopError } from "../../shared/base/errors.ts";
import { recordOf } from "../../shared/base/fields.ts";
import { HANDOFF, SCRIPTED } from "../../shared/base/hidden.ts";
import { parseOrUndefined } from "../../shared/base/json.ts";
import type { Ports } from "../../shared/base/ports.ts";
import { count, head } from "../../shared/base/text/cut.ts";
import { commandIn } from "../../shared/engine/commands.ts";
import { isTyped, type Message, textOf } from "../../shared/engine/input.ts";
import type { CallRequest, Event } from "../../shared/engine/record.ts";
import { outputPieces } from "../../shared/inspect/output.ts";
import { forwards, openSession } from "../../shared/inspect/records.ts";
import { fatesIn } from "../../shared/inspect/replay/fates.ts";
import { claimValues, personalValues, Scrubber } from "../../shared/inspect/replay/scrub.ts";
import { checkCall } from "../../shared/runtime/calls/check-call.ts";
import { readOutcome } from "../../shared/storage/claims.ts";
import type { SessionRef } from "../../shared/storage/keys.ts";
import { secretValues } from "../secrets.ts";
import type { Stub } from "./format.ts";
import { ANY_TOOL } from "./suite.ts";
import { callsIn } from "./transcript.ts";

export interface SavedCase {
  /** One entry of a file's `cases`. */
  entry: { name: string } & Record<string, unknown>;
  /** What the case lacks of the session. */
  notes: string[];
}

const BUILT_IN = [READ_RESULT.name, FIND_TOOLS.name];
const RESULT_CHARS_MAX = 200_000;
/** What a token says of itself. */
const TOKEN_CLAIMS = ["iss", "aud", "exp", "iat", "nbf", "jti"];

/**
 * A session since its last `/new`, as a case that expects the same tools to be called. The values of the agent's
 * secrets, from `env` and from the session's own host, and people's ids and names are replaced. It writes nothing.
 */
export async function caseFromSession(
  ports: Ports,
  agent: Agent,
  session: string,
  env: Environment,
): Promise<SavedCase> {
  const ref = await openSession(ports, agent.name, session);
  const log = await eventsOf(ports, ref);
  const events = log.slice(log.findLastIndex(({ kind }) => kind === "cleared") + 1);
  const messages = messagesIn(events);
  const [first] = messages;
  if (first === undefined)
    throw new WakeloopError(
      "E_EVAL_SESSION",
      `${session} has no message from a person since its start or last /new. Choose another.`,
    );
  const [secrets, keptClaims] = [await secretValues(ports, agent, env), impersonalClaims(agent, log)];
  const scrubber = new Scrubber(agent, { session: ref.session, log }, { secrets, url: ports.url, keptClaims });

  const notes = new Set<string>();
  if (messages.some(({ files, parts }) => files?.length || parts.some(({ kind }) => kind !== "text")))
    notes.add('Attachments are not saved. Add them under "files".');
  if (messages.some(({ sender }) => sender.id !== first.sender.id))
    notes.add("Several people wrote, and the case has all their messages come from one.");
  const settled = new Map(events.flatMap((event) => (event.kind === "settled" ? [[event.callId, event.result]] : [])));
  const [made, fates] = [events.flatMap(callsIn), fatesIn(events)];
  const calls = made.filter(({ tool }) => agent.tools.some(({ name }) => name === tool));
  for (const { tool } of made.filter((call) => !calls.includes(call) && settled.get(call.id)?.status === "ok"))
    if (!BUILT_IN.includes(tool)) notes.add(`The agent no longer has ${tool}, so its calls are left out.`);
  const stubs = new Map<string, Stub[]>();
  for (const call of calls) {
    if (agent.tools.some((tool) => tool.name === call.tool && (tool[SCRIPTED] || tool[HANDOFF]))) continue;
    const stub = await stubOf(ports, ref, call, notes);
    const kept = settled.get(call.id);
    const logged = kept?.status === "ok" ? { result: kept.passages.map(({ text }) => text).join("\n") } : undefined;
    const input = await inputOf(ports, agent, { ...call, rewritten: fates.get(call.id)?.rewritten });
    const answer = stub ?? logged;
    if (answer === undefined) continue;
    if (call.personal) notes.add(`The case has what ${call.tool} gave, which is personal.`);
    const values = Object.entries({ input, ...answer }).map(([key, value]) => [key, scrubber.json(value)]);
    stubs.set(call.tool, [...(stubs.get(call.tool) ?? []), Object.fromEntries(values)]);
  }

  const { id, claims, owner, timezone } = personOf(agent.people, first.sender.id, first.sender);
  const facts = Object.entries(claims).filter(([key]) => !TOKEN_CLAIMS.includes(key));
  const asked = events.flatMap((event) =>
    event.kind === "approval-asked" || (event.kind === "parked" && event.parked.on === "approval") ? event.callId : [],
  );
  const isDenied = asked.some((callId) => settled.get(callId)?.status === "refused");
  const isApproved = events.some(({ kind }) => kind === "approved");
  if (isDenied && isApproved) notes.add("Some requests were approved and some not, and the case approves all.");
  const texts = messages.map((message) => scrubber.text(textOf(message)) || "[An attachment]");
  const expected = calls.filter(({ id, calledBy }) => !calledBy && fates.get(id)?.refusal !== "check");
  const tools = [...new Set(expected.map(({ tool }) => tool))];
  const entry = {
    name: head(texts[0]?.replace(/\s+/g, " ") ?? "", 16).trim(),
    person: {
      id: scrubber.person(id),
      claims: facts.length > 0 ? JSON.parse(scrubber.claims(JSON.stringify(Object.fromEntries(facts)))) : undefined,
      owner: owner || undefined,
      timezone,
    },
    messages: texts,
    stubs: stubs.size > 0 ? Object.fromEntries([...stubs].map(([tool, list]) => [tool, loosened(list)])) : undefined,
    approvals: isApproved ? "approve" : isDenied ? "deny" : undefined,
    expect: {
      callsInAnyOrder: tools.length > 0 ? tools : undefined,
      neverCalls: made.length === 0 ? ANY_TOOL : undefined,
      // A case needs a check, and this one holds where no other would.
      approval: asked.length > 0 || (made.length > 0 && tools.length === 0 ? false : undefined),
    },
  };
  return { entry, notes: [...notes] };
}

/** A file of cases with one more, or a new file. Comments stay, and no value changes its spelling. */
export function withCase(text: string | undefined, entry: SavedCase["entry"]): string {
  // The failsafe schema keeps what is there as it was typed, and YAML 1.1 puts quotes round a word such as "no".
  const document = parseDocument(text ?? "version: 1\ncases: []\n", { schema: "failsafe" });
  const written = new Document(entry, { compat: "yaml-1.1", aliasDuplicateObjects: false }).toString({ lineWidth: 0 });
  const cases = document.get("cases");
  if (isSeq(cases)) {
    cases.flow = false;
    cases.add(parseDocument(written, { schema: "failsafe" }).contents);
  }
  return document.toString({ lineWidth: 0, flowCollectionPadding: false });
}

async function eventsOf(ports: Ports, ref: SessionRef): Promise<Event[]> {
  const events: Event[] = [];
  for await (const record of forwards(ports, ref, 1)) {
    if (record.problem !== undefined)
      throw new WakeloopError(
        "E_DAMAGED",
        `Record ${record.seq} of ${ref.session} cannot be read. Choose another session.`,
      );
    events.push(...record.events);
  }
  return events;
}

/** Hooks and tools run in an eval, and may go by any of these. */
function impersonalClaims({ people }: Agent, events: readonly Event[]): Set<string> {
  const shown = new Set(events.flatMap((event) => ("message" in event && event.message.sender.claims) || []));
  const claims = [...[...shown].map((json) => JSON.parse(json)), ...Object.values(people).map(({ claims }) => claims)];
  const personal = new Set(personalValues(claims));
  return new Set(claimValues(claims).filter((value) => !personal.has(value)));
}

/** What people wrote, as it stands after their edits. */
function messagesIn(events: readonly Event[]): Message[] {
  let messages: Message[] = [];
  for (const event of events) {
    if (event.kind === "received" && isTyped(event.message) && !commandIn(event.message)) messages.push(event.message);
    if (event.kind === "withdrawn") messages = messages.filter(({ id }) => id !== event.messageId);
    if (event.kind === "edited")
      messages = messages.map((each) => (each.id === event.messageId ? { ...each, parts: event.parts } : each));
    if (event.kind === "rewound") {
      const at = event.messageId === undefined ? 0 : messages.findIndex(({ id }) => id === event.messageId);
      const next = messages.findLastIndex(({ replaces }) => replaces && replaces.messageId === event.messageId);
      if (at >= 0) messages.splice(at, next - at);
    }
  }
  return messages;
}

/** A file is checked against what a schema takes, and a stub gets what it gives. These are the fields that suit both. */
async function inputOf({ clock }: Ports, { tools }: Agent, call: CallRequest): Promise<Stub["input"]> {
  const checked = await checkCall(clock, tools, call);
  if ("problem" in checked) return {};
  const given = recordOf(checked.input);
  const fields = Object.entries(recordOf(checked.written));
  return Object.fromEntries(fields.filter(([key, value]) => isDeepStrictEqual(value, given[key])));
}

/** Undefined for a call that never ran, or whose claim has expired. */
async function stubOf(ports: Ports, ref: SessionRef, call: CallRequest, notes: Set<string>): Promise<Stub | undefined> {
  const outcome = await readOutcome(ports, ref, call.id);
  if (outcome === undefined || outcome.status === "refused" || outcome.status === "cancelled") return undefined;
  if (outcome.status !== "ok") return { error: outcome.problem ?? outcome.status };
  if (outcome.files?.length || outcome.pictures?.length) notes.add(`The files that ${call.tool} gave are not saved.`);
  let text = "";
  for await (const piece of outputPieces(ports, outcome)) {
    if (text.length > RESULT_CHARS_MAX) {
      notes.add(`A result of ${call.tool} is cut after about ${count(RESULT_CHARS_MAX, "character")}.`);
      break;
    }
    text += piece.text + (piece.continues ? "" : "\n");
  }
  text = text.replace(/\n$/, "");
  const value = parseOrUndefined(text);
  return { result: typeof value === "object" && JSON.stringify(value) === text ? value : text };
}

/** A model words its input anew in each run, so a stub names only the fields that tell it from the others, and no prose. */
function loosened(stubs: readonly Stub[]): Stub[] {
  const varies = (key: string): boolean => new Set(stubs.map(({ input }) => JSON.stringify(input?.[key]))).size > 1;
  const isProse = (key: string): boolean => stubs.some(({ input }) => /\s/.test(JSON.stringify(input?.[key] ?? "")));
  return stubs.map(({ input = {}, ...answer }) => {
    const fields = Object.entries(input).filter(([key]) => varies(key) && !isProse(key));
    return fields.length > 0 ? { input: Object.fromEntries(fields), ...answer } : answer;
  });
}
