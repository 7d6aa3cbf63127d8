import { detailIn } from "../../agent/courier.ts";

/** A chat's id and, in a forum, its topic's. It serves as both the conversation and the target. */
export function conversationOf(chatId: number, topicId?: number): string {
  return topicId === undefined ? String(chatId) : `${chatId}/${topicId}`;
}

export function chatOf(target: string): { chat_id: number; message_thread_id?: number } {
  const [chat, topic] = target.split("/");
  return { chat_id: Number(chat), message_thread_id: topic === undefined ? undefined : Number(topic) };
}

/** What the receiver tells the courier, as JSON in `detail`. */
export interface Detail {
  /** In a group, the message that replies point to. */
  messageId?: number;
  callbackId?: string;
  /** The usernames, in small letters, and the ids that the message mentions or replies to. Only the courier knows ours. */
  names?: string[];
  /** The bot that its command is for, as in `/stop@name`. */
  commandFor?: string;
}

export const detailOf = detailIn<Detail>;
