import { readFileSync } from "node:fs";
import { join } from "node:path";
import { CHECKOUT } from "./folders.ts";
import { readUnitsOf, writeUnitsOf } from "./units.ts";

/** Prose that deflates as real text does. */
const PROSE = readFileSync(join(CHECKOUT, "LICENSE"), "utf8").replace(/\s+/g, " ");

/** One question, one 1 KB tool result, and a 400-character answer. */
export const REFERENCE_TURN = {
  question: PROSE.slice(60, 140),
  result: PROSE.slice(0, 1000),
  answer: [...PROSE.slice(-400).toLowerCase().split(" ")].reverse().join(" "),
};

/** As DynamoDB counts it: the names of the attributes too. */
export function bytesOf({ pk, sk, attempt, body, expiresAtSeconds }) {
  const value = "blob" in body ? body.blob.length : body.length;
  return Buffer.byteLength(`pk${pk}sk${sk}attempt${attempt}formatbody`) + 2 + value + (expiresAtSeconds ? 15 : 0);
}

/** Counts what a `MemoryCloud` is asked for, in the units that AWS bills. */
export function meter({ table, queues }) {
  const used = { writeUnits: 0, readUnits: 0, inbox: 0, work: 0 };
  const watch = (object, method, count) => {
    const real = object[method].bind(object);
    object[method] = (...args) => {
      count(real, ...args);
      return real(...args);
    };
  };
  const stored = ({ pk, sk }) => [table.partitions.get(pk)?.get(sk)].flatMap((item) => (item ? bytesOf(item) : []));
  const write = (...sizes) => (used.writeUnits += writeUnitsOf(...sizes));
  const read = (...sizes) => (used.readUnits += readUnitsOf(...sizes));
  watch(table, "put", (_real, item) => write(bytesOf(item), ...stored(item)));
  watch(table, "delete", (_real, key) => write(...stored(key)));
  watch(table, "add", () => write());
  watch(table, "get", (_real, key) => read(...stored(key)));
  watch(table, "mark", () => write());
  watch(table, "peek", () => read());
  watch(table, "from", (real, key) => read(...real(key).map(bytesOf)));
  for (const name of ["inbox", "work"]) watch(queues[name], "send", () => (used[name] += 1));
  return used;
}
