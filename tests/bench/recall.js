// Recall at 1,000 and 10,000 memories: read units, time and memory, cold and warm, and agreement with exact search.
// The table is in memory, so no time here is the network's. Texts and vectors are made up, from a seed.
import { createHash, randomBytes } from "node:crypto";
import { setTimeout } from "node:timers/promises";
import { MemoryTable } from "../../dist/shared/storage/memory.js";
import { toolStore } from "../../dist/shared/storage/store.js";
import { PAGE_MEMORIES_MAX } from "../../dist/shared/tools/memory/format.js";
import { Memories } from "../../dist/shared/tools/memory/memories.js";
import { Pages } from "../../dist/shared/tools/memory/pages.js";
import { packed } from "../../dist/shared/tools/memory/search.js";

const QUERIES = 100;
const TOPICS = 50;
const { signal } = new AbortController();

let seed = 1;
function random() {
  seed = (seed * 48271) % 2147483647;
  return seed / 2147483647;
}
const times = (length, make) => Array.from({ length }, (_, index) => make(index));
const below = (limit) => Math.floor(random() * limit);
const normal = () => Math.sqrt(-2 * Math.log(random())) * Math.cos(2 * Math.PI * random());
const near = (vector) => vector.map((value) => value + normal());
const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];

const WORDS = times(5000, () => String.fromCharCode(...times(3 + below(6), () => 97 + below(26))));
const english = () => times(14, () => WORDS[Math.floor(WORDS.length ** random()) - 1]).join(" ");
const chinese = () => String.fromCharCode(...times(25, () => 0x4e00 + Math.floor(3000 ** random())));
const sentence = () => (random() < 0.25 ? chinese() : english());

/** By DynamoDB's rules: names and values make an item's size, a consistent read is billed by 4 KB, and a write by 1 KB. */
class MeteredTable extends MemoryTable {
  units = { read: 0, write: 0 };

  async get(key) {
    const item = await super.get(key);
    this.units.read += Math.max(1, Math.ceil(sizeOf(item) / 4096));
    return item;
  }

  async *query(key, pageSize) {
    const items = this.from(key).slice(0, pageSize);
    this.units.read += Math.max(1, Math.ceil(items.reduce((total, item) => total + sizeOf(item), 0) / 4096));
    yield* items;
  }

  async put(item, condition) {
    this.units.write += Math.ceil(Math.max(sizeOf(item), sizeOf(await super.get(item))) / 1024);
    return super.put(item, condition);
  }
}

function sizeOf(item) {
  return item === undefined
    ? 0
    : `pk${item.pk}sk${item.sk}format00attempt${item.attempt}body`.length + item.body.length;
}

async function filled(count, dimensions) {
  const table = new MeteredTable();
  const store = toolStore({ table, randomId: () => randomBytes(12).toString("hex") }, "bench", "ana");
  const topics = times(TOPICS, () => times(dimensions, normal));
  const all = times(count, (index) => {
    const text = sentence();
    const id = createHash("sha256").update(text).digest("hex").slice(0, 12);
    return { id, text, atMs: 1.8e12 + index * 3.6e6 + below(3.6e6), values: near(topics[below(TOPICS)]) };
  });
  const pages = new Pages(store, new Map());
  for (let page = 0; page * PAGE_MEMORIES_MAX < count; page++) {
    const put = all
      .slice(page * PAGE_MEMORIES_MAX, (page + 1) * PAGE_MEMORIES_MAX)
      .map(({ values, ...memory }) => ({ ...memory, vector: packed({ model: "bench", values }) }));
    await pages.change(() => ({ page, put, drop: [] }), signal);
  }
  return { table, store, all };
}

/** Cosines of the vectors as the provider gave them, best first. */
function exact(all, query) {
  const dot = (a, b) => {
    let total = 0;
    for (let at = 0; at < a.length; at++) total += a[at] * b[at];
    return total;
  };
  const length = Math.sqrt(dot(query, query));
  return all
    .map(({ id, values }) => ({ id, cosine: dot(values, query) / Math.sqrt(dot(values, values)) / length }))
    .sort((a, b) => b.cosine - a.cosine);
}

async function heldMb() {
  for (let round = 0; round < 2; round++) await setTimeout(20, globalThis.gc());
  const { heapUsed, arrayBuffers } = process.memoryUsage();
  return (heapUsed + arrayBuffers) / 2 ** 20;
}

async function measure(count, dimensions) {
  const { table, store, all } = await filled(count, dimensions);
  let vector = near(all[0].values);
  const embed = async () => ({ model: "bench", vectors: [vector] });
  const start = () => new Memories({ store, embed, signal }, new Map(), 1000);
  const cost = async (act) => {
    table.units = { read: 0, write: 0 };
    const startMs = performance.now();
    await act();
    return { ...table.units, ms: performance.now() - startMs };
  };
  const repeated = async (length, act) => {
    const costs = [];
    while (costs.length < length) costs.push(await cost(act));
    return { ...costs.at(-1), ms: median(costs.map(({ ms }) => ms)) };
  };

  const [kept, beforeMb] = [start(), await heldMb()];
  await kept.recall(sentence());
  const mb = (await heldMb()) - beforeMb;
  const cold = await repeated(5, () => start().recall(sentence()));
  const warm = await repeated(31, () => kept.recall(sentence()));

  const agreement = { first: 0, ten: 0, gap: 0 };
  for (let query = 0; query < QUERIES; query++) {
    vector = near(all[below(count)].values);
    // It has no keyword, which leaves the vectors' ranking alone.
    const found = (await kept.recall("?")).found.slice(0, 10);
    const truth = exact(all, vector);
    const ranks = found.map(({ id }) => truth.findIndex((other) => other.id === id));
    agreement.first += ranks[0] === 0;
    agreement.ten += ranks.filter((rank) => rank < 10).length;
    agreement.gap = Math.max(agreement.gap, ...ranks.map((rank, place) => truth[place].cosine - truth[rank].cosine));
  }

  const writer = start();
  await writer.forget(all[0].id);
  const remember = await cost(() => writer.remember(sentence()));
  const changed = await cost(() => kept.recall(sentence()));
  return { count, dimensions, cold, warm, changed, remember, mb, ...agreement };
}

const rows = [];
for (const dimensions of [256, 1536]) for (const count of [1000, 10_000]) rows.push(await measure(count, dimensions));
const unitMs = rows[0].warm.ms;
console.table(
  rows.map(({ count, dimensions, cold, warm, changed, remember, mb, first, ten, gap }) => ({
    memories: count,
    dimensions,
    "read units: cold, warm, after a change": [cold.read, warm.read, changed.read].join(", "),
    "write units": remember.write,
    "time: cold, warm": [cold, warm].map(({ ms }) => (ms / unitMs).toFixed(1)).join(", "),
    "MB held": mb.toFixed(1),
    "same first": `${first}/${QUERIES}`,
    "same top ten": `${ten}/${QUERIES * 10}`,
    "worst cosine lost": gap.toFixed(4),
  })),
);
console.log(`Times are multiples of the first row's warm recall, which took ${unitMs.toFixed(1)} ms.`);
if (rows.some(({ first, ten }) => first < QUERIES || ten < QUERIES * 10 * 0.98)) {
  console.error("Recall differs from exact search by more than rounding explains.");
  process.exitCode = 1;
}
