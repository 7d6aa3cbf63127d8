import { type IncomingMessage, OWN_COMMAND, PASTES } from "../../agent/receiver.ts";
import { hasQuotedWords, isQuotation } from "../../channels/quote.ts";
import type { StepInput } from "../../engine/admit.ts";
import { commandIn, isButtonValue, isStop } from "../../engine/commands.ts";
import { turnConfig } from "../../engine/config.ts";
import { changesWords, isVersionOf, mayBeForgotten, openPaste, originalOf } from "../../engine/edits.ts";
import { objectionTo } from "../../engine/flood.ts";
import { type Message, type Part, type Sender, wordsFor } from "../../engine/input.ts";
import { hasSeen } from "../../engine/seen.ts";
import { knownMessages, messagesOf, type Session, type Turn } from "../../engine/state.ts";
import { textMessage } from "../../engine/text-message.ts";
import { aliasSession, findSession, noteHome } from "../../storage/directory.ts";
import type { Snapshot } from "../../storage/log.ts";
import type { InboxMessage } from "../../storage/queue/messages.ts";
import { sendToInbox } from "../../storage/queue/send.ts";
import { noteAlias } from "../../storage/register.ts";
import { identify, tellStranger, withWorkspace } from "./access.ts";
import { withAttachments } from "./attachments.ts";
import { type ChannelClient, clientFor } from "./channel-client.ts";
import { contextOf, introduced } from "./context.ts";
import type { StepDeps } from "./deps.ts";
import { fromPlatform } from "./download.ts";
import { noteSender } from "./standing.ts";
import { takeTask } from "./task.ts";

/** An album or a long paste has no count and no end marker, so a turn waits this long after its latest item. */
const ALBUM_MS = 1500;
const MENTION_AGE_MS_MAX = 24 * 60 * 60_000;
const RESOLVE_MS = 10_000;
/** These cannot be taken back, so they are not obeyed on a guess. */
const FINAL = /^\s*\/(approve|new)\b/i;

type Queued = Extract<InboxMessage, { kind: "incoming" }>;

/** The input that a platform's event comes to. Undefined if it is no business of the session's, now or before. */
export async function resolveIncoming(deps: StepDeps, at: Snapshot, queued: Queued): Promise<StepInput | undefined> {
  const { channel, incoming, atMs } = queued;
  if (hasSeen(at.state, incoming.id)) return { kind: "duplicate" };
  if (incoming.kind === "undelivered") return incoming;
  if (incoming.kind === "moved") {
    await aliasSession(deps.ports, at.ref, `${channel}:${incoming.from}`);
    return undefined;
  }
  if (incoming.formerly && (await passOn(deps, at, queued, `${channel}:${incoming.formerly}`))) return undefined;
  const client = clientFor(deps, channel);
  if (client === undefined)
    throw new Error(`The agent has no ${channel} channel. Add it again, and the message is answered.`);

  if (incoming.task) return takeTask(deps, at, client, incoming, atMs);

  const { courier } = client;
  const message = await resolve(deps, client, incoming);
  if (message === undefined) return undefined;
  const sender = identify(deps.agent.people, client, message.sender);
  if (message.edit !== undefined) {
    const { of, ageMs = 0 } = message.edit;
    const original = sender && originalOf(at.state, of, sender.id);
    if (original && changesWords(original, message.text))
      return { kind: "edit", message: messageFrom(channel, message, sender, atMs), original };
    // An edit starts a turn only by naming the agent in a recent message that it has never heard, and that is no command.
    const isNamed = message.group?.addressed === true || message.group?.addressed === "probably";
    const isStale = ageMs > MENTION_AGE_MS_MAX || mayBeForgotten(at.state, of, atMs - ageMs);
    if (original || !isNamed || isStale || OWN_COMMAND.test(message.text.trim())) return undefined;
  } else if (knownMessages(at.state).some(({ editOf }) => editOf !== undefined && isVersionOf(message.id, editOf))) {
    // Its own edit has overtaken it.
    return undefined;
  }
  const isForAgent =
    message.kind === "press" ? isButtonValue(message.text) : isAddressed(at.state, message, sender, atMs);
  const isTold = isForAgent && sender === undefined && (await tellStranger(deps, client, message));
  const input = isForAgent && sender !== undefined ? await take(deps, at, client, message, sender, atMs) : undefined;
  if (courier.acknowledge) await client.attempt((own) => courier.acknowledge?.(message, !input && !isTold, own));
  return input;
}

