import type { Key } from "../../base/ports.ts";
import { listSender, readEntry, sendersEntries, sessionAt } from "../../storage/directory.ts";
import type { Storage } from "../../storage/items.ts";
import { entryKey, hash, type SessionRef } from "../../storage/keys.ts";

// A fork holds its original's words, so it is listed as if the original were one of its senders. No real sender's id
// begins with a parenthesis. The entries hold only hashes, and outlive a fork that expires, so its own forks are still found.

function asSender(hashedSession: string): string {
  return `(fork of ${hashedSession})`;
}

export function listFork(storage: Storage, fork: SessionRef, original: string): Promise<void> {
  return listSender(storage, fork, asSender(hash(original)));
}

/** The forks of these sessions and theirs in turn, each after its original, and the entries that lead to them. */
export async function forksOf(
  storage: Storage,
  agent: string,
  sessions: readonly string[],
): Promise<{ forks: SessionRef[]; entries: Key[] }> {
  const [forks, entries]: [SessionRef[], Key[]] = [[], []];
  const family = new Set(sessions.map((session) => hash(session)));
  for (const hashed of family) {
    for await (const entry of sendersEntries(storage, agent, asSender(hashed))) {
      const [[own = ""], ref] = [entry.sk.split("/"), await sessionAt(storage, agent, entry)];
      entries.push(entry);
      if (ref !== undefined && !family.has(own)) forks.push(ref);
      // The name of a fork that is gone may be another session's by now, with forks of its own.
      if (ref !== undefined || (await readEntry(storage, entryKey(agent, own)))?.kind !== "session") family.add(own);
    }
  }
  return { forks, entries };
}
