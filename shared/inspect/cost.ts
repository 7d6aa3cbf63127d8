import { type Agent, modelsOf } from "../agent/define-agent.ts";
import { cacheControlOf } from "../agent/extra-body.ts";
import type { ModelOptions } from "../agent/model-options.ts";
import { apiOf, isClaude } from "../agent/model-settings.ts";
import { providerAt } from "../agent/providers.ts";
import { agentFor, pathOf } from "../agent/subagents.ts";
import { inBatches } from "../base/async.ts";
import { WakeloopError } from "../base/errors.ts";
import type { Ports } from "../base/ports.ts";
import { sum } from "../base/text/tokens.ts";
import type { Origin } from "../engine/input.ts";
import { type CallRequest, LogRecord } from "../engine/record.ts";
import { type Used, withUsage } from "../engine/state.ts";
import { activity, DAY_MS, dayNumber } from "../storage/activity.ts";
import { sessionAt } from "../storage/directory.ts";
import { fromItem } from "../storage/items.ts";
import { recordKey, type SessionRef } from "../storage/keys.ts";
import { Logs } from "../storage/log.ts";
import { readRegister } from "../storage/register.ts";
import { namesOf } from "../storage/shelves.ts";
import { spentOn } from "../storage/spend.ts";
import { type LimitUse, readLimits } from "./limits.ts";
import { byCost, type Share, Shares, type Split } from "./shares.ts";

/** What was read from the cache, and what was written to it, are parts of the input. */
export interface Tokens {
  inputTokens: number;
  cachedTokens: number;
  cacheWriteTokens?: number;
  outputTokens: number;
  dollars?: number;
}

export interface CostRow extends Tokens {
  day: string;
  person: string;
  /** What set the turn off: "message", "heartbeat NAME", "trigger NAME", "reminder", "sub-agent NAME", or "agent" for a tool's message or a background result. */
  cause: string;
}

export interface Cost {
  /** UTC, oldest first. */
  days: string[];
  rows: CostRow[];
  /** All of it, split in four ways. Each has the dearest first. */
  by: Record<Split, Share[]>;
  /** What the cache has taken off the bill, less what writing to it has added. */
  savedDollars?: number;
  /** How much of each limit on spending today has used, the nearest first. */
  limits: LimitUse[];
  /** The dearest, dearest first. */
  sessions: (Tokens & { name: string })[];
  /** What each day's counter has beyond the logs: embeddings, deleted sessions, and requests whose step was lost. */
  unattributed: { day: string; tokens: number }[];
  /** Sessions that could not be read. */
  damaged: string[];
}

interface Spending extends Used {
  day: string;
  origin: Origin;
  /** Those whose results the request was made to read, or what else it was for. */
  tools: string[];
  turnId?: string;
  isStep?: boolean;
}

const WINDOW_RECORDS = 100;
const AT_ONCE = 8;
const SESSIONS_SHOWN = 10;
const NO_TOOL = "(no tool)";
/** For a model whose id the agent's file does not give. */
const ROLES: Record<Used["role"], string> = {
  model: "(main model)",
  fallbackModel: "(fallback model)",
  readingModel: "(reading model)",
  transcriptionModel: "(transcription model)",
};

