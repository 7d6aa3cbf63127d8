import type { ClassicLevel } from "classic-level";
import { checkFormat, FORMAT } from "../../../shared/storage/format.ts";
import { MemoryQueue, type QueuedMessage } from "../../memory/queue.ts";

/** Queues that survive the process: held in memory, with each change written to LevelDB. */
export class QueueStore {
  readonly queues = new Map<string, MemoryQueue>();
  readonly #level: ClassicLevel<string, string>;
  /** By key. Undefined is a deletion. */
  #unsaved = new Map<string, QueuedMessage | undefined>();
  #saving: Promise<void> = Promise.resolve();
  #lastId = 0;
  readonly #waiters = new Set<() => void>();

  constructor(level: ClassicLevel<string, string>) {
    this.#level = level;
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
    queue.onChange = (id) => {
      this.#unsaved.set(`${name}/${id}`, queue.messages.get(id));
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
      const changes = this.#unsaved;
      this.#unsaved = new Map();
      try {
        await this.#level.batch(
          [...changes].map(([key, message]) =>
            message ? { type: "put", key, value: JSON.stringify({ format: FORMAT, message }) } : { type: "del", key },
          ),
        );
      } catch (error) {
        this.#unsaved = new Map([...changes, ...this.#unsaved]);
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
