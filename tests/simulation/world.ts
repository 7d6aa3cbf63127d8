import { setImmediate } from "node:timers/promises";
import { FakeClock } from "../../infra/memory/clock.ts";
import { MemoryCloud } from "../../infra/memory/cloud.ts";
import { MemoryQueue } from "../../infra/memory/queue.ts";
import { settingsOf } from "../../infra/settings.ts";
import { handleWork } from "../../shared/drive/work.ts";
import { scheduleInput } from "../../shared/queue/timers.ts";
import { handleSchedule } from "../../shared/schedules/scheduled.ts";
import { handleInbox } from "../../shared/step/step.ts";
import { Logs } from "../../shared/storage/log.ts";
import { Random } from "./random.ts";

/** What can happen at an await. */
export const FAULTS = ["crash before", "crash after", "error", "lost reply", "applied twice", "freeze"];
/** What a queue can do with a message. */
export const QUEUE_FAULTS = ["throttled", "delivered twice", "delete lost", "stale delete"];

export const SCHEDULE_FAULTS = ["fired twice", "fired late"];

const NEVER = new Promise(() => {});
const TICKS_MAX = 50_000;

/**
 * Runs the real step and tool code as short-lived processes. Each thing that a process awaits takes a seeded
 * time, and may meet a fault: `faultAt(world, action, choices)` names one, or nothing.
 */
export class World {
  clock = new FakeClock();
  trace = [];
  reached = new Map();
  warnings = [];
  /** The worker is offline until then. */
  laptopFromMs = 0;
  #running = new Set();
  #warm = [];
  #processes = 0;

  constructor(seed, makeAgent, faultAt) {
    this.random = new Random(seed);
    this.startMs = this.clock.now();
    this.makeAgent = makeAgent;
    this.faultAt = (action, choices) => faultAt(this, action, choices);
    const settings = settingsOf(makeAgent(this, {}).agent);
    settings.queues.laptop = settings.queues.work;
    this.cloud = new MemoryCloud({
      settings,
      clock: this.clock,
      randomId: () => this.random.hex(24),
      secret: () => "secret",
      warn: (text) => this.warnings.push(text),
    });
    const { visibilitySeconds, redrive } = this.cloud.queues.work;
    this.cloud.queues.laptop = Object.assign(new MemoryQueue(false), { visibilitySeconds, redrive });
  }

  reach(what) {
    this.reached.set(what, (this.reached.get(what) ?? 0) + 1);
  }

  /** A new process. It is `around` everything that it awaits. */
  spawn(name) {
    const process = { name: `${name}${this.#processes++}`, isAlive: true, frozenUntilMs: 0 };
    const resume = async () => {
      while (process.frozenUntilMs > this.clock.now()) await this.clock.sleep(process.frozenUntilMs - this.clock.now());
      if (!process.isAlive) await NEVER;
    };
    process.around = async (action, perform) => {
      if (action === "sleep") return perform().then(resume);
      if (!process.isAlive) await NEVER;
      const fault = this.#fault(process, action, FAULTS);
      if (fault === "freeze") process.frozenUntilMs = this.clock.now() + this.random.pick([2000, 70_000, 200_000]);
      await this.clock.sleep(1 + this.random.below(30));
      await resume();
      if (fault === "crash before") await this.#kill(process);
      if (fault === "error") throw new Error("injected");
      // The SDK sends a request again when the first reply is lost, and others may act in between.
      if (fault === "applied twice" && !action.startsWith("outside")) await perform().then(() => this.clock.sleep(200));
      const result = await perform();
      if (action === "get checkpoint" && result !== undefined) this.reach("checkpoint read");
      if (fault === "crash after") await this.#kill(process);
      if (fault === "lost reply") throw new Error("injected");
      await resume();
      return result;
    };
    const send = (body, options) =>
      process.around("send laptop", async () =>
        this.cloud.queues.laptop.send(this.random.hex(24), body, options, this.clock.now()),
      );
    process.ports = { ...this.cloud.ports(process.around), workers: new Map([["laptop", { send }]]) };
    return Object.assign(process, this.makeAgent(this, process));
  }

