import { OPERATOR } from "../agent/people.ts";
import type { IncomingMessage } from "../agent/receiver.ts";
import { messageOf } from "../base/errors.ts";
import type { Ports } from "../base/ports.ts";
import type { Errand, Message } from "../engine/input.ts";
import { textMessage } from "../engine/text-message.ts";
import { markArrival } from "./arrivals.ts";
import { toItem } from "./items.ts";
import { stopKey } from "./keys.ts";
import type { InboxMessage } from "./queue/messages.ts";
import { sendToInbox } from "./queue/send.ts";

/** A mention of the agent may stand beside the command, and only `step` can tell whether it is one. A path is none. */
const LIKE_A_STOP = /^.{0,200}(?:@[^\s/]{0,100}|(?<![\w./-]))\/(stop|new)\b.{0,200}$/is;
/** With no words that `onMessage` might mask. */
const ONLY_A_STOP = /^\s*(<?@\S+\s*)?\/(stop|new)(\s*<?@\S+)?\s*$/i;
const KEEP_SECONDS = 3600;
/** Keeps a copy small enough never to need a blob. */
const COPY_CHARS_MAX = 8000;

/** Queues a message, and marks a person's as arrived. An edit, a forward, and what may be a `/stop`, is also left where a step that is waiting for the model looks. */
export async function sendAndInterrupt(ports: Ports, agent: string, message: InboxMessage): Promise<void> {
  const [name, id] = [{ agent, session: message.session }, arrivingId(message)];
  const marking = id && markArrival(ports, name, id);
  await sendToInbox(ports, agent, message).finally(() => marking);
  const { senderId = "", text = "", isChange } = wordsOf(message);
  if (isChange ? JSON.stringify(message).length > COPY_CHARS_MAX : !LIKE_A_STOP.test(text)) return;
  if (ports.masksMessages && (isChange || !ONLY_A_STOP.test(text))) return;
  try {
    const copy = ports.masksMessages ? withOnlyOwnWords(message) : message;
    const item = await toItem(ports, "stop", name, stopKey(name, isChange ? `change ${senderId}` : senderId), copy);
    await ports.table.put({ ...item, expiresAtSeconds: Math.floor(ports.clock.now() / 1000) + KEEP_SECONDS }, "always");
  } catch (error) {
    ports.warn(
      `${isChange ? "An edit or a forward" : "A stop"} is queued, and lands once the model has answered. ${messageOf(error)}`,
      name,
    );
  }
}

function arrivingId(message: InboxMessage): string | undefined {
  if (message.kind === "incoming") return message.incoming.kind === "message" ? message.incoming.id : undefined;
  const input = message.kind === "input" ? message.input : undefined;
  return input?.kind === "message" && mayInterrupt(input) ? input.id : undefined;
}

function withOnlyOwnWords(message: InboxMessage): InboxMessage {
  if (message.kind !== "incoming" || message.incoming.kind !== "message") return message;
  return { ...message, incoming: { ...message.incoming, about: undefined, attachments: undefined } };
}

/** Telegram sends the comment on a forward first, and then the forward with no words of the sender's. */
function isChangeOf({ edit, text, about = [] }: IncomingMessage): boolean {
  return edit !== undefined || (text === "" && about.length > 0);
}

function wordsOf(message: InboxMessage): { senderId?: string; text?: string; isChange?: boolean } {
  if (message.kind === "incoming" && message.incoming.kind === "message")
    return {
      senderId: message.incoming.sender.id,
      text: message.incoming.text,
      isChange: isChangeOf(message.incoming),
    };
  if (
    message.kind !== "input" ||
    message.enclosures ||
    message.input.kind !== "message" ||
    !mayInterrupt(message.input)
  )
    return {};
  const [part] = message.input.parts;
  return part?.kind === "text" ? { senderId: message.input.sender.id, text: part.text } : {};
}

/** Not what a tool or the staff write, whatever it says. */
function mayInterrupt({ from, errand }: Message): boolean {
  return errand === undefined ? from === undefined : errand.kind === "cancel" || errand.kind === "takeover";
}

/** Queues a `/stop` for a session of any channel, and returns that message's id. */
export function requestStop(ports: Ports, agent: string, session: string): Promise<string> {
  return sendAsOperator(ports, agent, session, "stop", { text: "/stop" });
}

/** The same for a takeover, an answer in the agent's place, or a release. A takeover ends a model request as a stop does. */
export function requestTakeover(
  ports: Ports,
  agent: string,
  session: string,
  act: { kind: "takeover" | "release" } | { kind: "reply"; text: string },
): Promise<string> {
  const text = act.kind === "reply" ? act.text : act.kind === "takeover" ? "/stop" : "";
  return sendAsOperator(ports, agent, session, act.kind, { text, errand: { kind: act.kind } });
}

async function sendAsOperator(
  ports: Ports,
  agent: string,
  session: string,
  prefix: string,
  { text, errand }: { text: string; errand?: Errand },
): Promise<string> {
  const message = textMessage(`${prefix}_${ports.randomId()}`, text, ports.clock.now());
  const input = { ...message, sender: OPERATOR, replyTo: null, hops: 0, errand };
  await sendAndInterrupt(ports, agent, { kind: "input", session, input });
  return message.id;
}
