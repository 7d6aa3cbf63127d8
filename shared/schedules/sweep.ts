import { WakeloopError } from "../errors.ts";
import type { DeadLetters, Ports } from "../ports.ts";
import { InboxMessage, openEnvelope, WorkMessage } from "../queue/messages.ts";
import { toBody } from "../queue/send.ts";
import { validate } from "../storage/format.ts";
import { count } from "../text/cut.ts";

export const SWEEP_MINUTES = 15;

/** About a day. A message that has failed for so long needs a person, and stays for the alarm. */
const RETURNS_MAX = 96;
const BATCHES_MAX = 100;
const SWEEP_MS = 30_000;

export type Swept = Record<"returned" | "left", number>;

/** Returns dead letters to their queues, since throttling alone can put a good message there. */
export async function sweep(
  ports: Ports,
  dead: Record<"inbox" | "work", DeadLetters>,
  { isForced = false } = {},
): Promise<Record<"inbox" | "work", Swept>> {
  const both = [
    sweepQueue(ports, "inbox", dead.inbox, isForced),
    sweepQueue(ports, "work", dead.work, isForced),
  ] as const;
  await Promise.allSettled(both);
  const [inbox, work] = await Promise.all(both);
  return { inbox, work };
}

/** With `isForced`, one that has used up its returns gets them all again. */
async function sweepQueue(ports: Ports, name: "inbox" | "work", dead: DeadLetters, isForced: boolean): Promise<Swept> {
  const untilMs = ports.clock.now() + SWEEP_MS;
  let [returned, left] = [0, 0];
  /** They come round again, and are counted already. */
  const moved: string[] = [];
  for (let batches = 0; batches < BATCHES_MAX && ports.clock.now() < untilMs; batches++) {
    const letters = await dead.receive();
    if (letters.length === 0) break;
    for (const { body, groupId, remove } of letters) {
      const [fate, [home]] = [fateOf(name, inputIn(body), isForced), groupId?.split("/") ?? []];
      if ("staysAs" in fate) {
        // While a letter is hidden, so is the rest of its group. So one that stays moves, once, to a group of its like.
        const aside = home && `${home}/${fate.staysAs}`;
        if (aside !== groupId) {
          await dead.send(body, { groupId: aside, deduplicationId: ports.randomId() });
          await remove();
          moved.push(body);
          left += 1;
        } else if (moved.includes(body)) moved.splice(moved.indexOf(body), 1);
        else left += 1;
        continue;
      }
      // With its old deduplication id, the queue might drop it.
      await ports[name].send(fate.body, name === "inbox" ? { groupId: home, deduplicationId: ports.randomId() } : {});
      await remove();
      returned += 1;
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
