import { createHash } from "node:crypto";
import { setImmediate } from "node:timers/promises";
import { FakeClock } from "../../../../infra/memory/clock.ts";
import { MemoryCloud } from "../../../../infra/memory/cloud.ts";
import { manifestOf } from "../../../../shared/agent/manifest.ts";
import { modelSettings } from "../../../../shared/agent/model-settings.ts";
import { modelClient } from "../../../../shared/models/client.ts";
import { handleWork } from "../../../../shared/runtime/calls/work.ts";
import { webhookApp } from "../../../../shared/runtime/http/app.ts";
import { handleSchedule } from "../../../../shared/runtime/schedules/scheduled.ts";
import { handleInbox } from "../../../../shared/runtime/step/step.ts";
import { Logs } from "../../../../shared/storage/log.ts";
import { ASSUMED } from "./assumptions.ts";
import { meteredPorts, Usage } from "./meter.ts";

export const SECRET = "the-value-of-every-secret";
/** A receive from an empty queue of dead letters waits for so long. */
const EMPTY_RECEIVE_MS = 1000;

/** The four functions on a `MemoryCloud`, with every invocation timed and metered. None keeps a session in memory. */
export class MeteredDeployment {
  clock = new FakeClock();
  usage = new Usage();
  #running = 0;
  #failure;

  /** `settings` are those of infra/settings.ts, and `transport` stands for the model's provider. */
  constructor({ agent, settings, transport, receivers, couriers = {} }) {
    Object.assign(this, { agent, settings, transport, receivers, couriers });
    let ids = 0;
    // They deflate as badly as random ones, and are the same in every run.
    const randomId = () => createHash("sha256").update(String(ids++)).digest("hex").slice(0, 24);
    this.cloud = new MemoryCloud({ settings, clock: this.clock, randomId, secret: () => SECRET, warn() {} });
  }

  /** A request to `webhook`. It resolves with the body's chunks, each `{ text, atMs }`. */
  request(path, init) {
    return this.#invoke("webhook", async ({ ports }) => {
      const response = await webhookApp(ports, manifestOf(this.agent), this.receivers).request(path, init);
      if (!response.ok) throw new Error(`${path}: ${await response.text()}`);
      const chunks = [];
      for await (const bytes of response.body ?? [])
        chunks.push({ text: Buffer.from(bytes).toString(), atMs: this.clock.now() });
      this.sendOut(chunks.map(({ text }) => text).join(""));
      return chunks;
    });
  }

  sendOut(body) {
    this.usage.add({ sentBytes: Buffer.byteLength(body) + ASSUMED.envelopeBytes });
  }

  /** Moves the clock until `work` has ended and no function runs, and gives its result. */
  async run(work) {
    const { clock, cloud } = this;
    const result = this.#watch(work);
    while (this.#running > 0) {
      for (const name of ["inbox", "work"]) this.#deliver(name);
      this.#fire();
      await setImmediate();
      const dueMs = Math.min(cloud.nextVisibleAtMs(), cloud.scheduler.nextAtMs());
      if (Number.isFinite(Math.min(dueMs, clock.nextAtMs()))) await clock.tick(dueMs);
      if (this.#failure) throw this.#failure;
    }
    return result;
  }

  async #watch(work) {
    this.#running += 1;
    try {
      return await work();
    } catch (error) {
      this.#failure = error;
    } finally {
      this.#running -= 1;
    }
  }

  async #invoke(name, handle) {
    const startMs = this.clock.now();
    const result = await handle(meteredPorts(this, name, this.settings.functions[name].memoryMb));
    const ms = this.clock.now() - startMs;
    this.usage.add({ [`${name}Ms`]: ms, [`${name}Invocations`]: 1, logBytes: ASSUMED.platformLogBytes });
    return result;
  }

  #deliver(name) {
    const { agent, couriers, cloud, clock } = this;
    const receipt = cloud.queues[name].receive(clock.now());
    if (receipt === undefined) return;
    const handle = ({ ports, call }) => {
      const hide = (_action, perform) => call("sqs", { sqsRequests: 1 }).then(perform);
      const delivery = cloud.delivery(name, receipt, hide);
      if (name === "work") return handleWork({ agent, ports }, delivery);
      const model = modelClient(() => modelSettings(agent.model, {}), { ...ports, transport: this.transport });
      return handleInbox({ agent, ports, couriers, model, logs: new Logs(ports, agent.name) }, delivery);
    };
    void this.#watch(async () => {
      await clock.sleep(ASSUMED.hopMs);
      const isDone = (await this.#invoke(this.settings.queues[name].consumer, handle)) === "done";
      if (isDone) cloud.queues[name].delete(receipt.receipt);
      // The mapping's own receive and delete.
      this.usage.add({ sqsRequests: isDone ? 2 : 1 });
    });
  }

  #fire() {
    const firing = this.cloud.scheduler.take(this.clock.now());
    if (firing === undefined) return;
    this.usage.add({ firings: 1 });
    const handle = ({ ports, call }) => {
      const dead = this.cloud.deadLetters(async (_action, perform) => {
        await call("sqs", { sqsRequests: 1 });
        const result = await perform();
        if (result?.length === 0) await this.clock.sleep(EMPTY_RECEIVE_MS);
        return result;
      });
      return handleSchedule(this.agent, ports, dead, firing.input);
    };
    void this.#watch(() => this.#invoke("heartbeat", handle));
  }
}
