import { detailIn } from "../../agent/courier.ts";

/** A channel's id and, in a thread, its root's `ts`. It serves as both the conversation and the target. */
export function conversationOf(channel: string, threadTs?: string): string {
  return threadTs === undefined ? channel : `${channel}/${threadTs}`;
}

export function placeOf(target: string): { channel: string; thread_ts?: string } {
  const [channel = "", threadTs] = target.split("/");
  return { channel, thread_ts: threadTs };
}

/** What the courier needs, as JSON in `detail`. */
export interface Detail {
  /** Who a stream is for. */
  user?: string;
  team?: string;
  /** In a thread, the bot's own member id. */
  self?: string;
  /** A slash command's way back, which works where the bot is no member. `resolve` seals it. */
  responseUrl?: string;
}

export const detailOf = detailIn<Detail>;
