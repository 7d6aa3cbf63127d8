import { WakeloopError } from "../../base/errors.ts";
import type { DeadLetters, Ports } from "../../base/ports.ts";
import { count } from "../../base/text/cut.ts";
import { validate } from "../../storage/format.ts";
import { InboxMessage, openEnvelope, WorkMessage } from "../../storage/queue/messages.ts";
import { toBody } from "../../storage/queue/send.ts";

export const SWEEP_MINUTES = 15;

/** About a day. A message that has failed for so long needs a person, and stays for the alarm. */
const RETURNS_MAX = 96;
const BATCHES_MAX = 100;
const SWEEP_MS = 30_000;

export type Swept = Record<"returned" | "left", number>;

type Letter = Awaited<ReturnType<DeadLetters["receive"]>>[number];

/**
 * Returns dead letters to their queues, since throttling alone can put a good message there. It does all that it can,
 * and gives what went wrong as `failures`. With `isForced`, a letter that has used up its returns gets them all again.
 */
export async function sweep(
  ports: Ports,
  dead: Record<"inbox" | "work", DeadLetters>,
  { isForced = false } = {},
): Promise<Record<"inbox" | "work", Swept> & { failures: unknown[] }> {
  const failures: unknown[] = [];
  const [inbox, work] = await Promise.all([
    sweepQueue(ports, "inbox", dead.inbox, isForced, failures),
    sweepQueue(ports, "work", dead.work, isForced, failures),
  ]);
  return { inbox, work, failures };
}

async function sweepQueue(
  ports: Ports,
  name: "inbox" | "work",
  dead: DeadLetters,
  isForced: boolean,
  failures: unknown[],
): Promise<Swept> {
  const [isFifo, untilMs] = [name === "inbox", ports.clock.now() + SWEEP_MS];
  let [returned, left] = [0, 0];
  /** They come round again, and are counted already. */
  const moved: string[] = [];
  /** No letter may overtake one of its group that has failed. */
  const stuckGroups = new Set<string | undefined>();

  async function handle({ body, groupId, remove }: Letter): Promise<void> {
    const [fate, [home]] = [fateOf(name, inputIn(body), isForced), groupId?.split("/") ?? []];
    if ("body" in fate) {
      // With its old deduplication id, the inbox might drop it. A standard queue refuses any.
      await ports[name].send(fate.body, { groupId: home, deduplicationId: isFifo ? ports.randomId() : undefined });
      await remove();
      returned += 1;
      return;
    }
    // While a FIFO letter is hidden, so is the rest of its group. So one that stays moves, once, to a group of its like.
    const aside = isFifo ? `${home}/${fate.staysAs}` : groupId;
    if (aside === groupId && moved.includes(body)) return void moved.splice(moved.indexOf(body), 1);
    left += 1;
    if (aside === groupId) return;
    await dead.send(body, { groupId: aside, deduplicationId: ports.randomId() });
    moved.push(body);
    await remove();
  }

  for (let batches = 0; batches < BATCHES_MAX && ports.clock.now() < untilMs; batches++) {
    const letters = await dead.receive().catch((error: unknown) => void failures.push(error));
    if (!letters?.length) break;
    for (const letter of letters) {
      if (stuckGroups.has(letter.groupId) || ports.clock.now() >= untilMs) continue;
      await handle(letter).catch((error: unknown) => {
        failures.push(error);
        if (isFifo) stuckGroups.add(letter.groupId);
      });
    }
  }
  if (returned > 0) ports.warn(`${count(returned, "dead letter")} went back to the ${name} queue.`);
  if (left > 0)
    ports.warn(`${count(left, "dead letter")} of the ${name} queue cannot be read, or kept failing for a day.`);
  return { returned, left };
}

/** Where Scheduler could not call the function at all, its dead letter may be the whole request that it made. */
function inputIn(body: string): string {
  try {
    const { Payload } = JSON.parse(body);
    return typeof Payload === "string" ? Payload : body;
  } catch {
    return body;
  }
}

/** The body to send, or why the message is to stay. */
function fateOf(name: "inbox" | "work", body: string, isForced: boolean): { body: string } | { staysAs: string } {
  try {
    const { returns = 0, blob, message } = openEnvelope(body);
    if (blob === undefined) validate<unknown>(name === "inbox" ? InboxMessage : WorkMessage, message, "A dead letter");
    const next = isForced ? 1 : returns + 1;
    return next <= RETURNS_MAX ? { body: toBody({ ...JSON.parse(body), returns: next }) } : { staysAs: "spent" };
  } catch (error) {
    if (error instanceof WakeloopError) return { staysAs: error.code };
    throw error;
  }
}
