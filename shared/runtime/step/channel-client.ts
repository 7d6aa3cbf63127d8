import { BUILT_IN, type Channel } from "../../agent/channel.ts";
import type { Courier, CourierContext, Destination, ReplyPart, SendResult } from "../../agent/courier.ts";
import { revealAll } from "../../agent/secret.ts";
import { messageOf } from "../../base/errors.ts";
import { conceal } from "../../base/text/conceal.ts";
import { abridge } from "../../base/text/cut.ts";
import { render } from "../../base/text/render.ts";
import { withTimeout } from "../../base/time/timers.ts";
import { SEND_MS } from "../../engine/deliver.ts";
import type { PartResult } from "../../engine/effects.ts";
import type { Reply } from "../../engine/record.ts";
import type { StepDeps } from "./deps.ts";

/** A courier, with all that it takes to call one. */
export interface ChannelClient {
  channel: Channel;
  courier: Courier;
  /** Gives up after `limitMs`. Whatever it throws is fit for a log. */
  call<T>(limitMs: number, work: (ctx: CourierContext) => Promise<T>): Promise<T>;
  /** For what the turn can do without. It waits only briefly, and never throws. */
  attempt<T>(work: (ctx: CourierContext) => Promise<T> | undefined): Promise<T | undefined>;
  /** A platform's words, short and with no secret in them. */
  clean(text: string): string;
}

const ATTEMPT_MS = 3000;
const REASON_TOKENS_MAX = 120;

/** Undefined if the agent has no such channel, as after a deploy that removed it. */
export function clientFor({ agent, ports, couriers }: StepDeps, name: string | undefined): ChannelClient | undefined {
  const channel = agent.channels.find((known) => known.name === name);
  const given = channel && Object.hasOwn(couriers, channel.name) ? couriers[channel.name] : undefined;
  if (channel === undefined || given === undefined) return undefined;
  const courier = channel.module?.startsWith(BUILT_IN) || given.defuseLinks ? given : withDefusing(given);

  let secrets: Record<string, string> = {};
  const clean: ChannelClient["clean"] = (text) => abridge(conceal(render(text), secrets), REASON_TOKENS_MAX);
  const call: ChannelClient["call"] = (limitMs, work) =>
    withTimeout(ports.clock, limitMs, async (signal) => {
      secrets = await revealAll(ports.secrets, "channel", channel.secrets.courier);
      return work({ secrets, options: channel.options, nowMs: ports.clock.now(), signal });
    }).catch((error: unknown) => {
      throw new Error(clean(render(error)));
    });
  return {
    channel,
    courier,
    call,
    clean,
    attempt: (work) => call(ATTEMPT_MS, async (ctx) => work(ctx)).catch(() => undefined),
  };
}

/** Nothing is known of what a user's own platform does with a link. The courier's methods keep their `this`. */
function withDefusing(courier: Courier): Courier {
  const defuseLinks: Courier["defuseLinks"] = async (markdown, isSafe) =>
    (await import("../../channels/markdown/links.ts")).defuseLinks(markdown, isSafe);
  return new Proxy(courier, {
    get(own, name): unknown {
      const value: unknown = Reflect.get(own, name);
      if (name === "defuseLinks") return defuseLinks;
      return typeof value === "function" && !Object.isFrozen(own) ? value.bind(own) : value;
    },
  });
}

export function partsOf(courier: Courier, { text, isResult }: Pick<Reply, "text" | "isResult">): ReplyPart[] {
  return (isResult && courier.sendResult ? undefined : courier.split?.(text)) ?? [{ markup: text, plain: text }];
}

/** Sends one part of a reply, and again as plain text if its markup is refused. It does not throw. */
export async function sendPart(
  { courier, call, clean }: ChannelClient,
  to: Destination,
  { id, text, isResult, buttons = [] }: Pick<Reply, "id" | "text" | "isResult" | "buttons">,
  index: number,
): Promise<PartResult> {
  try {
    const sendResult = isResult && courier.sendResult?.bind(courier);
    const parts = partsOf(courier, { text, isResult });
    const [part, isLast] = [parts[index], index >= parts.length - 1];
    if (part === undefined) return { kind: "sent", isLast };

    const send = (isPlain: boolean): Promise<SendResult> => {
      const outgoing = {
        to,
        text: isPlain ? part.plain : part.markup,
        isPlain,
        buttons: isLast ? buttons : [],
        idempotencyKey: `${id}_${index}`,
      };
      return call(SEND_MS, (ctx) => (sendResult ? sendResult(outgoing, ctx) : courier.send(outgoing, ctx)));
    };
    const first = await send(false);
    const result = first.kind === "bad-markup" ? await send(true) : first;
    return result.kind === "sent" ? { kind: "sent", isLast } : { ...result, reason: clean(result.reason) };
  } catch (error) {
    return { kind: "retry", reason: messageOf(error) };
  }
}
