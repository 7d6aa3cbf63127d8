import type { Ports } from "../../ports.ts";
import { sendToInbox } from "../../queue/send.ts";
import { digestOf } from "../../session/seen.ts";
import type { SessionRef } from "../../storage/keys.ts";
import { wasNeverSent } from "../../storage/live.ts";
import { Logs } from "../../storage/log.ts";
import { badRequest, Refusal } from "../refusal.ts";
import { type Page, readPage } from "./page.ts";
import { checkName, issuedAtMs } from "./request.ts";

/** The function has 30 s. */
const WAIT_SECONDS_MAX = 25;
const PAUSE_MS = { first: 100, longest: 1000 };
/** A message is usually admitted by then, and asking after it would cost a step. */
const ARRIVAL_MS = 2000;

type Query = { after?: string; awaiting?: string; wait?: string; seen?: string };
type Answer = Promise<Page & { seen?: string }>;

export function pageReader(ports: Ports, agent: string): (session: string, query: Query) => Answer {
  const logs = new Logs(ports, agent);
  return (session, query) => awaitPage(ports, logs, session, query);
}

/** A long poll: it answers as soon as there is a message to show, or anything else in the page has changed. */
async function awaitPage(storage: Ports, logs: Logs, session: string, { wait, seen, ...query }: Query): Answer {
  if (wait && !/^\d+(\.\d+)?$/.test(wait))
    throw badRequest(`"wait" must be a number of seconds, up to ${WAIT_SECONDS_MAX}.`);
  const { clock } = storage;
  const untilMs = clock.now() + Math.min(WAIT_SECONDS_MAX, Number(wait ?? 0)) * 1000;

  const onUnseen = unseenCheck(storage, query.awaiting ?? "", Math.min(untilMs, clock.now() + ARRIVAL_MS));
  let page = await readPage(storage, logs, session, query, onUnseen);
  const known = seen || markOf(page);
  const isOver = (): boolean =>
    page.messages.length > 0 || markOf(page) !== known || (Boolean(query.awaiting) && page.status !== "working");
  for (
    let pauseMs = PAUSE_MS.first;
    !isOver() && clock.now() < untilMs;
    pauseMs = Math.min(PAUSE_MS.longest, pauseMs * 1.5)
  ) {
    await clock.sleep(Math.min(pauseMs, untilMs - clock.now()));
    page = await readPage(storage, logs, session, query, onUnseen);
  }
  return seen === undefined ? page : { ...page, seen: markOf(page) };
}

/**
 * Only the queue knows whether a message is still on its way. So from `fromMs` on a probe follows it, and `step`
 * leaves word if the probe has come and the message has not.
 */
function unseenCheck(ports: Ports, id: string, fromMs: number): (ref: SessionRef) => Promise<void> {
  let isSent = false;
  return async (ref) => {
    if (Math.abs(ports.clock.now() - issuedAtMs(id)) < ARRIVAL_MS) return;
    if (await wasNeverSent(ports, ref, id))
      throw new Refusal(
        404,
        "E_NOT_FOUND",
        'This session has no message with the id in "awaiting", or has had it for over eight days. Send it first, or leave "awaiting" out.',
      );
    if (isSent || ports.clock.now() < fromMs) return;
    isSent = true;
    await sendToInbox(ports, ref.agent, { kind: "probe", session: ref.session, id: checkName('"awaiting"', id) });
  };
}

/** Stands for all of a page that `next` does not. */
function markOf({ status, progress, draft }: Page): string {
  return digestOf(JSON.stringify([status, progress, draft]));
}
