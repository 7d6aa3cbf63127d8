import { createHash } from "node:crypto";
import type { Session } from "./state.ts";

/** WhatsApp redelivers for seven days, the longest of any platform. */
const REMEMBER_MS = 8 * 24 * 60 * 60 * 1000;

/** 72 bits: short in a checkpoint, and ample for one session's ids. */
export function digestOf(messageId: string): string {
  return createHash("sha256").update(messageId).digest("base64url").slice(0, 12);
}

export function hasSeen({ seen }: Session, messageId: string): boolean {
  return seen.has(digestOf(messageId));
}

export function withoutOldIds(session: Session): Session {
  return { ...session, seen: new Map([...session.seen].filter(([, atMs]) => atMs > session.atMs - REMEMBER_MS)) };
}
