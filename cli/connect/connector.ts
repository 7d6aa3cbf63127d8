import type { CourierContext } from "../../shared/agent/courier.ts";

/** Sets up one platform. Its functions throw an error that a person can act on, and return what to tell them. */
export interface Connector {
  /** The channel as it is written in an agent. */
  example: string;
  /** Where each of the channel's secrets is found, by its option. One that is not listed is made up at random. */
  secrets: Readonly<Record<string, string>>;
  /** What to do on the platform before its secrets exist. */
  prepare?(setup: Pick<Setup, "agentName" | "webhookUrl">): string;
  /** Asks the platform whether the secrets are good. They are saved only if this succeeds. */
  check(setup: Setup): Promise<string>;
  /** Points the platform at the agent, or says how to. */
  register(setup: Setup & { webhookUrl: string }): Promise<string>;
  /** `register` asks a question or gives instructions, so a deploy calls it only when the address is new. */
  needsPerson?: true;
  /** Where the platform sends now, if it will say, and why that has failed lately. */
  registered?(setup: Setup): Promise<{ url: string; problem?: string }>;
}

/** Its `secrets` are those of both halves. */
export interface Setup extends CourierContext {
  agentName: string;
  webhookUrl: string | undefined;
  /** For whatever else the platform needs to know. */
  ask(question: string): Promise<string>;
}
