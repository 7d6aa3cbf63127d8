import { runningChildren } from "../../shared/tools/child.ts";

/** Code that can be replaced while it is in use. */
export class Swappable<Code> {
  #current: Code;
  readonly #running = new Set<Promise<unknown>>();

  constructor(first: Code) {
    this.#current = first;
  }

  get current(): Code {
    return this.#current;
  }

  /** For work that may use a tool's child process, such as an MCP server. */
  run<Result>(work: (code: Code) => Promise<Result>): Promise<Result> {
    const running = work(this.#current).finally(() => this.#running.delete(running));
    this.#running.add(running);
    return running;
  }

  /** The old code's child processes would pile up with each swap, so they are ended once its work has. */
  swap(next: Code): void {
    const children = runningChildren();
    void Promise.allSettled(this.#running).then(() => {
      for (const child of children) child.stop();
    });
    this.#current = next;
  }
}
