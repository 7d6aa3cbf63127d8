import type { IncomingMessage, Undelivered } from "../../agent/receiver.ts";
import { abridge } from "../../base/text/cut.ts";
import { hasQuotedWords, isQuotation } from "../../channels/quote.ts";
import { type Message, type Sender, textOf, wordsFor } from "../../engine/input.ts";
import { hasSeen } from "../../engine/seen.ts";
import { messagesOf } from "../../engine/state.ts";
import { textMessage } from "../../engine/text-message.ts";
import { aliasSession, findSession, noteHome } from "../../storage/directory.ts";
import type { InboxMessage } from "../../storage/queue/messages.ts";
import { sendToInbox } from "../../storage/queue/send.ts";
import { noteAlias } from "../../storage/register.ts";
import { identify, tellStranger, withWorkspace } from "./access.ts";
import { admit } from "./admit.ts";
import { fetchAttachments } from "./attachments.ts";
import { type ChannelClient, clientFor } from "./channel-client.ts";
import { commandIn, isButtonValue } from "./commands.ts";
import type { StepDeps } from "./deps.ts";
import { refuseFlood } from "./flood.ts";
import { noteSender } from "./standing.ts";
import type { Transaction } from "./transaction.ts";
import { say } from "./turn.ts";

/** An album has no count and no end marker, so a turn waits this long after its latest item. */
const ALBUM_MS = 1500;
const RESOLVE_MS = 10_000;
/** These cannot be taken back, so they are not obeyed on a guess. */
const FINAL = /^\s*\/(approve|new)\b/i;

type Queued = Extract<InboxMessage, { kind: "incoming" }>;

/** Drafts what a platform's event changes. False if it is no business of the session's, now or before. */
export async function admitIncoming(deps: StepDeps, tx: Transaction, queued: Queued): Promise<boolean> {
  const { channel, incoming, atMs } = queued;
  if (hasSeen(tx.committed, incoming.id)) return true;
  if (incoming.kind === "undelivered") return noteUndelivered(deps, tx, incoming);
  if (incoming.kind === "moved") {
    await aliasSession(deps.ports, tx.ref, `${channel}:${incoming.from}`);
    return false;
  }
  if (incoming.formerly && (await passOn(deps, tx, queued, `${channel}:${incoming.formerly}`))) return false;
  const client = clientFor(deps, channel);
  if (client === undefined)
    throw new Error(`The agent has no ${channel} channel. Add it again, and the message is answered.`);

  const { courier } = client;
  const message = await resolve(deps, client, incoming);
  if (message === undefined) return false;
  const sender = identify(deps.agent.people, client, message.sender);
  const isForAgent = message.kind === "press" ? isButtonValue(message.text) : isAddressed(tx, message, sender);
  const isTold = isForAgent && sender === undefined && (await tellStranger(deps, client, message));
  const isTaken = isForAgent && sender !== undefined;

  if (isTaken) {
    await noteAlias(deps.ports, deps.agent, tx.ref, { listed: sender.id, own: `${channel}:${message.sender.id}` });
    await take(deps, tx, client, message, sender, atMs);
  }
  if (courier.acknowledge) await client.attempt((own) => courier.acknowledge?.(message, !isTaken && !isTold, own));
  return isTaken;
}

/** Who sent a platform's message, and its words, if the session is going to take it. It changes nothing. */
export async function foresee(
  deps: StepDeps,
  tx: Transaction,
  { channel, incoming }: Queued,
): Promise<{ sender: Sender; message: IncomingMessage } | undefined> {
  const client = clientFor(deps, channel);
  const message = client && incoming.kind === "message" ? await resolve(deps, client, incoming) : undefined;
  const sender = client && message && identify(deps.agent.people, client, message.sender);
  return message && sender && isAddressed(tx, message, sender) ? { sender, message } : undefined;
}

/** True if a new chat turns out to have a session under its former name, which then gets the message. */
async function passOn(
  { ports }: StepDeps,
  { ref, committed }: Transaction,
  queued: Queued,
  former: string,
): Promise<boolean> {
  if (committed.seq > 0) return false;
  await aliasSession(ports, ref, former);
  const { session } = (await findSession(ports, ref)) ?? ref;
  if (session !== ref.session) await sendToInbox(ports, ref.agent, { ...queued, session });
  return session !== ref.session;
}

