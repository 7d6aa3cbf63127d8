import { callsIn, type SessionState } from "../../../engine/state.ts";
import { hash } from "../../../storage/keys.ts";
import { type Bookmark, readBookmark, writeBookmark } from "../../../storage/live.ts";
import { senderOf } from "../auth.ts";
import { issuedAtMs, newMessageId } from "../request.ts";
import { type Chat, commandOf, type Earlier, type Said, typedIn } from "./chat.ts";
import type { Following } from "./follow.ts";

// OpenAI's API names no conversation: each request brings the whole history. So a bookmark, filed under a digest of
// that history, says which session it came from and how far that had come. A history without one begins a session.

const NO_REQUEST = "00000000";
/** OpenAI's SDK tries twice more, and gives each try ten minutes. */
const RETRY_MS = 25 * 60_000;

export interface Asked {
  following: Following;
  /** The session's id. */
  id: string;
  /** Files the history with this answer, for the request that will bring it. */
  remember(answer: string): Promise<void>;
}

/** With `retryKey`, a request that has come before is followed again, and not sent twice. */
export async function ask(
  chat: Chat,
  earlier: Earlier[],
  question: Omit<Said, "id">,
  { chatId, retryKey, isRetry }: { chatId: string; retryKey?: string; isRetry: boolean },
): Promise<Asked> {
  const { ports, agent } = chat;
  const scope = senderOf(chat.caller, chat.user).id;
  const digestOf = (history: Earlier[]): string =>
    hash(scope, chatId, ...history.map(({ role, text }) => `${role}:${text.trim()}`));
  const history: Earlier[] = [...earlier, { role: "user", text: question.text }];
  const request = hash(
    digestOf(history),
    retryKey ?? "",
    ...question.images.map(({ base64 }) => base64),
    ...(question.files ?? []).map((file) => JSON.stringify(file)),
  );

  const found = retryKey !== undefined || isRetry ? await readBookmark(ports, agent, request) : undefined;
  // Without a key, the same words long before were another request, and this one's first try never came.
  const isRecent = issuedAtMs(found?.messageId ?? "") > ports.clock.now() - RETRY_MS;
  const sent = retryKey !== undefined || isRecent ? found : undefined;
  const mark = earlier.length > 0 ? await readBookmark(ports, agent, digestOf(earlier)) : undefined;
  const marked = mark && (await chat.open(mark.id, "A session"));
  const typed = marked ? typedIn(marked).map(({ id }) => id) : [];
  const place = typed.indexOf(mark?.messageId ?? "");
  const goesOn = mark !== undefined && (place !== -1 || (mark.messageId === undefined && typed.length === 0));

  const { id, messageId = "" } = sent ?? {
    id: goesOn ? mark.id : `openai-${ports.randomId()}`,
    messageId: newMessageId(ports),
  };
  if (sent === undefined) await writeBookmark(ports, agent, request, { id, messageId });
  const at = marked && id === mark?.id ? marked : await chat.open(id, "A session");
  // What came after the bookmark belongs to a branch that the client has left.
  const next = goesOn ? typed[place + 1] : undefined;
  const said = { ...question, id: messageId, text: boundTo(mark, question.text) };
  await chat.send(at, said, goesOn ? { replaces: next === undefined ? undefined : { messageId: next } } : { earlier });

  return {
    id,
    following: await chat.find(at, { ids: [messageId] }),
    async remember(answer) {
      const now = await chat.open(id, "A session");
      const [code, known] = [onlyRequestIn(now.state), typedIn(now)];
      // A command is not among them, and a rival request's message may follow ours.
      const last = known.find((message) => message.id === messageId) ?? known.at(-1);
      const digest = digestOf([...history, { role: "assistant", text: answer }]);
      await writeBookmark(ports, agent, digest, { id, messageId: last?.id, code });
    },
  };
}

/** The code of the turn's own request for approval, or else of the one that a sub-agent or a trigger has made. */
function onlyRequestIn(state: SessionState): string | undefined {
  const others = state.matters?.filter(({ topic }) => topic === "approval") ?? [];
  return callsIn(state, "awaiting-approval")[0]?.approval.code ?? (others.length === 1 ? others[0]?.code : undefined);
}

/** A bare `/approve` answers the request that its history shows. Sent again, it must not pass a later one unseen. */
function boundTo(mark: Bookmark | undefined, text: string): string {
  const command = commandOf({ text });
  const isBare = (command?.name === "approve" || command?.name === "deny") && command.code === undefined;
  return isBare ? `${text.trim()} #${mark?.code ?? NO_REQUEST}` : text;
}
