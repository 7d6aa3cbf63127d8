import { detailIn } from "../../agent/courier.ts";

/** What the receiver tells the courier, as JSON in `detail`. The target is the conversation. */
export interface Detail {
  /** Absent for someone who goes by a username. */
  phone?: string;
  messageId?: string;
}

export const detailOf = detailIn<Detail>;

/** It goes out with a part, and comes back with each status of that part. */
export function callbackData(conversation: string, idempotencyKey: string): string {
  return `wakeloop ${idempotencyKey} ${conversation}`;
}

/** Empty for a message that something else sent from the same number. */
export function partIn(data = ""): { conversation?: string; idempotencyKey?: string } {
  const [, idempotencyKey, conversation] = /^wakeloop (\S+) (.+)$/.exec(data) ?? [];
  return { conversation, idempotencyKey };
}
