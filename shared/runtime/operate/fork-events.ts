import { WakeloopError } from "../../base/errors.ts";
import { count } from "../../base/text/cut.ts";
import { apply } from "../../engine/fold.ts";
import type { Message, Origin } from "../../engine/input.ts";
import type { Event } from "../../engine/record.ts";
import { NEW_SESSION } from "../../engine/state.ts";

/** What the original has paid for, what it has sent or owes, and its ties to other sessions. */
const LEFT_OUT = new Set<Event["kind"]>([
  ...(["spent", "unanswered", "attempted", "carried", "delegated"] as const),
  ...(["sent", "send-failed", "undelivered", "alerted", "posted", "posts-sent", "ran", "runs-recorded"] as const),
  ...(["filed", "unfiled", "assigned", "told-parent", "taken-over", "triggered", "batched", "halted"] as const),
]);

/** The events up to the end of a turn, which is given by its number from 1 or by its id. It reads no further. */
export async function eventsUpTo(
  records: AsyncIterable<{ events: Event[] }>,
  session: string,
  at: number | string,
): Promise<{ events: Event[]; turns: number }> {
  const events: Event[] = [];
  let [turns, turnId] = [0, ""];
  for await (const record of records) {
    for (const event of record.events) {
      events.push(event);
      if (event.kind === "turn-started") turnId = event.id;
      if (event.kind === "turn-ended" && (++turns === at || turnId === at)) return { events, turns };
    }
  }
  const advice = turns === 0 ? "Fork it once a turn has ended." : `Give a turn from 1 to ${turns}.`;
  const cause = `The session ${JSON.stringify(session)} has ${count(turns, "finished turn")}, and ${at} is not one of them.`;
  throw new WakeloopError("E_NO_TURN", `${cause} ${advice}`);
}

/** The same conversation in a session that is at rest, and that has no address to write to. */
export function atRest(events: readonly Event[]): Event[] {
  const { waiting, jobs } = events.reduce(apply, NEW_SESSION);
  const [unheard, unfinished] = [new Set(waiting.map(({ id }) => id)), new Set(jobs.map(({ call }) => call.id))];
  const detached = new Set<string>();
  return events.flatMap((event): Event | [] => {
    if (LEFT_OUT.has(event.kind)) return [];
    switch (event.kind) {
      case "received":
      case "commanded":
      case "edited":
        if (unheard.has(event.kind === "edited" ? event.messageId : event.message.id)) return [];
        return { ...event, message: heard(event.message) };
      case "turn-started":
        return { ...event, origin: unaddressed(event.origin), seq: 1 };
      case "said":
        return { ...event, reply: { ...event.reply, to: null, buttons: undefined, run: undefined } };
      case "job-started":
        if (unfinished.has(event.callId) && detached.add(event.callId)) return [];
        return { ...event, surroundings: { ...event.surroundings, origin: unaddressed(event.surroundings.origin) } };
      case "job-ended":
      case "parked":
      case "approved":
        return detached.has(event.callId) ? [] : event;
      default:
        return event;
    }
  });
}

function unaddressed<Given extends Origin>(origin: Given): Given {
  const { run } = origin;
  // Forgetting a session deletes the runs of the reminders that it names.
  const own = run?.schedule.startsWith("reminder-") ? { ...run, schedule: "reminder-forked" } : run;
  return { ...origin, replyTo: null, run: own };
}

/** A prompt names the sender of each message that came from a group. */
function heard(message: Message): Message {
  const replyTo = message.replyTo?.isGroup ? ({ channel: "http", target: "", isGroup: true } as const) : null;
  return { ...unaddressed(message), replyTo, transcription: message.transcription && FREE };
}

const FREE = { inputTokens: 0, outputTokens: 0, seconds: 0 };
