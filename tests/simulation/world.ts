import { setImmediate } from "node:timers/promises";
import { FakeClock } from "../../infra/memory/clock.ts";
import { MemoryCloud } from "../../infra/memory/cloud.ts";
import { deliverWith } from "../../infra/memory/faults.ts";
import { MemoryQueue } from "../../infra/memory/queue.ts";
import { settingsOf } from "../../infra/settings.ts";
import { handleDirect, handleWork } from "../../shared/runtime/calls/work.ts";
import { handleSchedule } from "../../shared/runtime/schedules/scheduled.ts";
import { handleInbox } from "../../shared/runtime/step/step.ts";
import { Logs } from "../../shared/storage/log.ts";
import { scheduleInput } from "../../shared/storage/queue/timers.ts";
import { Dynamo } from "./dynamo.ts";
import { QUEUE_FAULTS, SCHEDULE_FAULTS } from "./faults.ts";
import { History } from "./history.ts";
import { Process } from "./process.ts";
import { Random } from "./random.ts";

const TICKS_MAX = 50_000;
const HOPS_MAX = 16;
const SETTINGS = settingsOf({ channels: [], tools: [] });
SETTINGS.queues.laptop = SETTINGS.queues.work;

/**
 * Lambda, the queues and Scheduler, around the real step, tool and heartbeat code. `cast(world, process)` gives each
 * process its agent, and `faultAt(world, action, choices)` names one of the choices, or nothing.
 */
export class World {
  clock = new FakeClock();
  startMs = this.clock.now();
  history = new History(this.clock);
  dynamo = new Dynamo(this);
  reached = new Map();
  faults = 0;
  /** Steps that began as a redelivery, and additions to a counter that a fault may have doubled. */
  repeats = { steps: 0, additions: 0 };
  warnings = [];
  /** Why each invocation that met no fault left its message queued. */
  heldUp = [];
  /** The worker is offline until then. */
  laptopFromMs = 0;
  /** For a time, others have used up the account's quota, and each message of one queue is throttled, or `only` one. */
  starved = undefined;
  /** Of the agent's code. */
  version = 1;
  #steps = [];
  #running = new Set();
  #warm = [];
  #processes = 0;
  #cast;
  #faultAt;

  constructor(seed, { cast, faultAt, skewMs = 0 }) {
    this.random = new Random(seed);
    this.skewMs = skewMs;
    this.#cast = cast;
    this.#faultAt = faultAt;
    const [clock, randomId] = [this.clock, () => this.randomId()];
    const warn = (text) => this.warnings.push(text);
    this.cloud = new MemoryCloud({ settings: SETTINGS, clock, randomId, secret: () => "secret", warn });
    const { visibilitySeconds, redrive } = this.cloud.queues.work;
    this.cloud.queues.laptop = Object.assign(new MemoryQueue(false), { visibilitySeconds, redrive });
  }

  randomId() {
    return this.random.hex(24);
  }

  reach(what) {
    this.reached.set(what, (this.reached.get(what) ?? 0) + 1);
  }

  note(who, what, fault) {
    this.#steps.push([this.clock.now(), who, what, fault]);
  }

  /** A place inside a service, which shows in the trace only if it fails. */
  faultAt(action, choices) {
    const fault = this.#faultAt(this, action, choices);
    if (fault === undefined) return undefined;
    this.faults += 1;
    this.note("-", action, fault);
    this.reach(fault);
    return fault;
  }

  step(who, action, choices) {
    const fault = this.#faultAt(this, action, choices);
    this.note(who, action, fault);
    if (fault === undefined) return undefined;
    this.faults += 1;
    if (/^(add|UpdateItem)/.test(action) && ["applied twice", "lost reply"].includes(fault))
      this.repeats.additions += 1;
    this.reach(fault);
    return fault;
  }

