import * as z from "zod/mini";
import type { Agent } from "../../agent/define-agent.ts";
import { WakeloopError } from "../../base/errors.ts";
import { parseOrUndefined } from "../../base/json.ts";
import { isRecord } from "../../base/options.ts";
import type { Ports } from "../../base/ports.ts";
import { inlineOutput } from "../../engine/outcome.ts";
import { LogRecord } from "../../engine/record.ts";
import { CallClaim } from "../../storage/claims.ts";
import { hash } from "../../storage/keys.ts";
import { MemoryBlobs, MemoryTable } from "../../storage/memory.ts";
import { FORMAT_MAX } from "../../storage/version.ts";
import type { Replay } from "./differences.ts";
import type { Recording, SessionLog } from "./recording.ts";
import { replay } from "./replay.ts";
import { wordsOf } from "./scrub.ts";
import type { ReplayOptions } from "./session-replay.ts";
import { replacer, withTexts } from "./stand-ins.ts";

export const FIXTURE_VERSION = 1;

const SavedSession = z.object({
  session: z.string(),
  records: z.array(LogRecord),
  /** By call: the stored output in which a guard looks for a value. */
  outputs: z.array(z.object({ callId: z.string(), texts: z.array(z.string()) })),
});

/** A session that is saved as a test. It needs no storage, and names nobody. */
export const Fixture = z.object({
  wakeloopReplay: z.number(),
  /** The stored format of its records. */
  format: z.number(),
  agent: z.string(),
  /** The stand-ins for what is in `people`, each with just enough of a hash to find that there again. */
  people: z.record(z.string(), z.string()),
  /** The functions that answer otherwise for a stand-in, and whose recorded answers are used. */
  pinned: z.object({ instructions: z.boolean(), tools: z.array(z.string()) }),
  /** What the agent's code put into the prompts with these digests, when it was saved. */
  prompts: z.array(z.object({ lines: z.array(z.string()), digests: z.array(z.string()) })),
  sessions: z.tuple([SavedSession], SavedSession),
});
export type Fixture = z.infer<typeof Fixture>;

const SAVE_AGAIN = 'Save it again with "wakeloop replay SESSION --save FILE".';

/** `what` names the file in errors. */
export function parseFixture(json: string, what: string): Fixture {
  const value = parseOrUndefined(json);
  if (!isRecord(value) || typeof value.wakeloopReplay !== "number")
    throw new WakeloopError("E_FIXTURE", `${what} is not a saved replay. ${SAVE_AGAIN}`);
  if (value.wakeloopReplay > FIXTURE_VERSION || Number(value.format) > FORMAT_MAX)
    throw new WakeloopError("E_FORMAT_NEWER", `${what} was saved by a later release. Upgrade wakeloop.`);
  const parsed = Fixture.safeParse(value);
  if (parsed.success) return parsed.data;
  throw new WakeloopError(
    "E_FIXTURE",
    `${what} is invalid at "${parsed.error.issues[0]?.path.join(".")}". ${SAVE_AGAIN}`,
  );
}

/** Those who are in `people` get their own names and ids back, from the agent's code, so that it knows them. */
export function withPeople<Value>(value: Value, people: Fixture["people"], agent: Agent): Value {
  const hashed = wordsOf(agent.people).map((word) => [hash(word), word] as const);
  const found = Object.entries(people).flatMap(([standIn, start]) => {
    const word = hashed.find(([whole]) => whole.startsWith(start))?.[1];
    return word === undefined ? [] : [[standIn, word] as const];
  });
  return withTexts(value, replacer(new Map(found)));
}

/** `ports` gives only the clock: the outputs go into a storage of their own. */
export async function replayFixture(
  ports: Ports,
  agent: Agent,
  fixture: Fixture,
  { onPrompt }: Pick<ReplayOptions, "onPrompt"> = {},
): Promise<Replay> {
  const { sessions, prompts } = withPeople(fixture, fixture.people, agent);
  const own = { ...ports, table: new MemoryTable(), blobs: new MemoryBlobs() };
  const logs: SessionLog[] = [];
  for (const { session, records, outputs } of sessions) {
    const ref = { agent: agent.name, session, epoch: 1 };
    logs.push({ ref, records });
    for (const { callId, texts } of outputs)
      await new CallClaim(own, ref, callId).record({ status: "ok", results: inlineOutput(texts) });
  }
  const frames = new Map(prompts.flatMap(({ lines, digests }) => digests.map((digest) => [digest, lines] as const)));
  const recording = { ports: own, logs: logs as Recording["logs"] };
  return replay(recording, agent, { frames, onPrompt, pinned: fixture.pinned, isOver: true });
}
