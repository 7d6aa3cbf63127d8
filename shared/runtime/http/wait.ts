import type { Ports } from "../../base/ports.ts";
import { digestOf } from "../../engine/seen.ts";
import type { SessionRef } from "../../storage/keys.ts";
import { wasNeverSent } from "../../storage/live.ts";
import { Logs } from "../../storage/log.ts";
import { sendToInbox } from "../../storage/queue/send.ts";
import { type Page, readPage } from "./page.ts";
import { badRequest, Refusal } from "./refusal.ts";
import { checkName, issuedAtMs } from "./request.ts";

/** A function that does not stream has 30 s. */
const WAIT_SECONDS_MAX = 25;
const PAUSE_MS = { first: 100, longest: 1000 };
/** A message is usually admitted by then, and asking after it would cost a step. */
const ARRIVAL_MS = 2000;

type Query = { after?: string; awaiting?: string; wait?: string; seen?: string; url?: string };
/** `unseenIn` is set if the awaited message should have arrived by now. */
type Look = { page: Page; unseenIn?: SessionRef };
type Answer = Promise<Page & { seen?: string }>;

export function pageReader(ports: Ports, agent: string): (session: string, query: Query) => Answer {
  const logs = new Logs(ports, agent);
  return (session, query) => awaitPage(ports, logs, session, query);
}

/** A long poll: it answers as soon as there is a message to show, or anything else in the page has changed. */
async function awaitPage(ports: Ports, logs: Logs, session: string, { wait, seen, ...query }: Query): Answer {
  if (wait && !/^\d+(\.\d+)?$/.test(wait))
    throw badRequest(`"wait" must be a number of seconds, up to ${WAIT_SECONDS_MAX}.`);
  const [{ clock }, id] = [ports, query.awaiting ?? ""];
  const [startMs, waitMs] = [clock.now(), Math.min(WAIT_SECONDS_MAX, Number(wait ?? 0)) * 1000];
  const look = async (): Promise<Look> => {
    let unseenIn: SessionRef | undefined;
    const page = await readPage(ports, logs, session, query, (ref) => {
      if (!(Math.abs(clock.now() - issuedAtMs(id)) < ARRIVAL_MS)) unseenIn = ref;
    });
    return { page, unseenIn };
  };

  let { page, unseenIn } = await look();
  const known = seen || markOf(page);
  let isProbed = false;
  for (let pauseMs = PAUSE_MS.first; ; pauseMs = longer(pauseMs)) {
    const leftMs = startMs + waitMs - clock.now();
    const hasNews = page.messages.length > 0 || markOf(page) !== known || (id !== "" && page.status !== "working");
    const isOver = hasNews || leftMs <= 0;
    if (unseenIn !== undefined && (isOver || clock.now() >= startMs + ARRIVAL_MS)) {
      if (await wasNeverSent(ports, unseenIn, id)) {
        page = await confirmNeverSent(ports, unseenIn, look);
        break;
      }
      if (!isProbed) await probe(ports, unseenIn, checkName('"awaiting"', id));
      isProbed = true;
    }
    if (isOver) break;
    await clock.sleep(Math.min(pauseMs, leftMs));
    ({ page, unseenIn } = await look());
  }
  return seen === undefined ? page : { ...page, seen: markOf(page) };
}

/**
 * Only the queue knows whether a message is still on its way. So a probe follows it, and `step` leaves word if the
 * probe has come and the message has not.
 */
function probe(ports: Ports, { agent, session }: SessionRef, id: string): Promise<void> {
  return sendToInbox(ports, agent, { kind: "probe", session, id });
}

/** The message may have been sent since that word was left. So only a probe of this very request leads to a 404. */
async function confirmNeverSent(ports: Ports, ref: SessionRef, look: () => Promise<Look>): Promise<Page> {
  const [own, untilMs] = [`probe_${ports.randomId()}`, ports.clock.now() + ARRIVAL_MS];
  await probe(ports, ref, own);
  for (let pauseMs = PAUSE_MS.first; ; pauseMs = longer(pauseMs)) {
    await ports.clock.sleep(pauseMs);
    const hasCome = await wasNeverSent(ports, ref, own);
    const { page, unseenIn } = await look();
    if (unseenIn !== undefined && hasCome)
      throw new Refusal(
        404,
        "E_NOT_FOUND",
        'This session has no message with the id in "awaiting", or has had it for over eight days. Send it first, or leave "awaiting" out.',
      );
    if (unseenIn === undefined || ports.clock.now() >= untilMs) return page;
  }
}

function longer(pauseMs: number): number {
  return Math.min(PAUSE_MS.longest, pauseMs * 1.5);
}

/** Stands for all of a page that `next` does not. */
function markOf({ status, waitingFor, progress, draft }: Page): string {
  return digestOf(JSON.stringify([status, waitingFor, progress, draft]));
}
