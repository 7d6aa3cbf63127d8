import type { Agent } from "../../agent/define-agent.ts";
import { agentFor } from "../../agent/subagents.ts";
import { WakeloopError } from "../../base/errors.ts";
import type { Table } from "../../base/ports.ts";
import { turnConfig } from "../../engine/config.ts";
import { callEndedBy } from "../../engine/ids.ts";
import type { Origin } from "../../engine/input.ts";
import type { LogRecord } from "../../engine/record.ts";
import { readOutcome } from "../../storage/claims.ts";
import { claimKey, hash } from "../../storage/keys.ts";
import { readPaged } from "../../storage/paged-output.ts";
import { FORMAT_MAX } from "../../storage/version.ts";
import { describeDifference } from "./differences.ts";
import { FIXTURE_VERSION, Fixture, replayFixture, withPeople } from "./fixture.ts";
import { digestOf, frameOf, layoutOf } from "./prompts.ts";
import type { Recording, SessionLog } from "./recording.ts";
import { replay } from "./replay.ts";
import { claimValues, personalValues, Scrubber, wordsOf } from "./scrub.ts";
import { withTexts } from "./stand-ins.ts";
import { Today } from "./today.ts";

/** No more than a guard searches. */
const OUTPUT_CHARS_MAX = 16 * 1024 * 1024;

/** The recording as a test of today's agent, with stand-ins for its people and none of the `secrets`. */
export async function toFixture(
  recording: Recording,
  agent: Agent,
  secrets: Readonly<Record<string, string>>,
): Promise<Fixture> {
  const { ports } = recording;
  const real = await withOutputs(recording, agent);
  const scrubber = new Scrubber(agent, real, { secrets, url: ports.url, keptClaims: decidingClaims(recording, agent) });
  const sessions = scrubber.scrub(real);
  const people = peopleIn(JSON.stringify(sessions), scrubber, agent);
  const pinned = pinnedIn(recording, withPeople(sessions, people, agent), agent);
  const head = { wakeloopReplay: FIXTURE_VERSION, format: FORMAT_MAX, agent: agent.name, people, pinned };

  // The recorded digests are of the real words, so each prompt is built again.
  const [digests, prompts] = [new Map<unknown, string>(), new Map<string, string[]>()];
  const result = await replayFixture(ports, agent, Fixture.parse({ ...head, prompts: [], sessions }), {
    onPrompt(own, past) {
      const layout = layoutOf(turnConfig(own, past.state), past);
      const digest = digestOf(layout);
      digests.set(past.event.request.digest, digest);
      if (layout === undefined) return;
      const frame = frameOf(layout).join("\n");
      prompts.set(frame, [...(prompts.get(frame) ?? []), digest]);
    },
  });
  if (result.break !== undefined) {
    const cause = `With stand-ins for its people and secrets, it breaks. ${describeDifference(result.break, result.session)}`;
    throw new WakeloopError("E_FIXTURE", `The session was not saved. ${cause} Save one that does not depend on them.`);
  }
  const scrubbed = [...prompts].map(([frame, digests]) => ({ lines: scrubber.text(frame).split("\n"), digests }));
  return Fixture.parse({
    ...head,
    people: peopleIn(JSON.stringify([sessions, scrubbed]), scrubber, agent),
    prompts: scrubbed,
    sessions: withTexts(sessions, String, (name, field) =>
      name === "digest" && digests.has(field) ? { value: digests.get(field) } : undefined,
    ),
  });
}

