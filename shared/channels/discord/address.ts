import { detailIn } from "../../agent/courier.ts";

/** Each interaction is a target of its own, because each has one response to fill. */
export function targetOf(channelId: string, interactionId: string): string {
  return `${channelId}/${interactionId}`;
}

export function channelOf(target: string): string {
  return target.slice(0, target.indexOf("/"));
}

/** What the receiver tells the courier, as JSON in `detail`. */
export interface Detail {
  appId: string;
  /** The interaction's. It is in clear only on the inbox queue, and `resolve` seals it. */
  token: string;
  atMs: number;
  /** What `@original` is: a loading state, a note that only the sender sees, or the message that has the button. */
  original: "thinking" | "receipt" | "pressed";
}

export const detailOf = detailIn<Detail>;
