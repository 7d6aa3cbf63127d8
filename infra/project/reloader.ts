import { readdirSync, statSync } from "node:fs";
import { systemClock } from "../../shared/base/time/clock.ts";
import { unloadEnvFiles } from "./env-file.ts";
import { loadProject, type Project } from "./load-agent.ts";

/** By path, a mark that changes whenever the file does. */
export type Stamps = Record<string, string>;

/**
 * An agent has few files, so they are polled. Unlike the system's events, that follows a save by rename, works on
 * mounted folders, and misses no edit made between the reading of a file and the start of a watch.
 */
const POLL_MS = 100;
/** A folder of documents may have thousands, so each look is followed by a rest this many times as long. */
const REST_FACTOR = 20;
const REST_MS_MAX = 2000;

/** Loads an agent again and again, and knows when that is needed. */
export class Reloader {
  /** What the latest attempt read, as it was just before. */
  stamps: Stamps = {};
  readonly #file: string;

  constructor(file: string) {
    this.#file = file;
  }

  /** Reads the agent and `.env` afresh. Unless `use` succeeds, the environment goes back to what it was. */
  async load<Result>(use: (project: Project) => Promise<Result>, abandon?: AbortSignal): Promise<Result> {
    const [read, searched]: [Stamps, Stamps] = [{}, {}];
    const into = (stamps: Stamps) => (path: string) => {
      stamps[path] ??= stampOf(path);
    };
    this.stamps = read;
    const restore = unloadEnvFiles();
    try {
      const loading = loadProject(this.#file, { observer: { onRead: into(read), onSearch: into(searched) } });
      const project = await new Promise<Project>((resolve, reject) => {
        abandon?.addEventListener("abort", () => reject(abandon.reason));
        loading.then(resolve, (error: unknown) => {
          // The mend may be a file that does not exist yet.
          Object.assign(read, { ...searched, ...read });
          reject(error);
        });
      });
      return await use(project);
    } catch (error) {
      restore();
      throw error;
    }
  }

  /**
   * Loads after each edit, until `stop` aborts. `report` hears how each attempt ended, except for one that a later
   * edit overtook: an agent that never finishes loading must not keep its own mend out.
   */
  async watch(
    use: (project: Project) => Promise<void>,
    report: (failure?: { error: unknown }) => Promise<void>,
    stop: AbortSignal,
  ): Promise<void> {
    while (await this.#edited(stop)) {
      const overtaken = new AbortController();
      const attempt = this.load(use, overtaken.signal).then(
        () => undefined,
        (error: unknown) => ({ error }),
      );
      const ended = new AbortController();
      void this.#edited(AbortSignal.any([stop, ended.signal])).then(() => overtaken.abort());
      const failure = await attempt;
      ended.abort();
      if (failure === undefined || failure.error !== overtaken.signal.reason) await report(failure);
    }
  }

  /** Waits for a change, and then for the writing to end. False if `stop` comes first. */
  async #edited(stop: AbortSignal): Promise<boolean> {
    let restMs = POLL_MS;
    for (let seen: Stamps | undefined; !stop.aborted; await systemClock.sleep(restMs, stop)) {
      const startMs = performance.now();
      const isCurrent = areCurrent(this.stamps);
      restMs = Math.min(Math.max(POLL_MS, REST_FACTOR * (performance.now() - startMs)), REST_MS_MAX);
      if (isCurrent) continue;
      if (seen !== undefined && areCurrent(seen)) return true;
      seen = Object.fromEntries(Object.keys(this.stamps).map((path) => [path, stampOf(path)]));
    }
    return false;
  }
}

export function areCurrent(stamps: Stamps): boolean {
  return Object.entries(stamps).every(([path, stamp]) => stampOf(path) === stamp);
}

function stampOf(path: string): string {
  try {
    const stats = statSync(path);
    // A folder's times also change with each passing file, our own among them.
    if (stats.isDirectory()) return readdirSync(path).join();
    return [stats.ino, stats.size, stats.mtimeMs, stats.ctimeMs].join();
  } catch {
    return "absent";
  }
}
