import type { ClassicLevel } from "classic-level";
import { checkFormat } from "../../../shared/storage/format.ts";
import { FIRST_FORMAT } from "../../../shared/storage/version.ts";
import { MemoryQueue, type QueuedMessage } from "../../memory/queue.ts";
import type { Disk } from "./disk.ts";

/** Queues that survive the process and a power cut: held in memory, with each change written to LevelDB. */
export class QueueStore {
  readonly queues = new Map<string, MemoryQueue>();
  readonly #level: ClassicLevel<string, string>;
  readonly #disk: Disk;
  /** By key. Undefined is a deletion. */
  #unsaved = new Map<string, QueuedMessage | undefined>();
  /** The messages that have been received since the last write, as they were before. */
  #taken: { queue: MemoryQueue; before: QueuedMessage }[] = [];
  /** Whether a message has come or gone since the last write. A start makes the rest visible anyway, so they need no sync. */
  #needsSync = false;
  #saving: Promise<void> = Promise.resolve();
  #lastId = 0;
  readonly #waiters = new Set<() => void>();

  constructor(level: ClassicLevel<string, string>, disk: Disk) {
    this.#level = level;
    this.#disk = disk;
  }

  /** Whoever held a message when the last process ended is gone, so it is visible again at once. */
  async open(name: string): Promise<void> {
    if (this.queues.has(name)) return;
    const queue = new MemoryQueue(name.endsWith(".fifo"));
    for await (const value of this.#level.values({ gt: `${name}/`, lt: `${name}0` })) {
      const { format, message } = JSON.parse(value) as { format: unknown; message: QueuedMessage };
      checkFormat(format, `A message on the queue ${name}`);
      queue.messages.set(message.id, message.receiveCount > 0 ? { ...message, visibleAtMs: 0 } : message);
      this.#lastId = Math.max(this.#lastId, Number(message.id));
    }
    const known = new Map(queue.messages);
    queue.onChange = (id) => {
      const [before, now] = [known.get(id), queue.messages.get(id)];
      if (before && now && now.receiveCount > before.receiveCount) this.#taken.push({ queue, before });
      if (!before || !now) this.#needsSync = true;
      if (now === undefined) known.delete(id);
      else known.set(id, now);
      this.#unsaved.set(`${name}/${id}`, now);
      for (const wake of this.#waiters) wake();
    };
    this.queues.set(name, queue);
  }

  /** Ids sort in the order of sending, which is how that order survives a restart. */
  nextId(): string {
    this.#lastId += 1;
    return String(this.#lastId).padStart(16, "0");
  }

  /** Resolves once every change so far is on disk. Changes that fail to be written are tried again by the next call. */
  save(): Promise<void> {
    const write = async (): Promise<void> => {
      await this.#disk.mend();
      const [changes, taken, sync] = [this.#unsaved, this.#taken, this.#needsSync];
      [this.#unsaved, this.#taken, this.#needsSync] = [new Map(), [], false];
      if (changes.size === 0) return;
      try {
        await this.#disk.write(
          [...changes].map(([key, message]) =>
            message
              ? { type: "put", key, value: JSON.stringify({ format: FIRST_FORMAT, message }) }
              : { type: "del", key },
          ),
          { sync },
        );
      } catch (error) {
        this.#unsaved = new Map([...changes, ...this.#unsaved]);
        this.#needsSync ||= sync;
        // Nobody gets these, so they would stay hidden for the whole visibility timeout, and end as dead letters.
        for (const { queue, before } of taken) queue.putBack(before);
        throw error;
      }
    };
    this.#saving = this.#saving.then(write, write);
    return this.#saving;
  }

  /** Resolves at the next change to any queue, at `untilMs`, or when `signal` aborts. */
  changed(untilMs: number, signal: AbortSignal): Promise<void> {
    return new Promise((resolve) => {
      const wake = (): void => {
        clearTimeout(timer);
        signal.removeEventListener("abort", wake);
        this.#waiters.delete(wake);
        resolve();
      };
      const timer = setTimeout(wake, untilMs - Date.now());
      signal.addEventListener("abort", wake);
      this.#waiters.add(wake);
    });
  }
}
