// Only ever imported lazily, so a bundler gives this file a chunk of its own, which a thread can load.

import { once } from "node:events";
import type { MessagePort } from "node:worker_threads";
import type { Job, Report } from "./script.ts";

export const url: string = import.meta.url;

/** Runs one job. It changes the globals and then exits, so it needs a thread to itself. */
export async function serve(job: Job, port: MessagePort): Promise<void> {
  // QuickJS asks these two for the time and the time zone.
  Date.now = () => job.nowMs;
  Date.prototype.getTimezoneOffset = () => 0;
  const report = (message: Report): void => port.postMessage(message);
  const { run } = await import("./run.ts");
  await run(job, {
    log: (text) => report({ kind: "log", text }),
    async read(id) {
      report({ kind: "read", id });
      return (await once(port, "message"))[0];
    },
    end(outcome, written) {
      const buffers = written.map(({ bytes }) => bytes.buffer as ArrayBuffer);
      port.postMessage({ kind: "end", outcome, written } satisfies Report, buffers);
      process.exit();
    },
  });
}
