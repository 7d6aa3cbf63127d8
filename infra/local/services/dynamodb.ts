import { once } from "node:events";
import dynalite from "dynalite";
import type { Listener } from "../loopback.ts";

export interface EmbeddedDynamo {
  listener: Listener;
  close(): Promise<void>;
}

/** dynalite, behind our own server, because its own answers any origin and any host. */
export function embeddedDynamo(path: string): EmbeddedDynamo {
  const server = dynalite({ path, createTableMs: 0 });
  const [handle] = server.listeners("request") as Listener[];
  server.removeAllListeners("request");
  return {
    listener(request, response) {
      void handle?.(request, response);
      // dynalite would throw, and end the process, when a client hangs up.
      request.removeAllListeners("error").on("error", () => {});
    },
    async close() {
      // It closes its database only on the way down from listening. It has no listener by now.
      await once(server.listen(0, "127.0.0.1"), "listening");
      await new Promise((resolve) => server.close(resolve));
    },
  };
}