  get trace() {
    return this.#steps.map(
      ([atMs, who, what, fault]) =>
        `${((atMs - this.startMs) / 1000).toFixed(3)} ${who} ${what}${fault ? ` <- ${fault}` : ""}`,
    );
  }

  spawn(name) {
    const process = new Process(this, `${name}${this.#processes++}`);
    return Object.assign(process, { version: this.version }, this.#cast(this, process));
  }

  /** Invocations that are running go on with the old code. */
  deploy() {
    this.version += 1;
    this.note("operator", "deploys");
    const isInTurn = ({ events }) => events.findLast(({ kind }) => kind.startsWith("turn-"))?.kind === "turn-started";
    if (this.history.lives().some(isInTurn)) this.reach("deploy in mid-turn");
  }

  /** Runs until no process, timer or message is left. False if that never happens. */
  async run(letsApprovalsExpire = false) {
    const { clock, cloud } = this;
    const isLive = (name) => letsApprovalsExpire || !name.startsWith("expiry-");
    for (let ticks = 0; ticks < TICKS_MAX; ticks++) {
      const steps = this.#steps.length;
      this.#deliver();
      const due = cloud.scheduler.take(clock.now(), isLive);
      if (due !== undefined) void this.fire(due.input);
      // New processes get to their first await before time moves.
      if (ticks === 0 || this.#steps.length > steps) await setImmediate();
      const laptopMs = Math.max(this.laptopFromMs, cloud.queues.laptop.nextVisibleAtMs());
      const nextMs = Math.min(laptopMs, clock.nextAtMs(), cloud.nextVisibleAtMs(), cloud.scheduler.nextAtMs(isLive));
      if (Number.isFinite(nextMs)) await clock.tick(nextMs);
      else if (Object.values(cloud.queues).every((queue) => queue.redrive.to.messages.size === 0)) return true;
      else void this.#sweep();
    }
    return false;
  }

  #deliver() {
    for (const name of ["inbox", "work", "laptop"]) {
      const queue = this.cloud.queues[name];
      if (queue.messages.size === 0 || (name === "laptop" && this.clock.now() < this.laptopFromMs)) continue;
      for (let receipt = queue.receive(this.clock.now()); receipt; receipt = queue.receive(this.clock.now())) {
        const isStarved =
          name === this.starved?.queue &&
          receipt.body.includes(this.starved.only ?? "") &&
          this.clock.now() > this.starved.fromMs &&
          this.clock.now() < this.starved.untilMs;
        const fault = isStarved ? "throttled" : this.step(name, `receive ${summaryOf(receipt)}`, QUEUE_FAULTS);
        if (isStarved) this.note(name, `receive ${summaryOf(receipt)}`, fault);
        deliverWith(fault, (_mayDelete, isFirst) => void this.#invoke(name, receipt, isFirst ? fault : undefined));
      }
    }
  }

  async #invoke(name, receipt, fault) {
    const lineage = { ...receipt.traceHeader, [name]: (receipt.traceHeader?.[name] ?? 0) + 1 };
    if (lineage[name] > HOPS_MAX && name !== "laptop") {
      this.reach("17th hop");
      if (!SETTINGS.functions[SETTINGS.queues[name].consumer].allowsRecursion)
        return this.heldUp.push("Lambda saw a loop");
    }
    this.#warm = this.#warm.filter(({ version }) => version === this.version);
    const process = (name === "inbox" && this.random.chance(0.85) && this.#warm.pop()) || this.spawn(name);
    const { agent, model, transcribe, telemetry, couriers, ports, around } = process;
    const [queue, delivery, done] = [
      this.cloud.queues[name],
      this.cloud.delivery(name, receipt, around),
      new AbortController(),
    ];
    const end = () => [done.abort("over"), this.#running.delete(process)];
    for (const other of this.#running) if (other.messageId === receipt.id) this.reach("stale worker");
    this.#running.add(Object.assign(process, { lineage, messageId: receipt.id, hasMetFault: false, onDeath: end }));
    void this.clock
      .sleep(delivery.deadlineMs - this.clock.now(), done.signal)
      .then(() => done.signal.aborted || process.kill());
    delivery.deadlineMs += process.skewMs;
    if (name === "inbox" && receipt.receiveCount > 1) this.repeats.steps += 1;
    process.begin(/"session":"([^"]*)/.exec(receipt.body)?.[1]);
    process.logs ??= new Logs(ports, agent.name);

    let complaint = "";
    const warn = (text, more) => {
      if (text.includes("stays queued")) complaint = `${text} ${more?.quoted ?? ""}`;
      ports.warn(text, more);
    };
    const invokeTool = (body) => around("invoke tool", () => this.#invokeTool(body));
    const verdict = await (name === "inbox"
      ? handleInbox(
          { agent, ports: { ...ports, warn }, model, invokeTool, transcribe, telemetry, couriers, logs: process.logs },
          delivery,
        )
      : handleWork(
          { agent, ports: { ...ports, warn }, telemetry, name: name === "work" ? undefined : name },
          delivery,
        ));
    if (!process.isAlive) return;
    if (complaint !== "" && !(process.hasMetFault && /injected/.test(complaint))) this.heldUp.push(complaint);
    if (verdict === "done" && fault !== "delete lost") {
      // SQS may honour a receipt that is no longer the latest.
      if (fault === "stale delete") queue.messages.delete(receipt.id);
      else queue.delete(receipt.receipt);
    }
    end();
    // Lambda freezes whatever a handler leaves running.
    if (process.pending > 0) this.reach("work left frozen");
    if (name === "inbox" && process.pending === 0)
      this.#warm.splice(this.random.below(this.#warm.length + 1), 0, process);
    else process.isAlive = false;
  }

  #invokeTool(body) {
    const process = this.spawn("work");
    const { agent, ports, telemetry } = process;
    this.reach("prepared directly");
    return new Promise((resolve, reject) => {
      process.onDeath = () => reject(new Error("injected"));
      handleDirect({ agent, ports, telemetry }, body).then(resolve, reject);
    });
  }

  /** Scheduler may be late or fire twice. Lambda then tries three times, and leaves the event among the dead letters. */
  async fire(input) {
    const fault = this.step("scheduler", "fire", SCHEDULE_FAULTS);
    if (fault === "fired twice") void this.clock.sleep(this.random.below(100)).then(() => this.fire(input));
    if (fault === "fired late") await this.clock.sleep(100_000);
    for (let tries = 0; tries < 3; tries++) {
      const work = ({ agent, ports, around }) => handleSchedule(agent, ports, this.cloud.deadLetters(around), input);
      if (await this.attempt("heartbeat", work, 120_000)) return;
    }
    this.cloud.queues.work.redrive.to.send(this.randomId(), input, {}, this.clock.now());
  }

  /** Runs `work` in a new process. True if it ends well, and in time. */
  async attempt(name, work, limitMs) {
    const [process, done] = [this.spawn(name), new AbortController()];
    let isDone = false;
    process.onDeath = () => done.abort("over");
    const succeed = () => {
      isDone = true;
    };
    const fail = ({ message }) => message === "injected" || this.heldUp.push(`${name}: ${message}`);
    void work(process).then(succeed, fail).then(process.onDeath);
    await this.clock.sleep(limitMs, done.signal);
    process.isAlive = false;
    return isDone;
  }

  /** It runs only when there is a dead letter, so that a run can come to rest. One that stays makes `run` give up. */
  async #sweep() {
    await this.clock.sleep(60_000);
    this.reach("swept");
    await this.fire(scheduleInput({ kind: "sweep" }));
  }
}

/** Such as "input message m0 (2)", for the trace. */
function summaryOf({ body, receiveCount }) {
  const words = body.slice(0, 200).match(/(?<="(?:kind|session|id)":")[^"]*/g) ?? ["a large message"];
  return words.slice(0, 4).join(" ") + (receiveCount > 1 ? ` (${receiveCount})` : "");
}
