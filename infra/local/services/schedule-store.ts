import type { ClassicLevel } from "classic-level";
import { checkFormat } from "../../../shared/storage/format.ts";
import { FIRST_FORMAT } from "../../../shared/storage/version.ts";
import { MemoryScheduler, type StoredSchedule } from "../../memory/scheduler.ts";
import type { Disk } from "./disk.ts";

/** No queue's name begins so. */
const PREFIX = "!schedules/";

/** An agent's schedules, held in memory and written to LevelDB. */
export class ScheduleStore extends MemoryScheduler {
  readonly #level: ClassicLevel<string, string>;
  readonly #disk: Disk;
  readonly #prefix: string;

  constructor(level: ClassicLevel<string, string>, disk: Disk, group: string) {
    super();
    this.#level = level;
    this.#disk = disk;
    this.#prefix = `${PREFIX}${group}/`;
  }

  async open(): Promise<void> {
    for await (const value of this.#level.values({ gt: this.#prefix, lt: `${this.#prefix}~` })) {
      const { format, schedule } = JSON.parse(value) as { format: unknown; schedule: StoredSchedule };
      checkFormat(format, "A schedule");
      this.schedules.set(schedule.name, schedule);
    }
  }

  /** Resolves once this schedule, or its absence, is on disk. */
  async save(name: string): Promise<void> {
    await this.#disk.mend();
    const [key, schedule] = [this.#prefix + name, this.schedules.get(name)];
    await this.#disk.write([
      schedule ? { type: "put", key, value: JSON.stringify({ format: FIRST_FORMAT, schedule }) } : { type: "del", key },
    ]);
  }
}