  /** Runs until no process, timer or message is left. False if that never happens. */
  async run(letsApprovalsExpire = false) {
    const isLive = (name) => letsApprovalsExpire || !name.startsWith("expiry-");
    for (let ticks = 0; ticks < TICKS_MAX; ticks++) {
      this.#deliver();
      const due = this.cloud.scheduler.take(this.clock.now(), isLive);
      if (due !== undefined) void this.fire(due.input);
      // New processes get to their first await before time moves.
      await setImmediate();
      const laptopMs = Math.max(this.laptopFromMs, this.cloud.queues.laptop.nextVisibleAtMs());
      const nextMs = Math.min(
        laptopMs,
        this.clock.nextAtMs(),
        this.cloud.nextVisibleAtMs(),
        this.cloud.scheduler.nextAtMs(isLive),
      );
      if (Number.isFinite(nextMs)) await this.clock.tick(nextMs);
      else if (Object.values(this.cloud.queues).every((queue) => queue.redrive.to.messages.size === 0)) return true;
      else void this.#sweep();
    }
    return false;
  }

  #fault(process, action, choices) {
    const fault = this.faultAt(action, choices);
    const seconds = ((this.clock.now() - this.startMs) / 1000).toFixed(3);
    this.trace.push(`${seconds} ${process.name} ${action}${fault ? ` <- ${fault}` : ""}`);
    if (fault) this.reach(fault);
    return fault;
  }

  #kill(process) {
    process.isAlive = false;
    process.done?.abort();
    this.#running.delete(process);
    return NEVER;
  }

  #deliver() {
    for (const [name, queue] of Object.entries(this.cloud.queues)) {
      if (name === "laptop" && this.clock.now() < this.laptopFromMs) continue;
      for (let receipt = queue.receive(this.clock.now()); receipt; receipt = queue.receive(this.clock.now())) {
        const fault = this.#fault({ name }, "receive", QUEUE_FAULTS);
        if (fault !== "throttled") void this.#invoke(name, receipt, fault);
        if (fault === "delivered twice") void this.#invoke(name, receipt, undefined);
      }
    }
  }

  async #invoke(name, receipt, fault) {
    const process = (name === "inbox" && this.random.chance(0.7) && this.#warm.shift()) || this.spawn(name);
    const { agent, model, couriers, ports, around } = process;
    const queue = this.cloud.queues[name];
    const delivery = this.cloud.delivery(name, receipt, around);
    const done = new AbortController();
    process.done = done;
    process.begin();
    process.logs ??= new Logs(ports, agent.name);
    this.#running.add(process);
    if ([...this.#running].some((other) => other !== process && other.messageId === receipt.id))
      this.reach("stale worker");
    process.messageId = receipt.id;
    void this.clock
      .sleep(delivery.deadlineMs - this.clock.now(), done.signal)
      .then(() => done.signal.aborted || this.#kill(process));

    const verdict = await (name === "inbox"
      ? handleInbox({ agent, ports, model, couriers, logs: process.logs }, delivery)
      : handleWork({ agent, ports, name: name === "work" ? undefined : name }, delivery));
    if (!process.isAlive) return;
    if (verdict === "done" && fault !== "delete lost") {
      // SQS may honour a receipt that is no longer the latest.
      if (fault === "stale delete") queue.messages.delete(receipt.id);
      else queue.delete(receipt.receipt);
    }
    done.abort();
    this.#running.delete(process);
    // Lambda freezes whatever a handler leaves running.
    if (name === "inbox") this.#warm.push(process);
    else process.isAlive = false;
  }

  /** Scheduler may be late or fire twice. Lambda then tries three times, and leaves the event among the dead letters. */
  async fire(input) {
    const fault = this.#fault({ name: "scheduler" }, "fire", SCHEDULE_FAULTS);
    if (fault === "fired twice") void this.clock.sleep(this.random.below(100)).then(() => this.fire(input));
    if (fault === "fired late") await this.clock.sleep(100_000);
    for (let tries = 0; tries < 3; tries++) {
      const process = this.spawn("heartbeat");
      process.done = new AbortController();
      let isDone = false;
      void handleSchedule(process.agent, process.ports, this.cloud.deadLetters(process.around), input)
        .then(
          () => {
            isDone = true;
          },
          (error) => this.warnings.push(`An event stays queued. ${error.message}`),
        )
        .then(() => process.done.abort());
      await this.clock.sleep(120_000, process.done.signal);
      process.isAlive = false;
      if (isDone) return;
    }
    this.cloud.queues.work.redrive.to.send(this.random.hex(24), input, {}, this.clock.now());
  }

  /** It runs only when there is a dead letter, so that a run can come to rest. One that stays makes `run` give up. */
  async #sweep() {
    await this.clock.sleep(60_000);
    this.reach("swept");
    await this.fire(scheduleInput({ kind: "sweep" }));
  }
}
