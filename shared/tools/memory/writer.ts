import { randomBytes } from "node:crypto";
import { systemClock } from "../../base/time/clock.ts";
import {
  type Change,
  FORMAT,
  PAGE_MEMORIES_MAX,
  parse,
  QUEUE_PREFIX,
  Request,
  type Store,
  WRITER_KEY,
} from "./format.ts";
import type { LoadedPage, Pages } from "./pages.ts";

// Only one change can win the head at a time, so writers who all tried again would do quadratic work. One who meets
// another queues a request and waits, and one of those who wait answers a page's worth of requests with each change.
// The lease only saves work: it is the head's conditional write that keeps two writers apart.

const FIRST_PAUSE_MS = 100;
const PAUSE_MS_MAX = 1000;
/** A lease that is not renewed for so long is taken over. Each waiter times it for itself, so no clocks need agree. */
const LEASE_MS = 1500;

type Asked = Omit<Request, "format">;

/** Changes the memories on one shelf, which may hold up to `room` of them. */
export class Writer {
  readonly #store: Store;
  readonly #pages: Pages;
  readonly #room: number;
  readonly #signal: AbortSignal;

  constructor(store: Store, pages: Pages, room: number, signal: AbortSignal) {
    this.#store = store;
    this.#pages = pages;
    this.#room = room;
    this.#signal = signal;
  }

  /** Returns once it is answered, which for a memory that has no room is by leaving it out. */
  async submit(request: Asked): Promise<void> {
    // A request whose call has died is still queued, and must not take effect after this one.
    const isFirst = (await this.#store.list({ prefix: QUEUE_PREFIX, limit: 1 })).entries.length === 0;
    const alone = (pages: LoadedPage[]): Change | undefined => {
      const { page, put, drop } = changeFor(pages, new Map([["", request]]), this.#room);
      return put.length + drop.length === 0 ? undefined : { page, put, drop };
    };
    if (isFirst && (await this.#pages.change(alone, this.#signal, true))) return;

    const key = `${QUEUE_PREFIX}${Date.now()}-${randomBytes(8).toString("hex")}`;
    this.#signal.throwIfAborted();
    await this.#store.put(key, { format: FORMAT, ...request });
    let seen: { version: string; atMs: number } | undefined;
    let pauseMs = FIRST_PAUSE_MS;
    do {
      const lease = await this.#store.get(WRITER_KEY);
      if (lease?.version !== seen?.version) seen = lease && { version: lease.version, atMs: performance.now() };
      const isFree = seen === undefined || performance.now() - seen.atMs > LEASE_MS;
      if (isFree && (await this.#store.put(WRITER_KEY, {}, { ifVersion: seen?.version ?? null }))) {
        await this.#serve(key).finally(() => this.#store.delete(WRITER_KEY));
      } else {
        await systemClock.sleep(pauseMs * (1 + Math.random()), this.#signal);
        this.#signal.throwIfAborted();
        pauseMs = Math.min(2 * pauseMs, PAUSE_MS_MAX);
      }
    } while (await this.#store.get(key));
  }

  /** Answers requests, oldest first, until none is left or none that was made within a lease of `own`. */
  async #serve(own: string): Promise<void> {
    const lastKey = `${QUEUE_PREFIX}${Number.parseInt(own.slice(QUEUE_PREFIX.length), 10) + LEASE_MS}`;
    for (;;) {
      let isDone = false;
      await this.#pages.change(async (pages) => {
        const { entries } = await this.#store.list({ prefix: QUEUE_PREFIX, limit: PAGE_MEMORIES_MAX });
        isDone = entries[0] === undefined || entries[0].key > lastKey;
        const requests = new Map(entries.map(({ key, value }) => [key, parse(key, value, Request)]));
        // Even a change of nothing is written, since only that shows that the pages were current.
        return isDone ? undefined : changeFor(pages, requests, this.#room);
      }, this.#signal);
      if (isDone) return;
      await this.#store.put(WRITER_KEY, {});
    }
  }
}

/** Answers the first request, and all the others that a change to the same page can. */
function changeFor(pages: LoadedPage[], requests: ReadonlyMap<string, Asked>, room: number): Required<Change> {
  const places = new Map(pages.flatMap(({ memories }, page) => memories.map(({ id }) => [id, page] as const)));
  const roomy = pages.findIndex(({ memories }) => memories.length < PAGE_MEMORIES_MAX);
  const change: Required<Change> = { page: -1, put: [], drop: [], answers: [] };
  // Requests about one memory keep their order, by taking a change each.
  const touched = new Set<string>();
  let added = 0;
  for (const [key, { id, memory }] of requests) {
    if (touched.has(id)) continue;
    const place = places.get(id);
    const held = pages[place ?? -1]?.memories.find((each) => each.id === id);
    const isNew = memory !== undefined && held === undefined;
    const isNeeded = isNew ? places.size + added < room : held !== undefined && (memory?.atMs ?? Infinity) > held.atMs;
    if (isNeeded) {
      touched.add(id);
      const page = place ?? (roomy === -1 ? pages.length : roomy);
      const isFull = (pages[page]?.memories.length ?? 0) + added >= PAGE_MEMORIES_MAX;
      if ((change.page !== -1 && change.page !== page) || (isNew && isFull)) continue;
      change.page = page;
      added += Number(isNew);
      if (memory) change.put.push(memory);
      else change.drop.push(id);
    }
    change.answers?.push(key);
  }
  return { ...change, page: Math.max(0, change.page) };
}
