import type { Ports } from "../../ports.ts";
import { digestOf } from "../../session/seen.ts";
import type { Storage } from "../../storage/items.ts";
import { Logs } from "../../storage/log.ts";
import { badRequest } from "../refusal.ts";
import { type Page, readPage } from "./page.ts";

/** The function has 30 s. */
const WAIT_SECONDS_MAX = 25;
const PAUSE_MS = { first: 100, longest: 1000 };

type Query = { after?: string; awaiting?: string; wait?: string; seen?: string };
type Answer = Promise<Page & { seen?: string }>;

export function pageReader(ports: Ports, agent: string): (session: string, query: Query) => Answer {
  const logs = new Logs(ports, agent);
  return (session, query) => awaitPage(ports, logs, session, query);
}

/** A long poll: it answers as soon as there is a message to show, or anything else in the page has changed. */
async function awaitPage(storage: Storage, logs: Logs, session: string, { wait, seen, ...query }: Query): Answer {
  if (wait && !/^\d+(\.\d+)?$/.test(wait))
    throw badRequest(`"wait" must be a number of seconds, up to ${WAIT_SECONDS_MAX}.`);
  const { clock } = storage;
  const untilMs = clock.now() + Math.min(WAIT_SECONDS_MAX, Number(wait ?? 0)) * 1000;

  let page = await readPage(storage, logs, session, query);
  const known = seen || markOf(page);
  const isOver = (): boolean =>
    page.messages.length > 0 || markOf(page) !== known || (Boolean(query.awaiting) && page.status !== "working");
  for (
    let pauseMs = PAUSE_MS.first;
    !isOver() && clock.now() < untilMs;
    pauseMs = Math.min(PAUSE_MS.longest, pauseMs * 1.5)
  ) {
    await clock.sleep(Math.min(pauseMs, untilMs - clock.now()));
    page = await readPage(storage, logs, session, query);
  }
  return seen === undefined ? page : { ...page, seen: markOf(page) };
}

/** Stands for all of a page that `next` does not. */
function markOf({ status, progress, draft }: Page): string {
  return digestOf(JSON.stringify([status, progress, draft]));
}
