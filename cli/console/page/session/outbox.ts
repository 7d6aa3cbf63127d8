import { useKept } from "../parts/hooks.ts";

/** Something that this tab has queued, and that the chat does not show yet. */
export interface Sent {
  id: string;
  kind: "message" | "stop" | "takeover" | "reply" | "release";
  text?: string;
}

export interface Outbox {
  sent: Sent[];
  has(kind: Sent["kind"]): boolean;
  add(sent: Sent): void;
  remove(ids: readonly string[]): void;
}

/** One that has not been admitted by then is a dead letter, or its session has been deleted. */
const PATIENCE_MS = 60 * 60_000;

/** A queue cannot be looked into, so the tab itself remembers what it has put there. */
export function useOutbox(session: string): Outbox {
  const [kept, change] = useKept<(Sent & { atMs: number })[]>(`outbox ${session}`, []);
  const sent = kept.filter(({ atMs }) => atMs > Date.now() - PATIENCE_MS);
  return {
    sent,
    has: (kind) => sent.some((each) => each.kind === kind),
    add: (one) => change((all) => [...all.filter(({ id }) => id !== one.id), { ...one, atMs: Date.now() }]),
    remove: (ids) => change((all) => all.filter(({ id }) => !ids.includes(id))),
  };
}
