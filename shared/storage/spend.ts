import type { Agent } from "../agent/define-agent.ts";
import { STRANGER } from "../agent/people.ts";
import type { Key, Table } from "../base/ports.ts";
import { sum } from "../base/text/tokens.ts";
import { dailyLimitOf } from "../engine/config.ts";
import type { Storage } from "./items.ts";
import { isNobody, SHARDS, spendKey } from "./keys.ts";
import { anyShard, isSpread, LATER_SHARDS } from "./spread.ts";

const KEEP_SECONDS = 35 * 24 * 60 * 60;
/** The most tokens that one step is taken to add. */
const CHARGE_MAX = 1_000_000;
const DEVIATIONS = 5;
const RECENT_MS = 60_000;

interface Recent {
  day: string;
  total: number;
  untilMs: number;
}
const recent = new WeakMap<Table, Map<string, Recent>>();

type Spender = Pick<Agent, "name" | "limits">;

/** The counters that a sender's tokens go to. A person's are kept by their ids, which outlast their name. */
export function accountsOf(
  agent: Pick<Agent, "people" | "limits" | "channels">,
  senderId: string,
): (string | undefined)[] {
  if (senderId.startsWith(STRANGER)) return [undefined, senderId, STRANGER];
  return dailyLimitOf(agent, senderId) === undefined ? [undefined] : [undefined, senderId];
}

/** The shards that a counter may have. Only one that any session may add to has several. */
export function shardsOf(account: string | undefined): string[] {
  return account === undefined || account === STRANGER || isNobody(account) ? SHARDS : ["0"];
}

/** `account` is undefined for the agent as a whole. Days are UTC. */
export function spentToday(storage: Storage, agent: string, account?: string): Promise<number> {
  return spentOn(storage, agent, today(storage), account);
}

export async function spentOn({ table }: Storage, agent: string, day: string, account?: string): Promise<number> {
  const keys = shardsOf(account).map((shard) => spendKey(agent, day, account, shard));
  return sum(await Promise.all(keys.map((key) => totalAt(table, key))), Number);
}

async function totalAt(table: Table, key: Key): Promise<number> {
  return (await table.peek(key))?.total ?? 0;
}

/**
 * Today's count as a limit needs it, for which reading every shard each time would make each as hot as one key.
 * Additions go to the shards at random, so one shard tells when the count is still far from the limit.
 */
export async function spentToward(storage: Storage, agent: Spender, limit: number, account?: string): Promise<number> {
  const [{ table }, day] = [storage, today(storage)];
  const first = spendKey(agent.name, day, account);
  if (shardsOf(account).length === 1) return totalAt(table, first);
  const [unspread, sample] = await Promise.all([
    isSpread(agent) ? recentTotal(storage, first) : totalAt(table, first),
    totalAt(table, spendKey(agent.name, day, account, anyShard(storage))),
  ]);
  const estimate = unspread + LATER_SHARDS.length * sample;
  const error = DEVIATIONS * Math.sqrt(LATER_SHARDS.length * CHARGE_MAX * limit);
  // An agent that is not spread may have been so earlier in the day.
  const isEnough = isSpread(agent) ? estimate + error < limit : sample === 0;
  return isEnough ? estimate : spentOn(storage, agent.name, day, account);
}

/** For shard 0 of a spread agent, which holds only what was added before it was spread. */
async function recentTotal({ table, clock }: Storage, key: Key): Promise<number> {
  const [known, nowMs] = [recent.get(table) ?? new Map<string, Recent>(), clock.now()];
  const last = known.get(key.pk);
  if (last?.day === key.sk && nowMs < last.untilMs) return last.total;
  const total = await totalAt(table, key);
  recent.set(table, known.set(key.pk, { day: key.sk, total, untilMs: nowMs + RECENT_MS }));
  return total;
}

/** An addition that the SDK repeats counts twice, which errs on the side of the limit. */
export function addSpend(storage: Storage, agent: Spender, tokens: number, account?: string): Promise<void> {
  const shard = isSpread(agent) && shardsOf(account).length > 1 ? anyShard(storage) : "0";
  const key = spendKey(agent.name, today(storage), account, shard);
  return storage.table.add(key, tokens, Math.floor(storage.clock.now() / 1000) + KEEP_SECONDS);
}

function today({ clock }: Storage): string {
  return new Date(clock.now()).toISOString().slice(0, 10);
}