/** With those stored outputs that a replay reads. */
async function withOutputs({ ports, logs }: Recording, agent: Agent): Promise<Fixture["sessions"][number][]> {
  const read = new Map<string, Set<string>>();
  const get: Table["get"] = (key) => {
    read.set(key.pk, (read.get(key.pk) ?? new Set<string>()).add(callEndedBy(key.sk) ?? key.sk));
    return ports.table.get(key);
  };
  const table: Table = Object.create(ports.table, { get: { value: get } });
  const result = await replay({ ports: { ...ports, table }, logs }, agent, { isOver: true, onPrompt() {} });
  if (result.break !== undefined)
    throw new WakeloopError(
      "E_FIXTURE",
      "The session was not saved, since it breaks. Save it with an agent that passes.",
    );

  const outputOf = async ({ ref }: SessionLog, callId: string): Promise<{ callId: string; texts: string[] }> => {
    const { results, chunks, closing } = (await readOutcome(ports, ref, callId)) ?? {};
    const paged = [results, chunks].filter((each) => each !== undefined);
    const sections = await Promise.all(paged.map((each) => readPaged(ports.blobs, each, 0, OUTPUT_CHARS_MAX)));
    return { callId, texts: [...(closing ? [closing] : []), ...sections.flat()].map(({ text }) => text) };
  };
  return Promise.all(
    logs.map(async (log) => {
      const callIds = [...(read.get(claimKey(log.ref, "").pk) ?? [])];
      const outputs = await Promise.all(callIds.map((callId) => outputOf(log, callId)));
      return { session: log.ref.session, records: log.records, outputs };
    }),
  );
}

function turnsIn(records: readonly LogRecord[]): { origin: Origin; atMs: number }[] {
  return records.flatMap(({ atMs, events }) =>
    events.flatMap((event) => (event.kind === "turn-started" ? { origin: event.origin, atMs } : [])),
  );
}

/** The values, such as a plan or a role, without which a turn would have other tools or be told other things. */
function decidingClaims({ ports, logs }: Recording, agent: Agent): Set<string> {
  const [deciding, personal, tried] = [new Set<string>(), new Set<string>(), new Set<string>()];
  const other = "another value";
  for (const { ref, records } of logs) {
    const today = new Today(ports, agentFor(agent, ref.session), ref);
    for (const { origin, atMs } of turnsIn(records)) {
      const { claims } = origin.sender;
      if (claims === undefined || tried.has(ref.session + claims)) continue;
      tried.add(ref.session + claims);
      const [parsed, real] = [JSON.parse(claims), today.configure(origin, atMs)];
      for (const value of personalValues(parsed)) personal.add(value);
      for (const value of claimValues(parsed)) {
        const changed = JSON.stringify(parsed, (_, field) => (field === value ? other : field));
        const given = today.configure({ ...origin, sender: { ...origin.sender, claims: changed } }, atMs);
        const instructions = given.instructions?.replaceAll(other, value);
        if (instructions !== real.instructions || given.allowedTools?.join() !== real.allowedTools?.join())
          deciding.add(value);
      }
    }
  }
  return new Set([...deciding].filter((value) => !personal.has(value)));
}

/** Sixteen bits tell a few people apart, and are too few to test a guess against. */
function peopleIn(text: string, scrubber: Scrubber, agent: Agent): Fixture["people"] {
  const words = wordsOf(agent.people).map((word) => ({ hashed: hash(word), standIn: scrubber.standInOf(word) }));
  const entries = words.flatMap(({ hashed, standIn }) => {
    if (standIn === undefined || !text.includes(standIn)) return [];
    let length = 4;
    while (words.some((other) => other.hashed !== hashed && other.hashed.startsWith(hashed.slice(0, length)))) length++;
    return [[standIn, hashed.slice(0, length)]];
  });
  return Object.fromEntries(entries);
}

function pinnedIn({ ports, logs }: Recording, saved: Fixture["sessions"][number][], agent: Agent): Fixture["pinned"] {
  const tools = new Set<string>();
  let instructions = false;
  for (const [index, { session, records }] of saved.entries()) {
    const { ref, records: real } = logs[index] as SessionLog;
    const own = agentFor(agent, ref.session);
    const [before, after] = [new Today(ports, own, ref), new Today(ports, own, { ...ref, session })];
    const realTurns = turnsIn(real);
    for (const [turn, { origin, atMs }] of turnsIn(records).entries()) {
      const [was, is] = [before.configure(realTurns[turn]?.origin ?? origin, atMs), after.configure(origin, atMs)];
      instructions ||= is.problem !== undefined && was.problem === undefined;
      for (const { name } of own.tools)
        if (was.allowedTools?.includes(name) !== is.allowedTools?.includes(name)) tools.add(name);
    }
  }
  return { instructions, tools: [...tools] };
}
