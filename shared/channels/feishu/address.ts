import { detailIn } from "../../agent/courier.ts";

// What the two halves tell each other.

export interface Detail {
  /** The message to answer under. A direct chat needs none, outside a thread. */
  messageId?: string;
  /** The message that it answers or, for a merged forward, its own id. */
  quotedId?: string;
  /** Whom each placeholder in the text stands for, until `resolve` has put the names in. */
  mentions?: { key: string; openId?: string; name: string }[];
}

/** A press names no thread, so each button carries its own conversation. */
export interface ButtonValue {
  command: string;
  conversation: string;
  /** The card answers a message, as it does in a group or a thread. */
  isReply: boolean;
}

export function conversationOf(chatId: string, threadId: string | undefined): string {
  return threadId ? `${chatId}/${threadId}` : chatId;
}

export function placeOf(conversation: string): { chatId: string; isThread: boolean } {
  const [chatId = "", threadId] = conversation.split("/");
  return { chatId, isThread: threadId !== undefined };
}

export const detailOf = detailIn<Detail>;
