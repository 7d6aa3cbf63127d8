import { setting } from "../../shared/aws/config.ts";
import type { Runtime } from "../../shared/aws/connect.ts";
import { SqsQueue, sqsClient } from "../../shared/aws/queue.ts";
import { messageOf } from "../../shared/base/errors.ts";
import type { ScheduleDefinition } from "../../shared/base/ports.ts";
import { systemClock } from "../../shared/base/time/clock.ts";
import { HEARTBEAT_PREFIX } from "../../shared/runtime/schedules/deployed-schedules.ts";
import { startingLater } from "../memory/scheduler.ts";
import type { Invoke } from "./lambda.ts";
import type { Mapping } from "./mapping.ts";
import type { ScheduleStore } from "./services/schedule-store.ts";

const TICK_MS = 500;
const RETRY_MS = 5000;

/** Does what a deploy does to the agent's own schedules. One that has not changed keeps its rhythm. */
export async function deploySchedules(store: ScheduleStore, wanted: readonly ScheduleDefinition[]): Promise<void> {
  const essence = ({ name, expression, timezone, input }: ScheduleDefinition): string =>
    JSON.stringify([name, expression, timezone, input]);
  for (const [name, old] of store.schedules) {
    const isStanding = name.startsWith(HEARTBEAT_PREFIX) || wanted.some((each) => each.name === name);
    if (!isStanding || wanted.some((each) => essence(each) === essence(old))) continue;
    store.schedules.delete(name);
    await store.save(name);
  }
  for (const schedule of wanted.filter(({ name }) => !store.schedules.has(name))) {
    store.create(startingLater(schedule, Date.now()), Date.now());
    await store.save(schedule.name);
  }
}

/** Invokes the heartbeat function for each schedule that falls due. Without `withHeartbeats`, those are left for a later host. */
export function startFiring(
  { env, warn = console.warn }: Runtime,
  store: ScheduleStore,
  invoke: Invoke<unknown, void>,
  withHeartbeats: boolean,
): Pick<Mapping, "stop"> {
  const dead = new SqsQueue(sqsClient(env), setting(env, "WAKELOOP_WORK_DEAD_URL"));
  const [stopping, running] = [new AbortController(), new Set<Promise<void>>()];
  const isLive = (name: string): boolean => withHeartbeats || !name.startsWith(HEARTBEAT_PREFIX);

  async function fire({ name, input }: { name: string; input: string }): Promise<void> {
    const once = (): Promise<void> => invoke(JSON.parse(input));
    // As Lambda does with an event: two more tries, and then the dead letters.
    const hand = (): Promise<boolean> =>
      once()
        .catch(once)
        .catch(once)
        .catch((error: unknown) => {
          warn(`The schedule ${name} failed, and will be tried again. ${messageOf(error)}`);
          return dead.send(input, {});
        })
        .then(
          () => true,
          () => false,
        );
    // With a full disk there are no dead letters either, and the firing is known nowhere but here.
    while (!(await hand())) {
      await systemClock.sleep(RETRY_MS, stopping.signal);
      if (stopping.signal.aborted) return;
    }
    // Only now, so that a firing which a kill cuts off comes again.
    await store.save(name);
  }

  const ticking = (async () => {
    for (; !stopping.signal.aborted; await systemClock.sleep(TICK_MS, stopping.signal)) {
      for (let due = store.take(Date.now(), isLive); due !== undefined; due = store.take(Date.now(), isLive)) {
        const firing = fire(due)
          .catch((error: unknown) => warn(messageOf(error)))
          .finally(() => running.delete(firing));
        running.add(firing);
      }
    }
  })();
  return {
    async stop() {
      stopping.abort();
      await ticking;
      await Promise.all(running);
    },
  };
}
