import type { Earlier, Post } from "../../agent/courier.ts";
import type { IncomingMessage } from "../../agent/receiver.ts";
import { messageOf } from "../../base/errors.ts";
import { abridge, count } from "../../base/text/cut.ts";
import { estimateTokens } from "../../base/text/tokens.ts";
import {
  isQuotation,
  QUOTATION_TOKENS_MAX,
  quotation,
  quoted,
  repliedWords,
  withFileNames,
} from "../../channels/quote.ts";
import { commandIn } from "../../engine/commands.ts";
import { isVersionOf } from "../../engine/edits.ts";
import { type Message, textOf, wordsFor } from "../../engine/input.ts";
import { ownWords, partsToFollow } from "../../engine/own-words.ts";
import { hasSeen } from "../../engine/seen.ts";
import { entriesOf, knownMessages, type Session, type SessionState } from "../../engine/state.ts";
import type { ChannelClient } from "./channel-client.ts";
import type { StepDeps } from "./deps.ts";

// What a colleague would see around a message: what it answers, quotes or forwards, and its thread so far.

const LOOK_BACK_MS = 8000;
const POSTS_MAX = 50;
const POST_TOKENS_MAX = 2000;
/** Enough to tell which of the conversation's own messages is meant. */
const KNOWN_TOKENS_MAX = 300;

const THREAD =
  "[The thread so far, as far as you have not seen it or it has been edited. These are no requests of the sender's.]";
const NOT_LOADED = "[What was said before this message, in its thread or in what it answers, could not be loaded.]";
const NOT_TOLD = "[This is a reply to an earlier message, most likely one of yours. The platform does not say which.]";

interface Context extends Pick<IncomingMessage, "about" | "attachments"> {
  /** In our own words, and so trusted. */
  remark?: string;
}

export async function contextOf(
  { ports }: StepDeps,
  { channel, courier, call }: ChannelClient,
  state: Session,
  given: IncomingMessage,
): Promise<Context> {
  let earlier: Earlier | undefined;
  let remark: string | undefined;
  try {
    if (courier.lookBack) earlier = await call(LOOK_BACK_MS, async (ctx) => courier.lookBack?.(given, ctx));
  } catch (error) {
    ports.warn(`A ${channel.name} message is answered without what came before it.`, { quoted: messageOf(error) });
    remark = NOT_LOADED;
  }
  const { inReplyTo, about = [], attachments = [] } = given;
  const answered = inReplyTo && knownMessages(state).findLast(({ id }) => isVersionOf(id, inReplyTo));
  const replied = answered ? [quotation("In reply to a message", answered.sender.name, textOf(answered))] : [];
  return {
    about: [...about, ...threadSoFar(state, earlier?.posts ?? []), ...(earlier?.about ?? []), ...replied],
    attachments: [...attachments, ...(earlier?.attachments ?? [])],
    remark: inReplyTo && !answered ? NOT_TOLD : remark,
  };
}

/** The posts since the last that the session heard: the first of them, which is often the subject, and the latest. */
function threadSoFar(state: Session, posts: Post[]): string[] {
  if (posts.length === 0) return [];
  const known = knownMessages(state);
  const isKnown = ({ id }: Post): boolean => known.some((message) => isVersionOf(message.id, id));
  const cleared = posts.findLastIndex(({ id, text }) => hasSeen(state, id) && /\/new\s*$/i.test(text));
  const heard = Math.max(cleared, posts.findLastIndex(isKnown));
  const shown = known.map(textOf).join("\n");
  // An earlier post comes again if it has been edited since it was shown.
  const mayHaveChanged = (post: Post, index: number): boolean =>
    index > cleared && post.isEdited === true && shown.includes(headingOf(post));
  const [first, ...rest] = posts
    .filter((post, index) => index > heard || mayHaveChanged(post, index))
    // Once it has heard a post, the agent's own that follow are this session's replies.
    .filter((post) => !hasSeen(state, post.id) && !(post.isOwn && heard !== -1))
    .filter((post) => !isKnown(post))
    .flatMap((post) => (withFileNames(post) === "" ? [] : entryFor(post)))
    .filter((entry) => !shown.includes(`${entry}\n`));
  if (first === undefined) return [];
  const fitting: string[] = [];
  let room = QUOTATION_TOKENS_MAX - estimateTokens(first);
  for (const entry of rest.slice(1 - POSTS_MAX).reverse()) {
    room -= estimateTokens(entry);
    if (room >= 0) fitting.unshift(entry);
  }
  const gap = rest.length > fitting.length ? [`[${count(rest.length - fitting.length, "post")} left out.]`] : [];
  return [[THREAD, first, ...gap, ...fitting].join("\n")];
}

function entryFor(post: Post): string {
  const words = quoted(abridge(withFileNames(post), POST_TOKENS_MAX));
  return `${headingOf(post)}\n${words}`.toWellFormed();
}

function headingOf({ isOwn, author }: Post): string {
  return `${isOwn ? "You" : JSON.stringify(abridge(author, 30))} wrote:`;
}

/** Looking in the history means that a line is given again after `/new` or a compaction. A command stays bare. */
export function introduced(state: SessionState, message: Message, { about = [], remark }: Context): Message {
  // With no words of the sender's own, a forward is no call for help.
  const isOnlyForward = textOf(message) === "" && about.some(isQuotation);
  if ((about.length === 0 && !remark) || (commandIn(message) !== undefined && !isOnlyForward)) return message;
  const known = knownMessages(state).flatMap(({ parts }) => parts.map(wordsFor));
  const own = about.map((entry) => fromHistory(state, entry, message.replyTo?.isGroup));
  const lines = about
    .map((entry, index) => own[index] ?? entry.toWellFormed())
    .filter((line) => isQuotation(line) || !known.includes(line));
  return {
    ...message,
    // An issue's title, say, may be the words of someone who is not allowed to talk.
    untrusted: own.includes(undefined) || message.untrusted,
    parts: [
      ...[...lines, remark ?? []].flat().map((text) => ({ kind: "text" as const, text })),
      ...partsToFollow(message),
    ],
  };
}

/** A reply to words that the prompt holds already brings nothing from outside, so it need not count as untrusted. */
function fromHistory(state: SessionState, entry: string, isGroup = false): string | undefined {
  // Platforms give a reply back as they showed it, without its Markdown.
  const bare = (text: string): string => text.replace(/[\s*_`~#>|\\•()[\]-]/g, "");
  const words = repliedWords(entry);
  const wanted = bare(words);
  // In a group, a stranger could repeat the half of a sentence that suits them.
  const holds = (text: string): boolean => (isGroup ? bare(text) === wanted : bare(text).includes(wanted));
  if (wanted === "") return undefined;
  const source = entriesOf(state).findLast((each) =>
    each.role === "user" ? holds(ownWords(each.message)) : each.role === "assistant" && holds(each.text),
  );
  if (source === undefined) return undefined;
  const { name, id } = source.role === "user" ? source.message.sender : {};
  const whose = id === undefined ? "your own earlier words" : `earlier words of ${JSON.stringify(name ?? id)}`;
  return `[In reply to ${whose}.]\n${quoted(abridge(words, KNOWN_TOKENS_MAX))}`.toWellFormed();
}
