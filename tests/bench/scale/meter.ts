import { bytesOf } from "../../support/meter.ts";
import { readUnitsOf, writeUnitsOf } from "../../support/units.ts";

/** What AWS allows in a second. The whole inbox's is that of us-east-1. The whole table has a quota, which can be raised. */
export const RATES = {
  "write units": 1000,
  "read units": 3000,
  "calls in a group": 300,
  "calls in the inbox": 70_000,
};

/** Counts by what is limited, by key, and by the second in which it was asked for. */
export class Meter {
  readonly #counts = new Map();
  readonly #clock;

  constructor(clock) {
    this.#clock = clock;
  }

  add(unit, key, amount = 1) {
    const [id, second] = [`${unit}\n${key}`, Math.floor(this.#clock.now() / 1000)];
    const seconds = this.#counts.get(id) ?? new Map();
    this.#counts.set(id, seconds.set(second, (seconds.get(second) ?? 0) + amount));
  }

  /** Each key's count in all, and in its busiest second. */
  *counts() {
    for (const [id, seconds] of this.#counts) {
      const [[unit, key], amounts] = [id.split("\n"), [...seconds.values()]];
      yield { unit, key, total: amounts.reduce((a, b) => a + b), peak: Math.max(...amounts) };
    }
  }

  clear() {
    this.#counts.clear();
  }

  /** The Table port over a `MemoryTable`. A method that is not here fails its caller, so none goes uncounted. */
  table(table) {
    const stored = ({ pk, sk }) => [table.partitions.get(pk)?.get(sk)].flatMap((item) => (item ? bytesOf(item) : []));
    const charge = (unit, { pk }, units) => {
      this.add(unit, pk, units);
      this.add(`${unit} in the table`, "table", units);
    };
    const write = (key, ...sizes) => charge("write units", key, writeUnitsOf(...stored(key), ...sizes));
    const read = (key, sizes = stored(key)) => charge("read units", key, readUnitsOf(...sizes));
    const costs = {
      get: (key) => read(key),
      peek: (key) => read(key),
      mark: (key) => write(key),
      put: (item) => write(item, bytesOf(item)),
      add: (key) => write(key),
      delete: (key) => write(key),
    };
    const metered = Object.entries(costs).map(([method, cost]) => [
      method,
      (...args) => {
        cost(...args);
        return table[method](...args);
      },
    ]);
    return {
      ...Object.fromEntries(metered),
      async *query(from, pageSize = Number.POSITIVE_INFINITY) {
        const items = table.from(from);
        do {
          const page = items.splice(0, pageSize);
          read(from, page.map(bytesOf));
          yield* page;
        } while (items.length > 0);
      },
    };
  }

  /** Without a group, it is a call to the work queue, which is a standard queue and has no rate. */
  call(action, groupId) {
    if (groupId === undefined) return this.add("calls in the work queue", action);
    this.add("calls in a group", `${action} ${groupId}`);
    this.add("calls in the inbox", action);
  }
}
