import { inBatches } from "../../base/async.ts";
import type { Ports } from "../../base/ports.ts";
import { allEntries, type Entry, entryAt, sendersEntries } from "../../storage/directory.ts";
import { hash } from "../../storage/keys.ts";
import { byRecency, CURSOR, cursorOf, inOrder, type Recent, withLatestTimes } from "../../storage/recency.ts";
import type { Caller } from "./auth.ts";
import { badRequest } from "./refusal.ts";

const SESSIONS_PER_PAGE = 100;
const READS_AT_ONCE = 32;

/** The caller's sessions, from the one that was active last. */
export async function listSessions(
  ports: Ports,
  agent: string,
  { endUser, prefix }: Caller,
  after = "",
): Promise<{ sessions: { id: string }[]; next?: string }> {
  if (after !== "" && !CURSOR.test(after))
    throw badRequest('"after" is not a cursor. Pass the "next" of an earlier page, or leave it out.');
  const own = new Map<string, Recent & { id: string }>();
  for await (const entry of endUser ? entriesOf(ports, agent, endUser.id) : allEntries(ports, agent)) {
    // An end user's words may also be in a session of the staff's.
    if (entry?.kind !== "session" || !entry.session.startsWith(prefix)) continue;
    const sk = `${hash(entry.session)}/${entry.epoch}`;
    own.set(sk, { sk, id: entry.session.slice(prefix.length), atMs: entry.createdAtMs });
  }
  const ordered = endUser
    ? inOrder(await withLatestTimes(ports, agent, own.values()), after || undefined)
    : byRecency(ports, agent, { after: after || undefined, among: new Set(own.keys()) });
  const found: Recent[] = [];
  for await (const each of ordered) if (found.push(each) > SESSIONS_PER_PAGE) break;
  const last = found.length > SESSIONS_PER_PAGE ? found.at(-2) : undefined;
  return {
    sessions: found.slice(0, SESSIONS_PER_PAGE).map(({ sk }) => ({ id: own.get(sk)?.id ?? "" })),
    next: last && cursorOf(last),
  };
}

async function* entriesOf(ports: Ports, agent: string, senderId: string): AsyncGenerator<Entry | undefined> {
  for await (const keys of inBatches(sendersEntries(ports, agent, senderId), READS_AT_ONCE))
    yield* await Promise.all(keys.map((key) => entryAt(ports, agent, key)));
}
