import type { Agent } from "../../agent/define-agent.ts";
import { audienceOf } from "../../agent/schedules/audience.ts";
import { type Heartbeat, type HeartbeatOptions, isWithin } from "../../agent/schedules/heartbeat.ts";
import { describeTime, wallTimeAt } from "../../agent/schedules/zone.ts";
import { revealAll } from "../../agent/secret.ts";
import { WakeloopError } from "../../base/errors.ts";
import { isRecord } from "../../base/options.ts";
import type { Ports } from "../../base/ports.ts";
import { conceal, concealInResult } from "../../base/text/conceal.ts";
import { abridge, head } from "../../base/text/cut.ts";
import { render } from "../../base/text/render.ts";
import { withTimeout } from "../../base/time/timers.ts";
import { hash } from "../../storage/keys.ts";
import { type CheckResult, FAILURES_MAX, type History } from "../../storage/runs.ts";
import { renderDecoded } from "../calls/sources.ts";
import { type Beat, beat } from "./beat.ts";

const CHECK_MS = 60_000;
/** Three of them fit in an item that needs no blob. */
const RESULT_TOKENS_MAX = 3000;

export function heartbeatId(name: string): string {
  return `heartbeat/${name}`;
}

export async function fireHeartbeat(agent: Agent, ports: Ports, heartbeat: Heartbeat, given: Beat): Promise<void> {
  const { name, options } = heartbeat;
  const { kind, id, timezone } = audienceOf(agent, heartbeat);
  if (!given.isManual && !isActive(heartbeat, timezone, given.atMs)) return;

  await beat(
    ports,
    agent.name,
    {
      id: heartbeatId(name),
      to: {
        session: id,
        reach: kind,
        sender: { id: kind === "person" ? id : `heartbeat:${name}` },
        replyTo: null,
        hops: 0,
      },
      untrusted: options.untrusted,
      check: options.check && (() => runCheck(ports, options)),
      text: (atMs, change) =>
        [
          `[The heartbeat "${name}" fired on ${describeTime(atMs, timezone)}. Nobody wrote this, or is waiting for an answer.]`,
          ...describeChange(change),
          options.prompt,
          "[If there is nothing worth telling, answer with only NO_REPLY.]",
        ].join("\n\n"),
      lastWords:
        `The heartbeat "${name}" has failed ${FAILURES_MAX} times in a row, and is paused. ` +
        `Once the cause is fixed, run "wakeloop schedules --resume ${name}", or POST /v1/heartbeats/${name}.`,
    },
    given,
  );
}

export function isActive({ hours }: Heartbeat, timezone: string, atMs: number): boolean {
  return hours === undefined || isWithin(hours, Math.floor(wallTimeAt(atMs, timezone) / 60_000) % (24 * 60));
}

/** All failures are one result, since their messages may hold a time or an id. */
async function runCheck(ports: Ports, { check, secrets: declared = {} }: HeartbeatOptions): Promise<CheckResult> {
  const failed = (error: unknown): CheckResult => ({
    digest: "failed",
    text: `The check failed: ${abridge(render(error), 300)}`,
  });
  let secrets: Record<string, string>;
  try {
    secrets = await revealAll(ports.secrets, "tool", declared);
  } catch (error) {
    // That our own storage is out of reach is no news about what is being watched.
    if (!(error instanceof WakeloopError)) throw error;
    return failed(error);
  }
  try {
    const result = await withTimeout(ports.clock, CHECK_MS, async (signal) => check?.({ signal, secrets }));
    const text = concealInResult(await renderDecoded(inKeyOrder(result)), secrets);
    const shown = head(text, RESULT_TOKENS_MAX);
    return {
      digest: hash(text),
      text: shown === text ? text || "(nothing)" : `${shown}… [cut here, so the change may lie further on]`,
    };
  } catch (error) {
    return failed(conceal(render(error), secrets));
  }
}

/** The order in which an object was filled is no change. */
function inKeyOrder(value: unknown, depth = 32): unknown {
  if (depth === 0) throw new Error("its result is circular, or nested too deeply");
  if (Array.isArray(value)) return value.map((item) => inKeyOrder(item, depth - 1));
  if (value instanceof Response) throw new Error("it returned a Response. Return its status or its text");
  if (!isRecord(value) || Object.getPrototypeOf(value) !== Object.prototype) return value;
  return Object.fromEntries(
    Object.keys(value)
      .sort()
      .map((key) => [key, inKeyOrder(value[key], depth - 1)]),
  );
}

function describeChange(change: History["change"]): string[] {
  if (change === undefined) return [];
  const results = (["before", "earlier", "now"] as const).flatMap((tag) =>
    change[tag] ? `<${tag}>\n${change[tag].text}\n</${tag}>` : [],
  );
  const heading =
    results.length === 1 ? "This is the first result of its check:" : "The result of its check has changed.";
  const caveat = change.earlier ? " The person may not have been told of the earlier one." : "";
  return [[heading + caveat, ...results].join("\n")];
}
