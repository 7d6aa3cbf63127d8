import * as z from "zod/mini";
import type { Agent } from "../agent/define-agent.ts";
import { identityOf, OPERATOR } from "../agent/people.ts";
import { agentFor } from "../agent/subagents.ts";
import { inBatches } from "../base/async.ts";
import { messageOf, WakeloopError } from "../base/errors.ts";
import { parseOrUndefined } from "../base/json.ts";
import type { Item, Ports } from "../base/ports.ts";
import { abridge } from "../base/text/cut.ts";
import { exactly } from "../engine/approvals.ts";
import { isTyped, textOf } from "../engine/input.ts";
import { reasonsFor } from "../engine/provenance/trust.ts";
import type { CallRequest, Event } from "../engine/record.ts";
import { callsIn, entriesOf, knownMessages, type Session } from "../engine/state.ts";
import { parkedIn } from "../engine/waits.ts";
import { activity, DAY_MS, dayNumber } from "../storage/activity.ts";
import { sessionAt } from "../storage/directory.ts";
import { fromItem } from "../storage/items.ts";
import { FIRST_SK, needsPartition, type SessionRef } from "../storage/keys.ts";
import { Logs } from "../storage/log.ts";
import { FAILED, FAILURE_KEEP_DAYS, failureIn, markNeed, openCodes } from "../storage/needs.ts";
import { firstTimeOf } from "../storage/recency.ts";
import { recordAt } from "./records.ts";

export interface ApprovalNeed {
  kind: "approval";
  tool: string;
  /** Exactly what the tool would be given. */
  input: string;
  /** Why a guard asks. */
  reasons: string[];
  asker: string;
  untilMs: number;
  /** Where it is answered, and with which words after `/approve` or `/deny`. */
  desk: string;
  reference: string;
  /** In whose name it can be answered. With `approvers` these are they. */
  answerers: { name: string; id: string }[];
  hasApprovers: boolean;
}

export interface HandoffNeed {
  kind: "handoff";
  person: string;
  reason?: string;
  hasCome: boolean;
  untilMs: number;
  /** The latest of the person's messages, and of the staff's answers. */
  messages: { isStaff: boolean; text: string }[];
}

export interface FailureNeed {
  kind: "failure";
  problem: string;
  /** Where the person was not told it. */
  cause?: string;
  /** The record of the session's latest failure, and how many it has had. */
  seq: number;
  times: number;
}

export type Need = { id: string; session: string; atMs: number } & (ApprovalNeed | HandoffNeed | FailureNeed);

export interface Needs {
  /** Approvals and handoffs, the oldest first, and then failures, the latest first. */
  needs: Need[];
  /** Those that there was no room for. */
  more: number;
  /** Sessions of the first release are still being looked through. */
  isCatchingUp: boolean;
}

interface Entry {
  item: Item;
  /** The session's hash and epoch. */
  life: string;
  name: string;
  seq: number;
  atMs: number;
}

const Body = z.object({ seq: z.number(), atMs: z.number() });
const Reason = z.object({ reason: z.string() });
const SHOWN_MAX = { open: 200, failed: 50 };
const RECAP = { messages: 6, tokens: 300 };
const AT_ONCE = 16;
const OLD_ENTRIES_AT_A_TIME = 200;

/** Reads what needs a person, again and again. It keeps those sessions folded, so a reading costs only what is new. */
export class NeedsReader {
  readonly #ports: Ports;
  readonly #agent: Agent;
  readonly #logs: Logs;
  #caughtUp: { after?: string; isDone?: true } = {};

  constructor(ports: Ports, agent: Agent) {
    this.#ports = ports;
    this.#agent = agent;
    this.#logs = new Logs(ports, agent.name, 2 * SHOWN_MAX.open);
  }

