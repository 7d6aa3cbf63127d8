import { count } from "../shared/base/text/cut.ts";
import { sum } from "../shared/base/text/tokens.ts";
import { type CostRow, readCost, type Tokens } from "../shared/inspect/cost.ts";
import type { Share } from "../shared/inspect/shares.ts";
import { type OperatorOptions, withStorage } from "./storage.ts";
import { showDollars, showNumber, toTable } from "./table.ts";
import { answer, printJson, tell } from "./terminal.ts";

export interface CostOptions extends OperatorOptions {
  days: number;
  /** How many to show. */
  people: number;
}

const COLUMNS = [
  ["INPUT", "inputTokens"],
  ["CACHED", "cachedTokens"],
  ["CACHE WRITES", "cacheWriteTokens"],
  ["OUTPUT", "outputTokens"],
] as const;

export function cost(options: CostOptions): Promise<void> {
  return withStorage(options, async (ports, agent) => {
    const report = await readCost(ports, agent, options);
    const { rows, days, sessions, unattributed, damaged } = report;
    const total = addUp(rows);
    if (options.json) return printJson({ total, ...report });

    const hasPrices = rows.some(({ dollars }) => dollars !== undefined);
    const columns = COLUMNS.filter(([, field]) => total[field] !== undefined);
    const table = (heading: string, named: [string, Tokens][]): string =>
      toTable(
        [heading, ...columns.map(([title]) => title), hasPrices ? "COST" : ""],
        named.map(([name, tokens]) => [
          name,
          ...columns.map(([, field]) => showNumber(tokens[field] ?? 0)),
          hasPrices ? showDollars(tokens.dollars) : "",
        ]),
      );
    const named = (shares: Share[]): [string, Tokens][] =>
      shares.map(({ name, unpricedTokens, ...tokens }) => [
        unpricedTokens > 0 && tokens.dollars !== undefined ? `${name} (partly priced)` : name,
        tokens,
      ]);
    const tables = [
      table("DAY (UTC)", [...byDay(rows), ["Total", total]]),
      table("PERSON", named(report.by.person.slice(0, options.people))),
      table("MODEL", named(report.by.model)),
      table("TOOL", named(report.by.tool)),
      table("CAUSE", named(report.by.cause)),
      table(
        "LARGEST SESSIONS",
        sessions.map(({ name, ...tokens }) => [name, tokens]),
      ),
      toTable(
        ["LIMIT, TODAY", "USED", "OF", "LEFT"],
        report.limits.map(({ name, of, used, limit }) => [
          of === undefined ? name : `${name}, ${of}`,
          ...[used, limit, Math.max(0, limit - used)].map(showNumber),
        ]),
      ),
    ];
    answer(rows.length > 0 ? tables.join("\n\n") : `No session has asked the model anything since ${days[0]}.`);

    const { length } = report.by.person;
    if (length > options.people) tell(`These are the dearest of ${length} people. For all, add --people ${length}`);
    const other = sum(unattributed, ({ tokens }) => tokens);
    if (other > 0)
      tell(`Besides: ${count(other, "token")} for embeddings, deleted sessions, or steps that were cut off.`);
    if (damaged.length > 0) tell(`Left out, since they cannot be read: ${damaged.join(", ")}.`);
    if (rows.length > 0 && total.dollars === undefined)
      tell("For dollars, give each model its prices for a million tokens, as in prices: { input: 1.25, output: 10 }.");
  });
}

function byDay(rows: readonly CostRow[]): [string, Tokens][] {
  const groups = new Map<string, Tokens>();
  for (const row of rows) groups.set(row.day, addUp([groups.get(row.day) ?? [], row].flat()));
  return [...groups];
}

function addUp(rows: readonly Tokens[]): Tokens {
  const isPriced = rows.length > 0 && rows.every(({ dollars }) => dollars !== undefined);
  return {
    inputTokens: sum(rows, ({ inputTokens }) => inputTokens),
    cachedTokens: sum(rows, ({ cachedTokens }) => cachedTokens),
    cacheWriteTokens: sum(rows, ({ cacheWriteTokens = 0 }) => cacheWriteTokens) || undefined,
    outputTokens: sum(rows, ({ outputTokens }) => outputTokens),
    dollars: isPriced ? sum(rows, ({ dollars = 0 }) => dollars) : undefined,
  };
}
