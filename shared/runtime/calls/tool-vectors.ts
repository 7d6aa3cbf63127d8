import { randomUUID } from "node:crypto";
import * as z from "zod/mini";
import type { ToolSpec } from "../../agent/define-tool.ts";
import type { Store, ToolContext } from "../../agent/tool-context.ts";
import { inBatches, inTurn } from "../../base/async.ts";
import { VALUE_BYTES_MAX } from "../../base/json.ts";
import { nearest, packVector } from "../../base/search/vectors.ts";
import { head } from "../../base/text/cut.ts";
import { DAY_MS } from "../../storage/activity.ts";
import { hash } from "../../storage/keys.ts";

// The tools' vectors are a cache in the agent's store: whatever a race or a crash loses is embedded again.

/** Its value is new after each change, so one small read tells a process whether its copy is current. */
const REVISION_KEY = "find_tools/revision";
const PAGE_PREFIX = "find_tools/vectors/";

/** Many embedding models take no more than 512. */
const TEXT_TOKENS_MAX = 400;
/** The second is for providers that refuse the first. */
const TEXTS_PER_REQUEST = [64, 8];
const REQUESTS_AT_ONCE = 4;
const QUERY_PATIENCE_MS = 5000;
const TOOLS_PATIENCE_MS = 20_000;

/** A search sees one person's tools, so only time tells that another tool is gone. */
const UNUSED_MS_MAX = 30 * DAY_MS;
const RENEW_MS = 7 * DAY_MS;

/** `digest` is of the model, its dimensions and the text. */
const Entry = z.object({ name: z.string(), digest: z.string(), vector: z.string(), usedAtMs: z.number() });
type Entry = z.infer<typeof Entry>;

interface Kept {
  revision: unknown;
  /** By the tool's name, so that a new description or model replaces the old vector. */
  entries: Map<string, Entry>;
  /** The hash of each stored page, by its key. */
  pages: Map<string, string>;
}

type Context = Pick<ToolContext, "embed" | "store" | "signal">;
type Wanted = Pick<Entry, "name" | "digest"> & { text: string };

let copy: Kept | undefined;

/** Places in `tools`, nearest first. There are none without an embedding model, or while a tool has no vector. */
export async function byMeaning(tools: readonly ToolSpec[], query: string, ctx: Context): Promise<number[]> {
  const asked = await ctx.embed([head(query.trim(), TEXT_TOKENS_MAX)], { signal: within(QUERY_PATIENCE_MS, ctx) });
  const [vector] = asked?.vectors ?? [];
  if (asked === undefined || vector === undefined) return [];
  const wanted = tools.map(({ name, description }) => {
    const text = head(`${name}: ${description}`, TEXT_TOKENS_MAX);
    return { name, text, digest: hash(asked.model, String(vector.length), text) };
  });
  const signal = within(TOOLS_PATIENCE_MS, ctx);
  // Searches that run side by side would each pay for the same vectors.
  const vectors = await inTurn(REVISION_KEY, () => vectorsOf(wanted, { ...ctx, signal }));
  return vectors.length === tools.length ? nearest(vectors, vector) : [];
}

function within(ms: number, { signal }: Context): AbortSignal {
  return AbortSignal.any([signal, AbortSignal.timeout(ms)]);
}

async function vectorsOf(wanted: Wanted[], ctx: Context): Promise<string[]> {
  const kept = await load(ctx.store.agent);
  const entryOf = ({ name, digest }: Wanted): Entry[] => {
    const entry = kept.entries.get(name);
    return entry?.digest === digest ? [entry] : [];
  };
  const nowMs = Date.now();
  const due = wanted.flatMap(entryOf).filter(({ usedAtMs }) => nowMs - usedAtMs > RENEW_MS);
  for (const entry of due) entry.usedAtMs = nowMs;
  let isChanged = due.length > 0;
  for (const size of TEXTS_PER_REQUEST) {
    const missing = wanted.filter((each) => entryOf(each).length === 0);
    for await (const entry of embedded(missing, size, ctx)) {
      kept.entries.set(entry.name, { ...entry, usedAtMs: nowMs });
      isChanged = true;
    }
  }
  // The vectors are good even if they cannot be kept.
  if (isChanged) await save(ctx.store.agent, kept, nowMs).catch(() => {});
  return wanted.flatMap(entryOf).map(({ vector }) => vector);
}

/** It stops at a failure. What came before is paid for, and the next search goes on from there. */
async function* embedded(missing: Wanted[], size: number, ctx: Context): AsyncGenerator<Omit<Entry, "usedAtMs">> {
  const embed = async (batch: Wanted[]): Promise<Omit<Entry, "usedAtMs">[]> => {
    ctx.signal.throwIfAborted();
    const texts = batch.map(({ text }) => text);
    const { vectors = [] } = (await ctx.embed(texts, { signal: ctx.signal, isShared: true })) ?? {};
    return batch.flatMap(({ name, digest }, at) =>
      vectors[at] ? { name, digest, vector: packVector(vectors[at]) } : [],
    );
  };
  for await (const batches of inBatches(inBatches(missing, size), REQUESTS_AT_ONCE)) {
    const answers = await Promise.allSettled(batches.map(embed));
    for (const answer of answers) if (answer.status === "fulfilled") yield* answer.value;
    if (answers.some(({ status }) => status === "rejected")) return;
  }
}

async function load(store: Store): Promise<Kept> {
  const revision = (await store.get(REVISION_KEY))?.value;
  if (copy !== undefined && copy.revision === revision) return copy;
  const kept: Kept = { revision, entries: new Map(), pages: new Map() };
  let after: string | undefined;
  do {
    const { entries, next } = await store.list({ prefix: PAGE_PREFIX, after });
    for (const { key, value } of entries) {
      const page = z.array(Entry).safeParse(value).data ?? [];
      kept.pages.set(key, hash(JSON.stringify(page)));
      for (const entry of page) kept.entries.set(entry.name, entry);
    }
    after = next;
  } while (after !== undefined);
  copy = kept;
  return kept;
}

/** Writes only the pages that differ. */
async function save(store: Store, kept: Kept, nowMs: number): Promise<void> {
  for (const { name, usedAtMs } of kept.entries.values())
    if (nowMs - usedAtMs > UNUSED_MS_MAX) kept.entries.delete(name);
  const pages = new Map<string, string>();
  for (const page of pagesOf(kept.entries.values())) {
    const [key, digest] = [PAGE_PREFIX + String(pages.size).padStart(4, "0"), hash(JSON.stringify(page))];
    if (kept.pages.get(key) !== digest) await store.put(key, page);
    pages.set(key, digest);
  }
  for (const key of kept.pages.keys()) if (!pages.has(key)) await store.delete(key);
  const revision = randomUUID();
  await store.put(REVISION_KEY, revision);
  Object.assign(kept, { revision, pages });
}

function* pagesOf(entries: Iterable<Entry>): Generator<Entry[]> {
  let [page, bytes]: [Entry[], number] = [[], 0];
  for (const entry of entries) {
    const size = Buffer.byteLength(JSON.stringify(entry)) + 1;
    if (bytes + size >= VALUE_BYTES_MAX) {
      yield page;
      [page, bytes] = [[], 0];
    }
    page.push(entry);
    bytes += size;
  }
  yield page;
}
