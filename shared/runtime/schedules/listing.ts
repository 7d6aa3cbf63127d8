import type { Agent } from "../../agent/define-agent.ts";
import { audienceOf } from "../../agent/schedules/audience.ts";
import { describeTiming, isOnce, nextRun, type Timing } from "../../agent/schedules/timing.ts";
import type { Storage } from "../../storage/items.ts";
import { type History, heldUntilMs, readHistory } from "../../storage/runs.ts";
import { HEARTBEAT_PREFIX } from "./deployed-schedules.ts";
import { heartbeatId, isActive } from "./fire-heartbeat.ts";
import { allReminders, reminderId } from "./reminder.ts";

export interface Listed {
  kind: "heartbeat" | "reminder";
  id: string;
  name: string;
  to: string;
  text: string;
  repeats: string;
  timezone: string;
  state: "active" | "backing-off" | "paused";
  /** The next beat that neither a backoff nor the active hours will skip. */
  nextAtMs: number | undefined;
  history: History;
}

/** Two days of beats, at one a minute. */
const SKIPS_MAX = 2880;

/** Every schedule of an agent. `startOf` tells when the Scheduler schedule of that name began. */
export async function listSchedules(
  storage: Storage,
  agent: Agent,
  startOf: (name: string) => Promise<number | undefined>,
): Promise<Listed[]> {
  const listed = async (
    own: Pick<Listed, "kind" | "id" | "name" | "to" | "text">,
    timing: Timing,
    isOn = (_atMs: number): boolean => true,
  ): Promise<Listed> => {
    const history = await readHistory(storage, agent.name, own.id);
    const [nowMs, heldMs] = [storage.clock.now(), heldUntilMs(history)];
    const state = heldMs <= nowMs ? "active" : Number.isFinite(heldMs) ? "backing-off" : "paused";
    const isKnown = state !== "paused" && (timing.cron ?? timing.atMs) !== undefined;
    let nextAtMs = isKnown ? nextRun(timing, Math.max(nowMs, heldMs - 1)) : undefined;
    for (let skips = 0; nextAtMs !== undefined && !isOn(nextAtMs) && !isOnce(timing); skips++)
      nextAtMs = skips < SKIPS_MAX ? nextRun(timing, nextAtMs) : undefined;
    return { ...own, repeats: describeTiming(timing), timezone: timing.timezone, state, nextAtMs, history };
  };

  const heartbeats = agent.heartbeats.map(async (heartbeat) => {
    const [{ name, options }, { id: to, timezone }] = [heartbeat, audienceOf(agent, heartbeat)];
    const timing = { ...heartbeat.timing, timezone, atMs: await startOf(HEARTBEAT_PREFIX + name) };
    return listed({ kind: "heartbeat", id: heartbeatId(name), name, to, text: options.prompt }, timing, (atMs) =>
      isActive(heartbeat, timezone, atMs),
    );
  });
  const reminders = (await allReminders(storage, agent.name)).map((each) =>
    listed({ kind: "reminder", id: reminderId(each), name: each.id, to: each.session, text: each.text }, each.timing),
  );
  return Promise.all([...heartbeats, ...reminders]);
}
