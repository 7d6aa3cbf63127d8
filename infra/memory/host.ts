import { randomBytes } from "node:crypto";
import { setImmediate, setTimeout } from "node:timers/promises";
import type { Courier } from "../../shared/agent/courier.ts";
import type { Agent } from "../../shared/agent/define-agent.ts";
import type { Transcriber } from "../../shared/agent/transcribe-options.ts";
import { messageOf } from "../../shared/base/errors.ts";
import type { InvokeTool, Telemetry } from "../../shared/base/ports.ts";
import type { Model } from "../../shared/engine/model.ts";
import { handleDirect, handleWork } from "../../shared/runtime/calls/work.ts";
import { standingSchedules } from "../../shared/runtime/schedules/deployed-schedules.ts";
import { handleSchedule } from "../../shared/runtime/schedules/scheduled.ts";
import { handleInbox } from "../../shared/runtime/step/step.ts";
import { Logs } from "../../shared/storage/log.ts";
import { type QueueName, settingsOf } from "../settings.ts";
import { FakeClock } from "./clock.ts";
import { type Around, MemoryCloud, type Receipt } from "./cloud.ts";
import { deliverWith, type Fault, withFault } from "./faults.ts";
import { preload } from "./preload.ts";
import { startingLater } from "./scheduler.ts";

/** A new one each time: a shared one would keep alive every host that ever waited on it. */
const never = (): Promise<never> => new Promise(() => {});

/** Something that a process is about to do. */
export interface Place {
  /** Such as "step" or "tool refund". */
  process: string;
  action: string;
}

/** Runs the real step and tool code on a `MemoryCloud`. Nothing moves except inside `run` and `advance`. */
export class MemoryHost {
  readonly clock = new FakeClock();
  readonly cloud: MemoryCloud;
  readonly warnings: string[] = [];
  /** Replacing it stands for a deploy. */
  agent: Agent;
  couriers: Record<string, Courier> = {};
  transcribe: Transcriber | undefined;
  telemetry: Telemetry | undefined;
  /** While this holds, the clock skips nothing, not even in `advance`. */
  needsRealTime = (): boolean => false;

  faultAt: ((place: Place) => Fault | undefined) | undefined;
  /** Is told when `run` has left nothing to do. */
  onRest: (() => void) | undefined;

  readonly #model: Model;
  readonly #running = new Set<object>();
  #failure: { error: unknown } | undefined;
  /** Real time that the clock has yet to follow. */
  #behindMs = 0;

  constructor(agent: Agent, model: Model, secrets: Readonly<Record<string, string>>) {
    this.agent = agent;
    this.#model = (prompt, options) =>
      model(prompt, options).catch((error: unknown) => {
        this.#failure = { error };
        return never();
      });
    this.cloud = new MemoryCloud({
      settings: settingsOf(agent),
      clock: this.clock,
      randomId: () => randomBytes(12).toString("hex"),
      secret: (_kind, name) => secrets[name],
      warn: (text) => this.warnings.push(text),
    });
    for (const schedule of standingSchedules(agent))
      this.cloud.scheduler.create(startingLater(schedule, this.clock.now()), this.clock.now());
  }

  async run(until?: () => unknown): Promise<void> {
    while (!(await until?.())) {
      if (await this.#deliverOne()) continue;
      if (this.#running.size > 0) {
        await this.#keepRealTime();
      } else if (Number.isFinite(this.#nextOwnWaitMs())) {
        await this.#skip();
      } else if (until !== undefined) {
        throw new Error("The agent has nothing left to do, and the condition never held.");
      } else {
        this.onRest?.();
        return this.#checkDeadLetters();
      }
    }
  }

  async advance(durationMs: number): Promise<void> {
    await preload();
    const endMs = this.clock.now() + durationMs;
    for (;;) {
      if (await this.#deliverOne()) continue;
      if (this.clock.now() >= endMs && this.clock.nextAtMs() > endMs) return;
      await this.#skip(endMs);
    }
  }

  crash(): void {
    this.#running.clear();
  }

  /** Heartbeats, reminders, an approval's expiry and a wait's timeout are not waited for, or there would always be something left to do. */
  #nextOwnWaitMs(): number {
    const queued = [...this.cloud.queues.work.messages.values()].filter(
      ({ body, receiveCount }) => receiveCount > 0 || !/"kind":"reminder"|"isTimeout":true/.test(body),
    );
    const timerAtMs = this.cloud.scheduler.nextAtMs((name) => name.startsWith("timer-"));
    return Math.min(
      timerAtMs,
      this.cloud.queues.inbox.nextVisibleAtMs(),
      ...queued.map(({ visibleAtMs }) => visibleAtMs),
    );
  }

  #skip(endMs = Number.POSITIVE_INFINITY): Promise<void> {
    if (this.needsRealTime()) return this.#keepRealTime(endMs);
    return this.clock.tick(Math.min(endMs, this.cloud.nextVisibleAtMs(), this.cloud.scheduler.nextAtMs()));
  }

  /** It may fall behind, and never gets ahead. */
  async #keepRealTime(endMs = Number.POSITIVE_INFINITY): Promise<void> {
    const startMs = performance.now();
    if (this.clock.nextAtMs() > this.clock.now()) await setTimeout(1);
    const passedMs = this.#behindMs + performance.now() - startMs;
    this.#behindMs = passedMs % 1;
    await this.clock.tick(Math.min(endMs, this.clock.now() + Math.floor(passedMs)));
  }

