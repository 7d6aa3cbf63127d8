import { badOption } from "../../base/options.ts";
import type { Agent } from "../define-agent.ts";
import type { Heartbeat } from "./heartbeat.ts";

/** Whom a heartbeat talks to. */
export interface Audience {
  /** A person's id on a channel, or a session's name. The channel's courier finds the chat. */
  kind: "person" | "conversation";
  id: string;
  timezone: string;
}

/** A person is reached by the first of their ids on a chat platform that the agent has, or else over `http`. */
export function reachableId(channels: Agent["channels"], ids: readonly string[]): string | undefined {
  const isOnPlatform = (id: string): boolean =>
    channels.some((channel) => channel.module && id.startsWith(`${channel.name}:`));
  const id = ids.find(isOnPlatform) ?? ids.find((each) => each.startsWith("http:"));
  return id?.endsWith(":") ? undefined : id;
}

export function audienceOf(
  { people, channels }: Pick<Agent, "people" | "channels">,
  { name, options }: Heartbeat,
): Audience {
  const refuse = (problem: string): Error => badOption(`Heartbeat "${name}"`, problem);
  const to = options.to ?? Object.keys(people).find((person) => people[person]?.owner);
  if (to === undefined)
    throw refuse('it has nobody to tell. Add "to", with a name in "people" or a conversation such as "http:ops".');

  const person = Object.hasOwn(people, to) ? people[to] : undefined;
  const ids = person?.ids ?? [to];
  const id = reachableId(channels, ids);
  if (id === undefined) {
    throw refuse(
      person
        ? `${to} has no id on any of the agent's channels. Add one to their "ids".`
        : `"to" is "${to}", which is neither in "people" nor a conversation on one of the agent's channels, such as "http:ops".`,
    );
  }
  return { kind: person ? "person" : "conversation", id, timezone: options.timezone ?? person?.timezone ?? "UTC" };
}
