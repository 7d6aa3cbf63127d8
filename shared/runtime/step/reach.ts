import type { CourierContext, Place } from "../../agent/courier.ts";
import { messageOf } from "../../base/errors.ts";
import type { Address } from "../../engine/input.ts";
import { findHome } from "../../storage/directory.ts";
import type { ChannelClient } from "./channel-client.ts";
import type { StepDeps } from "./deps.ts";

const REACH_MS = 10_000;

/** Where a person or a conversation is: the chat in which they have written, or else where the courier says. */
export async function findChat(
  { agent, ports }: StepDeps,
  { channel, courier, call }: ChannelClient,
  kind: "person" | "conversation",
  name: string,
  onFailure: (problem: string) => Promise<void> | void,
): Promise<{ session: string; replyTo: Address } | undefined> {
  const home = kind === "person" && (await findHome(ports, agent.name, name));
  if (home) return home;
  const given = name.slice(channel.name.length + 1);
  const id = kind === "person" ? (courier.normalizeId?.(given) ?? given) : given;
  const reach = async (ctx: CourierContext): Promise<Place> =>
    (await courier.reach?.({ kind, id }, ctx)) ?? { conversation: id, target: id };
  try {
    const { conversation, target, detail, isGroup } = await call(REACH_MS, reach);
    return {
      session: `${channel.name}:${conversation}`,
      replyTo: { channel: channel.name, target, detail, isGroup: isGroup || undefined },
    };
  } catch (error) {
    await onFailure(`${name} cannot be reached: ${messageOf(error)}`);
    return undefined;
  }
}
