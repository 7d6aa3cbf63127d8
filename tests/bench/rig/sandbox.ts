import { spawn } from "node:child_process";
import { once } from "node:events";
import { statSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { NODE } from "../../system/bundles/lambda.ts";
import { sum } from "./statistics.ts";

const RUNNER = fileURLToPath(new URL("runner.mjs", import.meta.url));
const OUTPUT_CHARS_MAX = 4000;

/** One function, with at most one process. The first invocation starts it, and so does the first after `stop`. */
export class Sandbox {
  /** When the latest process was spawned, and how long it then took to load its handler. */
  startedAtMs;
  loadMs;
  /** All that the latest process has used, in every thread, as of its last reply. */
  cpuMs = 0;
  /** What a platform would bill: all invocations so far, and how long they took. */
  invocations = 0;
  busyMs = 0;
  memoryMb;
  /** For Node itself, from the next process on. */
  flags = [];
  #options;
  #process;

  /** `options` is `{ name, folder, env, handler, timeoutSeconds, memoryMb }`. */
  constructor(options) {
    this.#options = options;
    this.memoryMb = options.memoryMb;
  }

  async start() {
    if (this.#process !== undefined) return;
    const { name, folder, env, handler } = this.#options;
    this.startedAtMs = performance.now();
    const child = spawn(NODE, [...this.flags, RUNNER], {
      cwd: folder,
      env: { ...env, AWS_LAMBDA_FUNCTION_NAME: name, LAMBDA_TASK_ROOT: folder, _HANDLER: handler },
      stdio: ["ignore", "pipe", "pipe", "ipc"],
    });
    const own = { child, output: "" };
    for (const stream of [child.stdout, child.stderr]) {
      stream.setEncoding("utf8").on("data", (text) => {
        own.output = (own.output + text).slice(-OUTPUT_CHARS_MAX);
      });
    }
    child.on("message", (message) => own.settle(message));
    own.ended = once(child, "close").then(([code, signal]) => own.settle({ error: `It ended (${signal ?? code}).` }));
    this.#process = own;
    await this.#reply();
    this.loadMs = performance.now() - this.startedAtMs;
  }

  async invoke(event) {
    await this.start();
    const [startMs, deadlineMs] = [performance.now(), Date.now() + this.#options.timeoutSeconds * 1000];
    const result = await this.#ask({ ask: "invoke", event, deadlineMs });
    this.invocations += 1;
    this.busyMs += performance.now() - startMs;
    return result;
  }

  async peakMb() {
    return (await this.#ask({ ask: "peakKb" })) / 1024;
  }

  /** The size of the code that the process has loaded so far. */
  async loadedBytes() {
    return sum((await this.#ask({ ask: "scripts" })).map((url) => statSync(new URL(url)).size));
  }

  async stop() {
    const own = this.#process;
    [this.#process, this.cpuMs] = [undefined, 0];
    own?.child.kill("SIGKILL");
    await own?.ended;
  }

  #ask(message) {
    this.#process.child.send(message, (error) => error && this.#process?.settle({ error: error.message }));
    return this.#reply();
  }

  async #reply() {
    const [own, { name, timeoutSeconds }] = [this.#process, this.#options];
    const timer = setTimeout(() => own.settle({ error: "It timed out." }), timeoutSeconds * 1000);
    const { result, error, cpuMs } = await new Promise((resolve) => {
      own.settle = resolve;
    });
    clearTimeout(timer);
    if (error !== undefined) throw new Error(`${name} failed. ${error}\n${own.output}`);
    this.cpuMs = cpuMs;
    return result;
  }
}