/** From the logs of the sessions that were active in the last `days` days, and from no older part of them. */
export async function readCost(ports: Ports, agent: Agent, { days: count }: { days: number }): Promise<Cost> {
  const firstDay = dayNumber(ports.clock.now()) - count + 1;
  const days = Array.from({ length: count }, (_, index) => dateOf((firstDay + index) * DAY_MS));
  const groups = new Map<string, Omit<CostRow, keyof Tokens> & { used: readonly Used[]; spender: Agent }>();
  const [sessions, damaged]: [Cost["sessions"], string[]] = [[], []];
  const names = namesOf(await readRegister(ports, agent), agent.people);
  const shares = { person: new Shares(), model: new Shares(), tool: new Shares(), cause: new Shares() };
  const today = {
    senders: new Map<string, number>(),
    turnTokens: new Map<string, number>(),
    turnSteps: new Map<string, number>(),
  };
  let savedDollars: number | undefined;

  const tally = async (ref: SessionRef): Promise<void> => {
    let own: readonly Used[] = [];
    const [path, spender] = [pathOf(ref.session), agentFor(agent, ref.session)];
    try {
      for await (const { day, origin, tools, turnId, isStep, ...spent } of spendingOf(ports, ref, firstDay * DAY_MS)) {
        const cause = path.length > 0 ? `sub-agent ${path.join("/")}` : causeOf(origin);
        const row = { day, person: names.get(origin.sender.id) ?? origin.sender.id, cause };
        const key = JSON.stringify(row);
        groups.set(key, { ...row, spender, used: withUsage(groups.get(key)?.used ?? [], spent) });
        own = withUsage(own, spent);

        const tokens = tokensOf(spender, [spent]);
        shares.person.add([row.person], day, tokens);
        shares.cause.add([cause], day, tokens);
        shares.model.add([spender[spent.role]?.id ?? ROLES[spent.role]], day, tokens);
        shares.tool.add(path.length > 0 ? path.slice(0, 1) : tools, day, tokens);
        const uncached = { ...spent, usage: { ...spent.usage, cachedTokens: 0, cacheWriteTokens: 0 } };
        if (tokens.dollars !== undefined)
          savedDollars = (savedDollars ?? 0) + (dollarsFor(spender, [uncached]) ?? 0) - tokens.dollars;
        if (day !== days.at(-1)) continue;
        addTo(today.senders, origin.sender.id, totalOf(tokens));
        if (turnId === undefined) continue;
        addTo(today.turnTokens, turnId, totalOf(tokens));
        addTo(today.turnSteps, turnId, isStep ? 1 : 0);
      }
    } catch (error) {
      if (!(error instanceof WakeloopError)) throw error;
      damaged.push(ref.session);
    }
    if (own.length > 0) sessions.push({ name: ref.session, ...tokensOf(spender, own) });
  };
  for await (const batch of inBatches(activeSince(ports, agent.name, firstDay), AT_ONCE))
    await Promise.all(batch.map(tally));

  const rows = [...groups]
    .sort(([a], [b]) => (a < b ? -1 : 1))
    .map(([, { used, spender, ...row }]) => ({ ...row, ...tokensOf(spender, used) }));
  const counted = await Promise.all(days.map((day) => spentOn(ports, agent.name, day)));
  const beyondLogs = (day: string, index: number): number =>
    (counted[index] ?? 0) -
    sum(
      rows.filter((row) => row.day === day),
      totalOf,
    );
  return {
    days,
    rows,
    by: {
      person: shares.person.ranked(),
      model: shares.model.ranked(),
      tool: shares.tool.ranked(),
      cause: shares.cause.ranked(),
    },
    savedDollars,
    limits: await readLimits(ports, agent, today),
    sessions: sessions.sort(byCost).slice(0, SESSIONS_SHOWN),
    unattributed: days
      .map((day, index) => ({ day, tokens: beyondLogs(day, index) }))
      .filter(({ tokens }) => tokens > 0),
    damaged,
  };
}

export function totalOf({ inputTokens, outputTokens }: Tokens): number {
  return inputTokens + outputTokens;
}

function addTo(totals: Map<string, number>, name: string, amount: number): void {
  totals.set(name, (totals.get(name) ?? 0) + amount);
}

async function* activeSince(ports: Ports, agent: string, firstDay: number): AsyncGenerator<SessionRef> {
  const seen = new Set<string>();
  const recent = async function* (): ReturnType<typeof activity> {
    for await (const entry of activity(ports, agent, { pageSize: 500 })) {
      if (entry.day < firstDay) return;
      yield entry;
    }
  };
  for await (const batch of inBatches(recent(), AT_ONCE)) {
    const refs = await Promise.all(batch.map((entry) => sessionAt(ports, agent, entry).catch(passOverDamage)));
    for (const ref of refs) if (ref !== undefined && !seen.has(ref.session) && seen.add(ref.session)) yield ref;
  }
}

/** A session whose very name is unreadable still counts, among the unattributed tokens. */
function passOverDamage(error: unknown): undefined {
  if (!(error instanceof WakeloopError)) throw error;
}

