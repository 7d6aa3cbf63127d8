import type { Agent } from "../../agent/define-agent.ts";
import { OPERATOR } from "../../agent/people.ts";
import { WakeloopError } from "../../base/errors.ts";
import type { Ports } from "../../base/ports.ts";
import { aliasesOf, findHome, locate, sendersEntries, sessionAt } from "../../storage/directory.ts";
import * as keys from "../../storage/keys.ts";
import { Logs } from "../../storage/log.ts";
import { heldEntries } from "../../storage/pause.ts";
import { shardsOf } from "../../storage/spend.ts";
import { allReminders, cancelReminder, type Reminder, reminderId } from "../schedules/reminder.ts";
import { forksOf } from "./forks.ts";
import { type Forgotten, findPerson, unregister } from "./person.ts";
import { deletePartition, forgetSession, purgeBlobs } from "./purge.ts";

/** What is to be deleted. Whoever asks may look at it first. */
export interface Forgetting {
  /** Undefined where only a session is forgotten. */
  person?: Forgotten;
  /** Each fork comes after its original. */
  sessions: { name: string; senders: string[]; lastSeq: number }[];
  /** Sessions that hold the person's words and others' too, and so stay. */
  shared: string[];
  reminders: Reminder[];
  /** Reminders that have run, by their schedules' names. A record of its runs outlives one that is over or cancelled. */
  ran: string[];
}

/** Undefined if there has never been such a session. For one that is deleted already, what it left is looked for again. */
export async function planForSession(ports: Ports, agent: Agent, session: string): Promise<Forgetting | undefined> {
  const { ref, exists, deletion } = await locate(ports, { agent: agent.name, session });
  if (!exists && deletion === undefined) return undefined;
  const plan: Forgetting = { sessions: [], shared: [], reminders: [], ran: [] };
  await addWhole(ports, plan, ref);
  await addForks(ports, agent.name, plan);
  plan.reminders = (await allReminders(ports, agent.name)).filter((reminder) =>
    plan.sessions.some(({ name }) => name === reminder.session),
  );
  return plan;
}

async function addWhole(ports: Ports, plan: Forgetting, ref: keys.SessionRef): Promise<void> {
  const { isShared: _, ran, ...surveyed } = await survey(ports, ref);
  plan.sessions.push(surveyed);
  plan.ran.push(...ran.keys());
}

/** A fork goes with its original, whoever has written there since. */
async function addForks(ports: Ports, agent: string, plan: Forgetting): Promise<void> {
  const names = plan.sessions.map(({ name }) => name);
  for (const ref of (await forksOf(ports, agent, names)).forks) {
    await addWhole(ports, plan, ref);
    plan.shared = plan.shared.filter((name) => name !== ref.session);
  }
}

export async function planForPerson(ports: Ports, agent: Agent, given: string): Promise<Forgetting> {
  const person = await findPerson(ports, agent, given);
  const found = new Map<string, keys.SessionRef>();
  for (const id of person.ids) {
    for await (const entry of sendersEntries(ports, agent.name, id)) {
      const ref = await sessionAt(ports, agent.name, entry);
      if (ref !== undefined) found.set(ref.session, ref);
    }
  }
  const plan: Forgetting = { person, sessions: [], shared: [], reminders: [], ran: [] };
  for (const ref of found.values()) {
    const { isShared, ran, ...session } = await survey(ports, ref, person.ids);
    plan.ran.push(...[...ran].flatMap(([schedule, id]) => (!isShared || person.ids.includes(id) ? schedule : [])));
    if (isShared) plan.shared.push(session.name);
    else plan.sessions.push(session);
  }
  await addForks(ports, agent.name, plan);
  plan.reminders = (await allReminders(ports, agent.name)).filter(
    ({ owner, origin, session }) =>
      person.hasReminder(owner, origin.sender.id) || plan.sessions.some(({ name }) => name === session),
  );
  return plan;
}

