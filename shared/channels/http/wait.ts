import type { Storage } from "../../storage/items.ts";
import type { Logs } from "../../storage/log.ts";
import { badRequest } from "../refusal.ts";
import { type Page, readPage } from "./page.ts";

/** The function has 30 s. */
const WAIT_SECONDS_MAX = 25;
const PAUSE_MS = { first: 100, longest: 1000 };

/** A long poll: it answers as soon as there is a message to show, or anything else in the page has changed. */
export async function awaitPage(
  storage: Storage,
  logs: Logs,
  session: string,
  { wait, ...query }: { after?: string; awaiting?: string; wait?: string },
): Promise<Page> {
  if (wait && !/^\d+(\.\d+)?$/.test(wait))
    throw badRequest(`"wait" must be a number of seconds, up to ${WAIT_SECONDS_MAX}.`);
  const { clock } = storage;
  const untilMs = clock.now() + Math.min(WAIT_SECONDS_MAX, Number(wait ?? 0)) * 1000;

  const first = await readPage(storage, logs, session, query);
  if (first.messages.length > 0 || (query.awaiting && first.status !== "working")) return first;
  for (let pauseMs = PAUSE_MS.first; clock.now() < untilMs; pauseMs = Math.min(PAUSE_MS.longest, pauseMs * 1.5)) {
    await clock.sleep(Math.min(pauseMs, untilMs - clock.now()));
    const page = await readPage(storage, logs, session, query);
    if (JSON.stringify(page) !== JSON.stringify(first)) return page;
  }
  return first;
}
