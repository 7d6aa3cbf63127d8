import type { ToolReturn } from "../../index.ts";
import type { McpOptions } from "./options.ts";
import { Server } from "./server.ts";

const PROCESSES_MAX = 8;
const SESSIONS_MAX = 100;

/** A connection for each person, since what a server holds for one, such as a browser's pages, is not another's to see. */
export class Pool {
  readonly #options: McpOptions;
  /** The least recently used first. */
  readonly #entries = new Map<string, { server: Server; calls: number }>();

  constructor(options: McpOptions) {
    this.#options = options;
  }

  async *call(person: string, ...call: Parameters<Server["call"]>): AsyncGenerator<ToolReturn, string | undefined> {
    const entry = this.#entries.get(person) ?? { server: new Server(this.#options), calls: 0 };
    this.#entries.delete(person);
    this.#entries.set(person, entry);
    entry.calls += 1;
    this.#trim();
    try {
      return yield* entry.server.call(...call);
    } finally {
      entry.calls -= 1;
    }
  }

  #trim(): void {
    const most = "command" in this.#options ? PROCESSES_MAX : SESSIONS_MAX;
    for (const [person, { server, calls }] of this.#entries) {
      if (this.#entries.size <= most) return;
      if (calls > 0) continue;
      this.#entries.delete(person);
      server.close();
    }
  }
}