/** Undefined if it fails for a stranger, whose message is not worth holding a session for. */
async function resolve(
  { agent }: StepDeps,
  client: ChannelClient,
  given: IncomingMessage,
): Promise<IncomingMessage | undefined> {
  const { courier, call } = client;
  if (courier.resolve === undefined) return withWorkspace(agent.people, client, given);
  const message = await call(RESOLVE_MS, async (own) => courier.resolve?.(given, own)).catch(async (error: unknown) => {
    if (identify(agent.people, client, (await withWorkspace(agent.people, client, given)).sender)) throw error;
    return undefined;
  });
  // Most of what a busy repository sends is for someone else, and is not worth a lookup.
  const isForOthers = message?.group?.addressed === false && message.album === undefined;
  return message && !isForOthers ? withWorkspace(agent.people, client, message) : message;
}

function isAddressed(
  { state, committed }: Transaction,
  { group, album, text }: IncomingMessage,
  sender: Sender | undefined,
): boolean {
  if (group === undefined || group.addressed === true) return true;
  if (group.addressed === "probably") return !FINAL.test(text);
  if (sender === undefined) return false;
  const current = [...state.waiting, ...(state.turn ? messagesOf(state.turn) : [])];
  if (album !== undefined && current.some((other) => other.album?.id === album)) return true;
  return group.addressed === "if-involved" && committed.senders.has(sender.id);
}

async function take(
  deps: StepDeps,
  tx: Transaction,
  client: ChannelClient,
  given: IncomingMessage,
  sender: Sender,
  atMs: number,
): Promise<void> {
  const { id, target, detail, group, album, about = [], attachments = [] } = given;
  const origin = {
    sender,
    replyTo: { channel: client.channel.name, target, detail, isGroup: group && true },
    hops: 0,
  } as const;
  const withNotes = (notes: string[]): Message => ({
    ...textMessage(id, [given.text, ...notes].join("\n").trim(), atMs),
    ...origin,
  });
  // Before any download, so that a flood of files holds the session no longer than one of words.
  const announced = withNotes(attachments.map(({ name }) => `[Attached: ${name}]`));
  if (refuseFlood(deps, tx, introduced(tx, announced, about.filter(isQuotation)))) return;

  const { parts, problems } = await fetchAttachments(deps, tx, client, attachments);
  const words = withNotes(problems.map((problem) => `[An attachment could not be read. ${problem}.]`));
  const message: Message = {
    ...words,
    parts: [...words.parts, ...parts],
    album: album === undefined ? undefined : { id: album, untilMs: deps.ports.clock.now() + ALBUM_MS },
  };

  if (message.replyTo && !group && !tx.committed.senders.has(sender.id))
    await noteHome(deps.ports, tx.ref, sender.id, message.replyTo);

  await noteSender(deps, tx, client, sender, given.sender);

  const hasNothing = given.text.trim() === "" && parts.length === 0 && !about.some(hasQuotedWords);
  if (hasNothing && problems.length > 0) tx.add({ kind: "commanded", message });
  else await admit(deps, tx, introduced(tx, message, about));
  if (problems.length > 0) {
    say(deps, tx, message.replyTo, {
      text: problems.map((problem) => `Sorry, I could not read ${problem}.`).join("\n\n"),
    });
  }
}

/** Looking in the history means that a line is given again after `/new` or a compaction. A command stays bare. */
function introduced({ state }: Transaction, message: Message, about: string[]): Message {
  // With no words of the sender's own, a forward is no call for help.
  const isOnlyForward = textOf(message) === "" && about.some(isQuotation);
  if (about.length === 0 || (commandIn(message) !== undefined && !isOnlyForward)) return message;
  const entries = [...state.history.flat(), ...(state.turn?.entries ?? [])];
  const past = entries.flatMap((entry) => (entry.role === "user" ? entry.message : []));
  const known = [...past, ...state.waiting].flatMap(({ parts }) => parts.map(wordsFor));
  const lines = about.map((line) => line.toWellFormed()).filter((line) => isQuotation(line) || !known.includes(line));
  // An issue's title, say, may be the words of someone who is not allowed to talk.
  return {
    ...message,
    untrusted: true,
    parts: [...lines.map((text) => ({ kind: "text" as const, text })), ...message.parts],
  };
}

function noteUndelivered(
  { ports }: StepDeps,
  tx: Transaction,
  { id, idempotencyKey: part, reason: given }: Undelivered,
): boolean {
  const reason = abridge(given.toWellFormed(), 120);
  ports.warn(`A reply to ${tx.ref.session} was accepted, and then could not be delivered.`, { quoted: reason });
  if (tx.committed.seq > 0) tx.add({ kind: "undelivered", id, part, reason });
  return tx.committed.seq > 0;
}