  async read(): Promise<Needs> {
    if (!this.#caughtUp.isDone) await this.#catchUp();
    const entries = await this.#entries();
    const open = entries.filter(({ name }) => !name.startsWith(FAILED));
    const failed = new Map<string, Entry[]>();
    for (const entry of entries.toReversed())
      if (entry.name.startsWith(FAILED) && !failed.get(entry.life)?.push(entry)) failed.set(entry.life, [entry]);

    const [waiting, failures] = [open.slice(0, SHOWN_MAX.open), [...failed.values()].slice(0, SHOWN_MAX.failed)];
    const needs: Need[] = [];
    for await (const batch of inBatches([...waiting.map((entry) => [entry]), ...failures], AT_ONCE))
      needs.push(...(await Promise.all(batch.map((group) => this.#needsAt(group)))).flat());
    const more = open.length + failed.size - waiting.length - failures.length;
    return { needs, more, isCatchingUp: !this.#caughtUp.isDone };
  }

  /** Takes failures off the list: one session's or all, up to that time, so that none goes unseen. */
  async dismiss({ id, upToMs }: { id?: string; upToMs: number }): Promise<void> {
    const seen = (await this.#entries()).filter(
      // An open need that cannot be read is shown as a failure, and goes only by its own id.
      ({ item, life, name, atMs }) =>
        atMs <= upToMs && (name.startsWith(FAILED) ? (id ?? life) === life : id === item.sk),
    );
    for await (const batch of inBatches(seen, AT_ONCE))
      await Promise.all(batch.map(({ item }) => this.#ports.table.delete(item)));
  }

  /** The oldest first. The table may keep an item for days after it has expired. */
  async #entries(): Promise<Entry[]> {
    const [ports, entries] = [this.#ports, [] as Entry[]];
    const oldestMs = ports.clock.now() - FAILURE_KEEP_DAYS * DAY_MS;
    const readShard = async (shard: string): Promise<void> => {
      for await (const item of ports.table.query({ pk: needsPartition(this.#agent.name, shard), sk: FIRST_SK })) {
        const [hashed, epoch, name = ""] = item.sk.split("/");
        const { seq, atMs } = (await fromItem(ports, item, Body).catch(passOver)) ?? { seq: 0, atMs: 0 };
        if (atMs > oldestMs || !name.startsWith(FAILED))
          entries.push({ item, life: `${hashed}/${epoch}`, name, seq, atMs });
      }
    };
    await Promise.all([..."0123456789abcdef"].map(readShard));
    return entries.sort((a, b) => a.atMs - b.atMs || a.seq - b.seq || (a.item.sk < b.item.sk ? -1 : 1));
  }

  /** For one open need, or for all of a session's failures. */
  async #needsAt(group: Entry[]): Promise<Need[]> {
    const [entry] = group;
    if (entry === undefined) return [];
    const [{ item, life, atMs, seq }, isFailure] = [entry, entry.name.startsWith(FAILED)];
    let ref: SessionRef | undefined;
    try {
      ref = await sessionAt(this.#ports, this.#agent.name, { sk: life });
      if (ref !== undefined) return isFailure ? await this.#failure(ref, group) : await this.#open(ref, entry);
      // A step that lost its race with a deletion has left these.
      for (const stale of group) await this.#drop(stale.item);
      return [];
    } catch (error) {
      passOver(error);
      const [id, problem] = [isFailure ? life : item.sk, messageOf(error)];
      return ref ? [{ kind: "failure", id, session: ref.session, atMs, seq, times: group.length, problem }] : [];
    }
  }

  /** Credentials that may only read still get their list. */
  #drop(item: Item): Promise<unknown> {
    return this.#ports.table.delete(item).catch(() => {});
  }

  async #failure(ref: SessionRef, group: Entry[]): Promise<Need[]> {
    for (const [index, { item, life, seq, atMs }] of group.entries()) {
      const record = await recordAt(this.#ports, ref, seq);
      if (record === undefined) continue;
      const { events, problem: damage } = record;
      const isDropped = events.some((event) => event.kind === "turn-ended" && event.isForgotten);
      const problem = damage ?? failureIn(events) ?? (isDropped ? "A trigger's turn ended with no answer." : undefined);
      if (problem === undefined) {
        // The step that wrote it crashed, and the next one did not fail.
        await this.#drop(item);
        continue;
      }
      const [times, cause] = [group.length - index, events.flatMap(causeIn).at(-1)];
      const words = {
        problem: abridge(problem, 200),
        cause: cause && !problem.includes(cause) ? abridge(cause, 200) : undefined,
      };
      return [{ kind: "failure", id: life, session: ref.session, atMs, seq, times, ...words }];
    }
    return [];
  }

  async #open({ session }: SessionRef, { item, name: code, seq, atMs }: Entry): Promise<Need[]> {
    const { state } = await this.#logs.load(session);
    if (!openCodes(state).includes(code)) {
      // Once the log has passed its record, it can never be open again.
      if (state.seq >= seq) await this.#drop(item);
      return [];
    }
    if (state.takeover?.code === code) return [{ id: item.sk, session, atMs, ...this.#handoff(state, state.takeover) }];

    const matter = state.matters?.find((each) => each.code === code);
    if (matter === undefined) {
      const askerId = state.turn?.origin.sender.id ?? OPERATOR.id;
      return callsIn(state, "awaiting-approval")
        .filter(({ approval }) => approval.code === code)
        .map(({ approval, ...call }) => ({
          id: `${item.sk}/${approval.number}`,
          session,
          atMs: approval.askedAtMs,
          ...this.#approval(session, call, { ...approval, askerId, otherwise: askerId }),
          untilMs: approval.expiresAtMs,
          desk: session,
          reference: `${approval.number} #${code}`,
        }));
    }
    const [askerId, isOwn] = [matter.sender.id, matter.via !== undefined];
    return parkedIn((await this.#logs.load(matter.session)).state).flatMap(({ request, parked }) => {
      if (parked.on !== "approval" || parked.code !== code) return [];
      const terms = { ...matter, input: parked.input, askerId, otherwise: isOwn ? askerId : OPERATOR.id };
      const { answerers, ...asked } = this.#approval(matter.session, request, terms);
      return {
        id: item.sk,
        session: matter.session,
        atMs: matter.atMs,
        ...asked,
        // At another's desk, nobody approves their own request.
        answerers: answerers.filter(({ name }) => isOwn || name !== asked.asker),
        untilMs: parked.untilMs,
        desk: session,
        reference: `#${code}`,
      };
    });
  }

  #approval(
    session: string,
    { tool, provenance }: CallRequest,
    terms: { input: string; approvers?: readonly string[]; askerId: string; otherwise: string },
  ): Omit<ApprovalNeed, "untilMs" | "desk" | "reference"> {
    const who = (given: string): ReturnType<typeof identityOf> => identityOf(this.#agent.people, given);
    const { tools } = agentFor(this.#agent, session);
    const approvers = tools.find(({ name }) => name === tool)?.approvers ?? terms.approvers;
    return {
      kind: "approval",
      tool,
      input: exactly(terms.input),
      reasons: reasonsFor({ provenance }),
      asker: who(terms.askerId).id,
      answerers: (approvers ?? [terms.otherwise]).map((given) => {
        const { id: name, ids } = who(given);
        return { name, id: ids.includes(given) ? given : (ids[0] ?? given) };
      }),
      hasApprovers: approvers !== undefined,
    };
  }

  #handoff(state: Session, { sender, hasCome, untilMs }: NonNullable<Session["takeover"]>): HandoffNeed {
    const calls = entriesOf(state).findLast((entry) => entry.role === "assistant" && entry.calls.length > 0);
    const call = calls?.role === "assistant" && !hasCome && calls.calls.find(({ tool }) => tool === "handoff");
    const { reason } = Reason.safeParse(call && parseOrUndefined(call.arguments)).data ?? {};
    const messages = knownMessages(state)
      .filter((message) => isTyped(message) || message.errand?.kind === "reply")
      .slice(-RECAP.messages)
      .map((message) => ({ isStaff: !isTyped(message), text: abridge(textOf(message), RECAP.tokens) }));
    return {
      kind: "handoff",
      person: identityOf(this.#agent.people, sender.id).id,
      reason,
      hasCome,
      untilMs,
      messages,
    };
  }

  /** The first release wrote no entries. Its sessions whose request may not have expired get theirs here, a few at a time. */
  async #catchUp(): Promise<void> {
    const [ports, { name, tools }] = [this.#ports, this.#agent];
    const longestMs = Math.max(DAY_MS, ...tools.map(({ approvalTimeoutSeconds = 0 }) => approvalTimeoutSeconds * 1000));
    const [firstDay, old] = [dayNumber(ports.clock.now() - longestMs), [] as { sk: string }[]];
    for await (const entry of activity(ports, name, { after: this.#caughtUp.after, pageSize: 1000 })) {
      if (entry.day < firstDay) break;
      if ((await firstTimeOf(ports, entry)) === undefined && old.push(entry) === OLD_ENTRIES_AT_A_TIME) break;
    }
    const index = async (entry: { sk: string }): Promise<void> => {
      const ref = await sessionAt(ports, name, entry);
      if (ref === undefined) return;
      const { state } = await new Logs(ports, name).load(ref.session);
      for (const code of openCodes(state)) await markNeed(ports, ref, code, state.seq);
    };
    for await (const batch of inBatches(old, AT_ONCE))
      await Promise.all(batch.map((entry) => index(entry).catch(passOver)));
    this.#caughtUp = old.length < OLD_ENTRIES_AT_A_TIME ? { isDone: true } : { after: old.at(-1)?.sk };
  }
}

function causeIn(event: Event): string | string[] {
  if (event.kind === "spent" || event.kind === "unanswered") return event.request?.failure ?? [];
  if (event.kind === "unprepared") return event.tools.map(({ tool, reason }) => `${tool}: ${reason}`);
  return (event.kind === "turn-ended" && event.fault) || [];
}

/** One damaged session must not hide the others. */
function passOver(error: unknown): undefined {
  if (!(error instanceof WakeloopError)) throw error;
}
