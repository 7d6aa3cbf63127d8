import * as z from "zod/mini";
import { fromItem, type Storage, toItem } from "./items.ts";
import { liveKey, type SessionRef } from "./keys.ts";

// The live view is what a running call last reported. It is overwritten, and losing it loses nothing.

const Live = z.object({ status: z.string() });
const KEEP_SECONDS = 24 * 60 * 60;

export async function writeStatus(storage: Storage, ref: SessionRef, callId: string, status: string): Promise<void> {
  const item = await toItem(storage, "live", ref, liveKey(ref, callId), { status });
  const expiresAtSeconds = Math.floor(storage.clock.now() / 1000) + KEEP_SECONDS;
  await storage.table.put({ ...item, expiresAtSeconds }, "always");
}

export async function readStatuses(storage: Storage, ref: SessionRef, callIds: string[]): Promise<Map<string, string>> {
  const statuses = new Map<string, string>();
  await Promise.all(
    callIds.map(async (callId) => {
      const item = await storage.table.get(liveKey(ref, callId));
      if (item !== undefined) statuses.set(callId, (await fromItem(storage, item, Live)).status);
    }),
  );
  return statuses;
}
