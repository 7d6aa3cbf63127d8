import { randomBytes } from "node:crypto";
import { FakeClock } from "../../../infra/memory/clock.ts";
import { MemoryCloud } from "../../../infra/memory/cloud.ts";
import { MemoryQueue } from "../../../infra/memory/queue.ts";
import { settingsOf } from "../../../infra/settings.ts";
import { manifestOf } from "../../../shared/agent/manifest.ts";
import { handleDirect, handleWork } from "../../../shared/runtime/calls/work.ts";
import { webhookApp } from "../../../shared/runtime/http/app.ts";
import { handleInbox } from "../../../shared/runtime/step/step.ts";
import { Logs } from "../../../shared/storage/log.ts";
import { Meter } from "./meter.ts";

/** Storage answers at once here, so each invocation keeps its process for this much longer. */
const OVERHEAD_MS = 50;

export const SECRET = "a-secret-of-the-count-and-long-enough";

/**
 * The real handlers on a `MemoryCloud`, run as Lambda runs them: a process serves one message at a time, and a message
 * that finds none idle starts a new one, with empty caches.
 */
export class Fleet {
  readonly clock = new FakeClock();
  readonly meter = new Meter(this.clock);
  readonly warnings = [];
  readonly cloud;
  #idle = { webhook: [], step: [], tool: [] };
  #running = 0;
  #failure;
  /** A queue for each of the inbox's groups, since one `MemoryQueue` looks through all its messages at each receive. */
  readonly #groups = new Map();
  readonly #start;

  /** `modelOn` and `agentOn` are given the fleet's clock. */
  constructor({ agentOn, modelOn, couriers, receivers }) {
    const [agent, model] = [agentOn(this.clock), modelOn(this.clock)];
    this.cloud = new MemoryCloud({
      settings: settingsOf(agent),
      clock: this.clock,
      randomId: () => randomBytes(12).toString("hex"),
      secret: () => SECRET,
      warn: (text) => this.warnings.push(text),
    });
    this.#start = {
      webhook: (ports) => webhookApp(ports, manifestOf(agent), receivers).request,
      step: (ports) => {
        const invokeTool = (body) => this.#invoke("tool", { body, isDirect: true });
        const deps = { agent, ports, couriers, model, invokeTool, logs: new Logs(ports, agent.name) };
        return (delivery) => handleInbox(deps, delivery);
      },
      tool: (ports) => (event) =>
        event.isDirect ? handleDirect({ agent, ports }, event.body) : handleWork({ agent, ports }, event),
    };
  }

  /** One process's view of the cloud. */
  ports() {
    return {
      ...this.cloud.ports(),
      table: this.meter.table(this.cloud.table),
      inbox: { send: async (body, options) => this.#send("inbox", body, options) },
      work: { send: async (body, options) => this.#send("work", body, options) },
    };
  }

  request(path, init) {
    return this.#invoke("webhook", path, init);
  }

  /** Runs the clock until `work`, and all that it has set off, is over. */
  async run(work) {
    this.#spawn(work);
    while (this.#running > 0 && !this.#failure) {
      const nextAtMs = this.clock.nextAtMs();
      await this.clock.tick(Number.isFinite(nextAtMs) ? nextAtMs : this.clock.now());
    }
    if (this.#failure) throw this.#failure;
  }

  /** Ends every process, and starts the count anew. */
  reset() {
    this.#idle = { webhook: [], step: [], tool: [] };
    this.meter.clear();
  }

  #spawn(work) {
    this.#running += 1;
    work()
      .catch((error) => (this.#failure = error))
      .finally(() => (this.#running -= 1));
  }

  async #invoke(name, ...event) {
    const [handler, startMs] = [this.#idle[name].pop() ?? this.#start[name](this.ports()), this.clock.now()];
    const result = await handler(...event);
    await this.clock.sleep(OVERHEAD_MS);
    this.meter.add("seconds running", name, (this.clock.now() - startMs) / 1000);
    this.#idle[name].push(handler);
    return result;
  }

  #send(name, body, options) {
    const groupId = name === "inbox" ? options.groupId : undefined;
    const queue = this.#groups.get(groupId) ?? new MemoryQueue(name === "inbox");
    if (groupId !== undefined) this.#groups.set(groupId, queue);
    const wasEmpty = queue.messages.size === 0;
    this.meter.call("SendMessage", groupId);
    queue.send(randomBytes(12).toString("hex"), body, options, this.clock.now());
    if (wasEmpty) this.#spawn(() => this.#poll(name, queue, groupId));
  }

  async #poll(name, queue, groupId) {
    while (queue.messages.size > 0) {
      await this.clock.sleep(queue.nextVisibleAtMs() - this.clock.now());
      const receipt = queue.receive(this.clock.now());
      this.meter.call("ReceiveMessage", groupId);
      const hideFor = async () => this.meter.call("ChangeMessageVisibility", groupId);
      const delivery = { ...this.cloud.delivery(name, receipt), hideFor };
      if ((await this.#invoke(name === "inbox" ? "step" : "tool", delivery)) !== "done")
        throw new Error(`A message failed. ${this.warnings.at(-1)}`);
      this.meter.call("DeleteMessage", groupId);
      queue.delete(receipt.receipt);
    }
  }
}
