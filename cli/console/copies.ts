import { WakeloopError } from "../../shared/base/errors.ts";
import { openSession } from "../../shared/inspect/records.ts";
import type { Recording } from "../../shared/inspect/replay/recording.ts";
import { fork, planFork } from "../../shared/runtime/operate/fork.ts";
import { toInertJson } from "../terminal.ts";
import type { Subject } from "./operations.ts";

// What can be made of a session's past. A test is handed to the browser, so the console writes no file of the project's.

interface TurnOf {
  session: string;
  turn: string;
}

/** A file's text, and what its reader should know. */
export interface Saved {
  text: string;
  notes: string[];
}

export async function forkTurn({ ports, agent }: Subject, { session, turn }: TurnOf): Promise<{ session: string }> {
  const original = await openSession(ports, agent.name, session);
  return fork(await planFork(ports, original, turn, `http:fork-${ports.randomId().slice(0, 8)}`));
}

export async function saveReplay(subject: Subject, { session, turn }: TurnOf): Promise<Saved> {
  const [{ readRecording }, { toFixture }, { secretValues }] = await Promise.all([
    import("../../shared/inspect/replay/recording.ts"),
    import("../../shared/inspect/replay/save.ts"),
    import("../../infra/secrets.ts"),
  ]);
  const agent = (await subject.asWritten?.()) ?? subject.agent;
  const recording = upTo(await readRecording(subject.ports, agent.name, session), turn);
  const fixture = await toFixture(recording, agent, await secretValues(subject.ports, agent, process.env));
  return { text: `${toInertJson(fixture, 2)}\n`, notes: ["Run it with replay(agent, FILE), from wakeloop/testing."] };
}

export async function saveCase(subject: Subject, { session }: { session: string }): Promise<Saved> {
  const { caseFromSession, withCase } = await import("../../infra/eval/from-session.ts");
  const agent = (await subject.asWritten?.()) ?? subject.agent;
  const { entry, notes } = await caseFromSession(subject.ports, agent, session, process.env);
  return { text: withCase(undefined, entry), notes: ['Run it with "wakeloop eval FILE".', ...notes] };
}

/** As far as the record that ends the turn, with the sub-agents that had been started by then. */
function upTo({ ports, logs: [{ ref, records }, ...others] }: Recording, turn: string): Recording {
  const events = records.flatMap((record, index) => record.events.map((event) => ({ event, index })));
  const start = events.findIndex(({ event }) => event.kind === "turn-started" && event.id === turn);
  const end = start === -1 ? undefined : events.slice(start).find(({ event }) => event.kind === "turn-ended");
  if (end === undefined)
    throw new WakeloopError("E_NO_TURN", "The session has no such finished turn. Reload the page.");
  const logs: Recording["logs"] = [{ ref, records: records.slice(0, end.index + 1) }];
  for (const log of logs)
    for (const event of log.records.flatMap((record) => record.events))
      if (event.kind === "posted" && event.post.errand?.kind === "task")
        logs.push(...others.filter((other) => other.ref.session === event.session));
  return { ports, logs };
}
