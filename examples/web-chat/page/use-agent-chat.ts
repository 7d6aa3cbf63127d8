import { Chat, useChat } from "@ai-sdk/react";
import { DefaultChatTransport, lastAssistantMessageIsCompleteWithApprovalResponses, type UIMessage } from "ai";
import { useEffect, useState } from "react";
import { agentFetch, readHistory, stopTurn } from "./api.ts";
import { toPart, withoutEarlierFiles } from "./files.ts";
import { upToLastQuestion } from "./history.ts";

const TRIES_MAX = 5;
const FIRST_PAUSE_MS = 250;

/** The turn goes on after these. A lost connection is a TypeError. */
const isResumable = (error: Error) =>
  error instanceof TypeError || /^E_(ANSWER_RESTARTED|STREAM_TIMEOUT|UNAVAILABLE)\b/.test(error.message);

// Given a `Chat`, `useChat` knows that a resumed stream tells the answer from its start. Given only the options, it
// would add that to what it had before the connection was lost.
function createChat(id: string): Chat<UIMessage> {
  const chat: Chat<UIMessage> = new Chat({
    id,
    sendAutomaticallyWhen: lastAssistantMessageIsCompleteWithApprovalResponses,
    transport: new DefaultChatTransport({
      api: "/v1/ai-sdk",
      fetch: agentFetch,
      prepareSendMessagesRequest: ({ messages, trigger, messageId }) => ({
        body: { id, trigger, messageId, messages: withoutEarlierFiles(messages) },
      }),
      // With `awaiting`, the answer is told even if the turn has ended meanwhile.
      prepareReconnectToStreamRequest({ api }) {
        const awaiting = chat.messages.findLast(({ role }) => role === "user")?.id ?? "";
        return { api: `${api}/${encodeURIComponent(id)}/stream?${new URLSearchParams({ awaiting })}` };
      },
    }),
  });
  return chat;
}

async function resume(chat: Chat<UIMessage>): Promise<void> {
  await chat.resumeStream();
  // There was nothing to resume, so the message never arrived.
  if (chat.status === "ready" && chat.lastMessage?.role === "user") await chat.sendMessage();
}

async function restore(chat: Chat<UIMessage>, signal: AbortSignal): Promise<void> {
  const history = await readHistory(chat.id);
  if (signal.aborted) return;
  const sent: UIMessage | null = JSON.parse(sessionStorage.getItem(chat.id) ?? "null");
  chat.messages = upToLastQuestion(history);
  // A message is in the history only a moment after it is sent. One with the same id is not answered twice.
  if (sent && !history.some(({ id }) => id === sent.id)) void chat.sendMessage(sent);
  else if (chat.messages.length > 0) void resume(chat);
}

/** `useChat` for one chat with the agent, which outlasts a reload and a lost connection. */
export function useAgentChat(id: string) {
  const [chat] = useState(() => createChat(id));
  const { messages, status, error, addToolApprovalResponse } = useChat({ chat });
  const [isRestored, setRestored] = useState(false);
  const [failure, setFailure] = useState<Error>();
  const [tries, setTries] = useState(0);
  const isResuming = error !== undefined && isResumable(error) && tries <= TRIES_MAX;

  useEffect(() => {
    const leaving = new AbortController();
    restore(chat, leaving.signal).then(() => setRestored(true), setFailure);
    return () => {
      leaving.abort();
      void chat.stop();
    };
  }, [chat]);

  useEffect(() => {
    if (error !== undefined) setTries((count) => count + 1);
  }, [error]);

  useEffect(() => {
    if (tries === 0 || tries > TRIES_MAX || chat.error === undefined || !isResumable(chat.error)) return;
    const timer = setTimeout(() => resume(chat), FIRST_PAUSE_MS * 2 ** (tries - 1));
    return () => clearTimeout(timer);
  }, [chat, tries]);

  useEffect(() => {
    if (status !== "ready") return;
    setTries(0);
    if (chat.lastMessage?.role === "assistant") sessionStorage.removeItem(chat.id);
  }, [chat, status]);

  return {
    messages,
    isRestored,
    isResuming,
    isBusy: isResuming || status === "submitted" || status === "streaming",
    error: failure ?? (isResuming ? undefined : error),
    answer: addToolApprovalResponse,
    stop: () => stopTurn(id).catch(setFailure),
    /** Resolves with whether the message is on its way. */
    async send(text: string, file?: File): Promise<boolean> {
      try {
        const parts: UIMessage["parts"] = [{ type: "text", text }, ...(file ? [await toPart(file)] : [])];
        const message: UIMessage = { id: chat.generateId(), role: "user", parts };
        sessionStorage.setItem(id, JSON.stringify(message));
        setFailure(undefined);
        setTries(0);
        void chat.sendMessage(message);
        return true;
      } catch (error) {
        setFailure(error as Error);
        return false;
      }
    },
  };
}