/** Reads backwards, until it is before `fromMs` and has met the start of the turn that each request belongs to. */
async function* spendingOf(ports: Ports, ref: SessionRef, fromMs: number): AsyncGenerator<Spending> {
  let pending: (Used & { day: string; tools?: string[]; callIds: string[]; isStep: boolean })[] = [];
  const { state } = await new Logs(ports, ref.agent).load(ref.session);
  for (let last = state.seq; last > 0; last -= WINDOW_RECORDS) {
    const first = Math.max(1, last - WINDOW_RECORDS + 1);
    const window: LogRecord[] = [];
    for await (const item of ports.table.query(recordKey(ref, first), WINDOW_RECORDS))
      if (window.push(await fromItem(ports, item, LogRecord)) > last - first) break;
    for (const { atMs, events } of window.reverse()) {
      if (atMs < fromMs && pending.length === 0) return;
      for (const event of events.toReversed()) {
        if (event.kind === "spent" && atMs >= fromMs)
          pending.push({
            day: dateOf(atMs),
            role: event.role,
            usage: event.usage,
            isStep: event.purpose === "ask",
            tools: event.purpose === "compact" ? ["(compaction)"] : undefined,
            callIds:
              event.purpose === "read" ? events.flatMap((each) => (each.kind === "noted" ? each.callId : [])) : [],
          });
        if (event.kind === "answered" || event.kind === "opened" || event.kind === "set-aside") {
          const calls = event.kind === "set-aside" ? [event.call] : event.calls;
          for (const spent of pending) spent.tools ??= toolsRead(calls, spent.callIds);
        }
        const { message } = "message" in event ? event : {};
        if (message?.transcription && atMs >= fromMs)
          yield {
            day: dateOf(atMs),
            role: "transcriptionModel",
            usage: message.transcription,
            origin: message,
            tools: ["(transcription)"],
          };
        if (event.kind !== "turn-started") continue;
        yield* pending.map(({ callIds: _, tools = [NO_TOOL], ...spent }) => ({
          ...spent,
          tools,
          origin: event.origin,
          turnId: event.id,
        }));
        pending = [];
      }
    }
  }
}

/** A request that reads in batches names its calls. Any other follows all of them. */
function toolsRead(calls: readonly CallRequest[], callIds: readonly string[]): string[] {
  const named = calls.filter(({ id }) => callIds.includes(id));
  return calls.length === 0 ? [NO_TOOL] : (named.length > 0 ? named : calls).map(({ tool }) => tool);
}

function causeOf({ run, hops }: Origin): string {
  if (run === undefined) return hops > 0 ? "agent" : "message";
  return run.schedule.startsWith("reminder-") ? "reminder" : run.schedule.replace("/", " ");
}

function tokensOf(agent: Agent, used: readonly Used[]): Tokens {
  return {
    inputTokens: sum(used, ({ usage }) => usage.inputTokens),
    cachedTokens: sum(used, ({ usage }) => usage.cachedTokens ?? 0),
    cacheWriteTokens: sum(used, ({ usage }) => usage.cacheWriteTokens ?? 0) || undefined,
    outputTokens: sum(used, ({ usage }) => usage.outputTokens),
    dollars: dollarsFor(agent, used),
  };
}

function dateOf(atMs: number): string {
  return new Date(atMs).toISOString().slice(0, 10);
}

/** At the prices that the agent has now. Undefined unless it has them for each model that was used. */
export function dollarsFor(agent: Agent, used: readonly Used[]): number | undefined {
  if (!modelsOf(agent).some(({ prices }) => prices !== undefined)) return undefined;
  let dollars = 0;
  for (const { role, usage } of used) {
    if (role === "transcriptionModel") {
      const { prices } = agent.transcriptionModel ?? {};
      if (prices === undefined) return undefined;
      const { inputTokens, outputTokens, seconds = 0 } = usage;
      dollars +=
        "perMinute" in prices
          ? (seconds / 60) * prices.perMinute
          : (inputTokens * prices.input + outputTokens * prices.output) / 1e6;
      continue;
    }
    const model = agent[role];
    if (model?.prices === undefined) return undefined;
    const { read, write } = cacheShares(model);
    const { input, output, cachedInput = read * input, cacheWrite = write * input } = model.prices;
    const { inputTokens, outputTokens, cachedTokens = 0, cacheWriteTokens = 0 } = usage;
    const plain = Math.max(0, inputTokens - cachedTokens - cacheWriteTokens) * input;
    dollars += (plain + cachedTokens * cachedInput + cacheWriteTokens * cacheWrite + outputTokens * output) / 1e6;
  }
  return dollars;
}

/** The cache's prices as shares of the input's, where they are known. */
function cacheShares(model: ModelOptions): { read: number; write: number } {
  const provider = model.provider ?? providerAt(model.baseUrl);
  if (!isClaude({ ...model, provider, api: apiOf(model, {}) })) return { read: 1, write: 1 };
  return { read: 0.1, write: cacheControlOf(model)?.ttl === "1h" ? 2 : 1.25 };
}