  /** The inbox goes first, so that a test can get a message in ahead of a call. */
  async #deliverOne(): Promise<boolean> {
    if (this.#failure !== undefined) throw this.#failure.error;
    for (const name of ["inbox", "work"] as const) {
      const receipt = this.cloud.queues[name].receive(this.clock.now());
      if (receipt === undefined) continue;
      const process = name === "inbox" ? "step" : workIn(receipt.body);
      deliverWith(this.faultAt?.({ process, action: "receive" }), (mayDelete) =>
        this.#spawn(process, (around, isAlive) => this.#invoke(name, receipt, around, () => mayDelete && isAlive())),
      );
      return setImmediate(true);
    }
    const firing = this.cloud.scheduler.take(this.clock.now());
    if (firing === undefined) return false;
    this.#spawn("heartbeat", (around) => this.#fire(firing.input, around));
    return setImmediate(true);
  }

  #spawn(name: string, run: (around: Around, isAlive: () => boolean) => Promise<void>, onKill?: () => void): void {
    const process = {};
    const isAlive = (): boolean => this.#running.has(process);
    const kill = (): Promise<never> => {
      this.#running.delete(process);
      onKill?.();
      return never();
    };
    const around: Around = (action, perform) => {
      if (!isAlive()) return never();
      const fault = action === "sleep" ? undefined : this.faultAt?.({ process: name, action });
      const result =
        fault === undefined ? perform() : withFault(fault, perform, { kill, beforeRepeat: () => setImmediate() });
      return result.then((value) => (isAlive() ? value : never()));
    };
    this.#running.add(process);
    void run(around, isAlive).then(() => this.#running.delete(process));
  }

  async #invoke(name: QueueName, receipt: Receipt, around: Around, mayDelete: () => boolean): Promise<void> {
    const { agent, couriers, transcribe, telemetry } = this;
    const [ports, delivery] = [this.cloud.ports(around), this.cloud.delivery(name, receipt, around)];
    const model: Model = (...request) => around("ask model", () => this.#model(...request));
    const invokeTool: InvokeTool = (body) => around("invoke tool", () => this.#invokeTool(body));
    const verdict = await (name === "inbox"
      ? handleInbox(
          { agent, ports, couriers, transcribe, telemetry, model, invokeTool, logs: new Logs(ports, agent.name) },
          delivery,
        )
      : handleWork({ agent, ports, telemetry }, delivery));
    if (verdict === "done" && mayDelete()) this.cloud.queues[name].delete(receipt.receipt);
  }

  #invokeTool(body: string): Promise<string> {
    const { agent, telemetry } = this;
    return new Promise((resolve, reject) => {
      const run = (around: Around): Promise<void> =>
        handleDirect({ agent, ports: this.cloud.ports(around), telemetry }, body).then(resolve, reject);
      this.#spawn("tool", run, () => reject(new Error("The tool function has crashed.")));
    });
  }

  async #fire(input: string, around: Around): Promise<void> {
    await handleSchedule(this.agent, this.cloud.ports(around), this.cloud.deadLetters(around), input).catch(
      (error: unknown) => {
        this.warnings.push(messageOf(error));
        this.cloud.queues.work.redrive?.to.send(randomBytes(12).toString("hex"), input, {}, this.clock.now());
      },
    );
  }

  #checkDeadLetters(): void {
    const isDead = Object.values(this.cloud.queues).some((queue) => queue.redrive?.to.messages.size);
    if (isDead) throw new Error(`A message ended among the dead letters. ${this.warnings.at(-1)}`);
  }
}

/** A large message's tool is not in its body. */
function workIn(body: string): string {
  const [, tool] = /^\{"format":\d+,"message":\{"kind":"call".*?"tool":"([^"]*)"/.exec(body) ?? [];
  return tool === undefined ? "tool" : `tool ${tool}`;
}
