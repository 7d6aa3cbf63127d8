import type { Secret } from "../agent/secret.ts";

/** A way for people to reach an agent, made by a function of `wakeloop/channels`. */
export interface Channel {
  readonly name: string;
  /** @internal */
  readonly secrets: Readonly<Record<string, Secret>>;
  /** @internal Absent where people read their replies from the log. */
  readonly courier?: Courier;
}

/** Carries replies to a platform. */
export interface Courier {
  /** Pure, since each part may be sent by another process. */
  split(text: string): string[];
  /** A throw means that the outcome is unknown, and the part is sent again. */
  send(part: OutgoingPart): Promise<SendResult>;
}

export interface OutgoingPart {
  target: string;
  text: string;
  /** The same on every try at this part. */
  idempotencyKey: string;
  secrets: Readonly<Record<string, string>>;
  signal: AbortSignal;
}

export type SendResult =
  { kind: "sent" } | { kind: "retry"; reason: string; afterMs?: number } | { kind: "refused"; reason: string };