/** Whether a platform's message will stop `turn`, change one of its messages, or belongs to its last. It changes nothing itself. */
export async function overtakes(
  deps: StepDeps,
  state: Session,
  turn: Turn | undefined,
  { channel, incoming, atMs }: Queued,
): Promise<boolean> {
  const client = clientFor(deps, channel);
  const message = client && incoming.kind === "message" ? await resolve(deps, client, incoming) : undefined;
  const sender = client && message && identify(deps.agent.people, client, message.sender);
  if (!message || !sender) return false;
  if (message.edit === undefined) {
    const last = turn?.entries.at(-1);
    const comment = last?.role === "user" && last.message.sender.id === sender.id ? last.message : undefined;
    const isCommentedOn = message.text === "" && comment !== undefined && atMs - comment.atMs < ALBUM_MS;
    return (isStop(message.text) || isCommentedOn) && isAddressed(state, message, sender, atMs);
  }
  const original = originalOf(state, message.edit.of, sender.id);
  const isInTurn = turn !== undefined && messagesOf(turn).some(({ id }) => id === original?.message.id);
  return original !== undefined && isInTurn && changesWords(original, message.text);
}

/** True if a new chat turns out to have a session under its former name, which then gets the message. */
async function passOn({ ports }: StepDeps, { ref, state }: Snapshot, queued: Queued, former: string): Promise<boolean> {
  if (state.seq > 0) return false;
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
  const isForOthers = message?.group?.addressed === false && !message.album && !message.edit;
  return message && !isForOthers ? withWorkspace(agent.people, client, message) : message;
}

function isAddressed(state: Session, message: IncomingMessage, sender: Sender | undefined, atMs: number): boolean {
  const { group, album, text } = message;
  if (group === undefined || group.addressed === true) return true;
  if (group.addressed === "probably") return !FINAL.test(text);
  if (sender === undefined) return false;
  if (!/^\/\w+(@\w+)?$/.test(text) && openPaste(state, sender.id, atMs) !== undefined) return true;
  const current = [...state.waiting, ...(state.turn ? messagesOf(state.turn) : [])];
  const isAlbum = album !== undefined && !Object.hasOwn(PASTES, album);
  if (isAlbum && current.some((other) => other.album?.id === album)) return true;
  return group.addressed === "maybe" || (group.addressed === "if-involved" && state.senders.has(sender.id));
}

function messageFrom(channel: string, given: IncomingMessage, sender: Sender, atMs: number): Message {
  const { id, text, target, detail, group } = given;
  return {
    ...textMessage(id, text.trim(), atMs),
    sender,
    replyTo: { channel, target, detail, isGroup: group && true },
    hops: 0,
    editOf: given.edit?.of,
    isOverheard: group?.addressed === "if-involved" || group?.addressed === "maybe" || undefined,
  };
}

/** A command keeps no quotation. But `/approve` in reply to a request means that one, even if only another is still open. */
function withQuotedCode(words: Message, { text, about = [] }: IncomingMessage): Message {
  if (!/^\/(approve|deny)$/i.test(text.trim())) return words;
  const quoted = about.filter(isQuotation).join("\n");
  const [, code] = /Request (#[0-9a-f]{8})\b/.exec(quoted) ?? [];
  return code === undefined ? words : { ...words, parts: [{ kind: "text", text: `${text.trim()} ${code}` }] };
}

async function take(
  deps: StepDeps,
  { ref, state }: Snapshot,
  client: ChannelClient,
  given: IncomingMessage,
  sender: Sender,
  atMs: number,
): Promise<StepInput> {
  await noteAlias(deps.ports, deps.agent, ref, { listed: sender.id, own: `${client.channel.name}:${given.sender.id}` });
  const { group, album } = given;
  const words = withQuotedCode(messageFrom(client.channel.name, given, sender, atMs), given);
  // Before any download, so that a flood of files holds the session no longer than one of words.
  const notes = (given.attachments ?? []).map(
    ({ name }): Part => ({ kind: "text", text: `[Attached: ${name.toWellFormed()}]` }),
  );
  const noted = { ...words, parts: [...words.parts, ...notes] };
  const announced = introduced(state, noted, { about: given.about?.filter(isQuotation) });
  if (objectionTo({ config: turnConfig(deps.agent, state), state }, announced)) return announced;

  const isCommand = words.parts.some(wordsFor) && notes.length === 0 && commandIn(words) !== undefined;
  const context = isCommand ? {} : await contextOf(deps, client, state, given);
  const attachments = (context.attachments ?? []).map((each) => fromPlatform(deps.ports, client, each));
  const { problems, hasContent, ...taken } = await withAttachments(deps, ref, words, attachments);
  const message: Message = {
    ...taken.message,
    album: album === undefined ? undefined : { id: album, untilMs: deps.ports.clock.now() + ALBUM_MS },
  };

  if (message.replyTo && !group && !state.senders.has(sender.id))
    await noteHome(deps.ports, ref, sender.id, message.replyTo);

  await noteSender(deps, ref, client, sender, given.sender);

  if (problems.length === 0) return introduced(state, message, context);
  const isEmpty = given.text.trim() === "" && !hasContent && !context.about?.some(hasQuotedWords);
  return { kind: "incomplete", message: isEmpty ? message : introduced(state, message, context), problems, isEmpty };
}
