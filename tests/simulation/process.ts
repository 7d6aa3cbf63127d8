import { withFault } from "../../infra/memory/faults.ts";
import { tableOn } from "../../shared/aws/table.ts";
import { CANCEL_FAULTS, FAULTS, STANDARD_QUEUE_FAULTS } from "./faults.ts";

/** A new one each time: a shared one would keep alive every world that ever waited on it. */
const never = () => new Promise(() => {});

/** One process of a function, with a clock of its own. Whatever it awaits takes a seeded time, and may meet a fault. */
export class Process {
  isAlive = true;
  /** Of the invocation that it is running. */
  hasMetFault = false;
  pending = 0;
  lineage = {};
  onDeath = () => {};
  #frozenUntilMs = 0;
  #world;

  constructor(world, name) {
    const { clock, random, skewMs } = world;
    this.#world = world;
    this.name = name;
    this.skewMs = skewMs && random.below(2 * skewMs + 1) - skewMs;
    const ports = world.cloud.ports(this.around);
    this.ports = {
      ...ports,
      table: tableOn(world.dynamo.clientFor(this.around), "table"),
      inbox: this.#queue("inbox"),
      work: this.#queue("work"),
      workers: new Map([["laptop", this.#queue("laptop")]]),
      scheduler: { ...ports.scheduler, delete: (schedule) => this.#unschedule(schedule) },
      clock: { now: () => clock.now() + this.skewMs, sleep: ports.clock.sleep },
    };
  }

  around = async (action, perform) => {
    if (action === "sleep") return perform().then(() => this.#thaw());
    if (!this.isAlive) await never();
    const { clock, random } = this.#world;
    const fault = this.#world.step(this.name, action, FAULTS);
    this.hasMetFault ||= fault !== undefined;
    this.pending += 1;
    try {
      if (fault === "freeze") this.#frozenUntilMs = clock.now() + random.pick([2000, 70_000, 200_000]);
      await clock.sleep(1 + random.below(30));
      await this.#thaw();
      const beforeRepeat = action.startsWith("outside") ? undefined : () => clock.sleep(200);
      return await withFault(fault, perform, { kill: () => this.kill(), beforeRepeat });
    } catch (error) {
      this.hasMetFault ||= error.message === "injected";
      throw error;
    } finally {
      await this.#thaw();
      this.pending -= 1;
    }
  };

  kill() {
    this.isAlive = false;
    this.onDeath();
    return never();
  }

  #thaw() {
    const { clock } = this.#world;
    if (this.#frozenUntilMs > clock.now())
      return clock.sleep(this.#frozenUntilMs - clock.now()).then(() => this.#thaw());
    return this.isAlive ? undefined : never();
  }

  /** The SDK passes on how often each function has run in this chain of messages. */
  #queue(name) {
    const world = this.#world;
    const put = async (body, options) => {
      const [queue, id] = [world.cloud.queues[name], world.randomId()];
      queue.send(id, body, { ...options, traceHeader: this.lineage }, world.clock.now());
      if (!queue.messages.has(id)) world.reach("duplicate dropped");
      else if (!queue.fifo && world.faultAt("send", STANDARD_QUEUE_FAULTS))
        queue.messages.get(id).visibleAtMs += world.random.pick([200, 5000]);
    };
    return { send: (body, options) => this.around(`send ${name}`, () => put(body, options)) };
  }

  #unschedule(name) {
    const world = this.#world;
    return this.around("delete schedule", async () => {
      if (!world.faultAt("fire", CANCEL_FAULTS)) world.cloud.scheduler.schedules.delete(name);
    });
  }
}