/** A session is shared if it is a group's, if another person has written there, or if it cannot be read to see. */
async function survey(
  ports: Ports,
  ref: keys.SessionRef,
  own: readonly string[] = [],
): Promise<Forgetting["sessions"][number] & { isShared: boolean; ran: Map<string, string> }> {
  const [senders, ran] = [new Set<string>(), new Map<string, string>()];
  let [lastSeq, isShared, hasOwn] = [0, false, false];
  try {
    for await (const { seq, events } of new Logs(ports, ref.agent).records(ref, 0)) {
      lastSeq = seq;
      for (const { id, sender, replyTo, run, errand } of events.flatMap((event) =>
        "message" in event ? event.message : [],
      )) {
        senders.add(sender.id);
        if (run?.schedule.startsWith("reminder-")) ran.set(run.schedule, sender.id);
        // A session stays its person's own when staff answer or approve there, as it does when the operator does.
        // The console's answer for an approver has that person's id as its sender.
        const isStaff = ["reply", "release", "verdict"].includes(errand?.kind ?? "") || id.startsWith("verdict_");
        const isNobody = sender.id === OPERATOR.id || sender.id === run?.schedule.replace("/", ":") || isStaff;
        const isDesk = errand?.kind === "case" || (errand?.kind === "ask" && errand.via === undefined);
        isShared ||= replyTo?.isGroup === true || isDesk || !(isNobody || own.includes(sender.id));
        hasOwn ||= own.includes(sender.id) && !isStaff;
      }
    }
  } catch (error) {
    if (!(error instanceof WakeloopError)) throw error;
    isShared = true;
  }
  return { name: ref.session, senders: [...senders], lastSeq, isShared: isShared || (lastSeq > 0 && !hasOwn), ran };
}

/** `isAlone` says that no function is running. Returns how many entries of `ctx.store` went. Safe to repeat. */
export async function forget(ports: Ports, agent: string, plan: Forgetting, isAlone = false): Promise<number> {
  const { table } = ports;
  const names = new Set(plan.sessions.map(({ name }) => name));
  // What only a living session leads to goes before the tombstones, so that a second try still finds it.
  for (const { name, senders } of plan.sessions) {
    for (const id of senders)
      if ((await findHome(ports, agent, id))?.session === name) await table.delete(keys.homeKey(agent, id));
  }
  for (const session of names.size === 0 ? [] : await aliasesOf(ports, agent, names)) {
    // A large message is stored under the name that it came to.
    await purgeBlobs(ports, { agent, session }, { epoch: 0, blobsUpToMs: ports.clock.now() });
    await deletePartition(ports, keys.stopKey({ agent, session }, "").pk);
    await table.delete(keys.directoryKey({ agent, session }));
  }
  for (const reminder of plan.reminders) await forgetReminder(ports, agent, reminder);
  for (const schedule of plan.ran) await table.delete(keys.runsKey(agent, schedule));

  for (const { name: session, lastSeq } of plan.sessions.toReversed())
    await forgetSession(ports, { agent, session }, lastSeq, isAlone);
  // One may have been forked since the plan was made.
  const { forks, entries } = await forksOf(ports, agent, [...names]);
  for (const fork of forks.toReversed()) await forgetSession(ports, fork, 0, isAlone);
  for (const entry of entries.toReversed()) await table.delete(entry);
  const hashes = [...names].map((name) => keys.hash(name));
  for await (const held of heldEntries(ports, agent))
    if (hashes.some((hashed) => held.sk.endsWith(hashed))) await table.delete(held);

  // A tool may have set one since the plan was made. Now that its session is deleted, it can set no more.
  for (const reminder of await allReminders(ports, agent))
    if (names.has(reminder.session)) await forgetReminder(ports, agent, reminder);
  return plan.person === undefined ? 0 : forgetBelongings(ports, agent, plan.person);
}

async function forgetReminder(ports: Ports, agent: string, reminder: Reminder): Promise<void> {
  await ports.table.delete(keys.runsKey(agent, reminderId(reminder)));
  await cancelReminder(ports, agent, reminder);
}

async function forgetBelongings(ports: Ports, agent: string, person: Forgotten): Promise<number> {
  let stored = 0;
  for (const label of person.labels) {
    stored += await deletePartition(ports, keys.storeKey(agent, label, "").pk);
    await deletePartition(ports, keys.tallyKey(agent, keys.hash(label), "").pk);
  }
  for (const each of person.counters)
    for (const shard of shardsOf(each)) await deletePartition(ports, keys.spendKey(agent, "", each, shard).pk);
  for (const each of person.ids) {
    await ports.table.delete(keys.strangerKey(agent, each));
    await ports.table.delete(keys.homeKey(agent, each));
    for await (const entry of sendersEntries(ports, agent, each))
      if ((await sessionAt(ports, agent, entry)) === undefined) await ports.table.delete(entry);
  }
  await unregister(ports, agent, person);
  return stored;
}
