import { once } from "node:events";
import type { Server } from "node:http";
import type { ClassicLevel } from "classic-level";
import dynalite from "dynalite";
import stores from "dynalite/db/index.js";
import { messageOf } from "../../../shared/base/errors.ts";
import { type Listener, sendJson } from "../loopback.ts";
import { type Change, Disk } from "./disk.ts";

export interface EmbeddedDynamo {
  listener: Listener;
  close(): Promise<void>;
}

type Level = ClassicLevel<string, string>;

/** dynalite, behind our own server, because its own answers any origin and any host. */
export function embeddedDynamo(path: string): EmbeddedDynamo {
  const { server, level } = start(path);
  const disk = guardWrites(level);
  const [handle] = server.listeners("request") as Listener[];
  server.removeAllListeners("request");
  const open = new Set<Promise<unknown>>();
  let mending: Promise<void> | undefined;
  const mend = async (): Promise<void> => {
    // A condition that was checked before the reopening must not be acted on after it.
    await Promise.all(open);
    await disk.mend();
    mending = undefined;
  };
  return {
    async listener(request, response) {
      const closed = new Promise((resolve) => response.once("close", resolve));
      if (disk.hasFailed) mending ??= mend();
      if (mending !== undefined) await mending;
      if (disk.hasFailed && level.status !== "open")
        return sendJson(response, 500, failure(`${path} cannot be opened. Make room there.`).body);
      open.add(closed);
      void closed.then(() => open.delete(closed));
      void handle?.(request, response);
      // dynalite would throw, and end the process, when a client hangs up.
      request.removeAllListeners("error").on("error", () => {});
    },
    async close() {
      await disk.end();
      // It closes its database only on the way down from listening. It has no listener by now.
      await once(server.listen(0, "127.0.0.1"), "listening");
      await new Promise((resolve) => server.close(resolve));
    },
  };
}

/** dynalite shows its database to nobody, so that is caught as it is made. */
function start(path: string): { server: Server; level: Level } {
  const { create } = stores;
  const store = create({ path, createTableMs: 0 });
  stores.create = () => store;
  try {
    return { server: dynalite({}), level: store.db };
  } finally {
    stores.create = create;
  }
}

/** dynalite answers an error that has a status, and throws any other where nobody can catch it. */
function guardWrites(level: Level): Disk {
  const disk = new Disk(level);
  const write = (changes: Change[], done: (error: unknown) => void): void =>
    void disk.write(changes).then(
      () => setImmediate(done, null),
      (error: unknown) => setImmediate(done, failure(messageOf(error))),
    );
  Object.assign(level, {
    put: (key: string, value: string, done: () => void) => write([{ type: "put", key, value }], done),
    del: (key: string, done: () => void) => write([{ type: "del", key }], done),
    batch: write,
  });
  return disk;
}

function failure(message: string): { statusCode: number; body: object } {
  return { statusCode: 500, body: { __type: "com.amazonaws.dynamodb.v20120810#InternalServerError", message } };
}
