import { createHash } from "node:crypto";
import type { Session } from "./state.ts";

/** WhatsApp redelivers for seven days, the longest of any platform. */
const REMEMBER_MS = 8 * 24 * 60 * 60 * 1000;
/** A flood's ids would swell every checkpoint. One that comes again later is judged again, and was never answered. */
const REMEMBER_REFUSED_MS = 60 * 60 * 1000;
const RECENT_MAX = 128;

type Entry = readonly [digest: string, atMs: number];

/** When each message was admitted, by the digest of its id. Adding to it copies only the latest few. */
export class SeenIds implements Iterable<Entry> {
  #older: ReadonlyMap<string, number>;
  #recent: ReadonlyMap<string, number> = new Map();

  constructor(entries: Iterable<Entry> = []) {
    this.#older = new Map(entries);
  }

  get(digest: string): number | undefined {
    return this.#recent.get(digest) ?? this.#older.get(digest);
  }

  with(id: string, atMs: number, isRefused = false): SeenIds {
    const base = this.#recent.size < RECENT_MAX ? this : new SeenIds(this);
    const next = new SeenIds();
    next.#older = base.#older;
    next.#recent = new Map(base.#recent).set(digestOf(id), isRefused ? atMs - REMEMBER_MS + REMEMBER_REFUSED_MS : atMs);
    return next;
  }

  *[Symbol.iterator](): Generator<Entry> {
    for (const entry of this.#older) if (!this.#recent.has(entry[0])) yield entry;
    yield* this.#recent;
  }
}

/** 72 bits: short in a checkpoint, and ample for one session's ids. */
export function digestOf(messageId: string): string {
  return createHash("sha256").update(messageId).digest("base64url").slice(0, 12);
}

export function hasSeen({ seen }: Session, messageId: string): boolean {
  return seen.get(digestOf(messageId)) !== undefined;
}

export function withoutOldIds(session: Session): Session {
  return { ...session, seen: new SeenIds([...session.seen].filter(([, atMs]) => atMs > session.atMs - REMEMBER_MS)) };
}
