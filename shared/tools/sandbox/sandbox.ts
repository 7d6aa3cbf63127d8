import { on, once } from "node:events";
import { Worker } from "node:worker_threads";
import pLimit from "p-limit";
import { codeOf } from "../../base/errors.ts";
import { count } from "../../base/text/cut.ts";
import { HEAP_MB_MAX, OUT_OF_MEMORY, THREADS_MAX } from "./limits.ts";
import type { Job, Ran, RemoteFile, Report, Script, ScriptFile } from "./script.ts";

export type { Answered, Ran, Script, ScriptFile, Written } from "./script.ts";

/** This is text because a bundler would rewrite a function. */
const THREAD = `
const { parentPort, workerData: { url, job } } = require("node:worker_threads");
import(url).then(({ serve }) => serve(job, parentPort));
`;

const inTurn = pLimit(THREADS_MAX);

/**
 * Runs code from its start until it ends, or waits for calls that `rounds` does not answer. The same script always
 * gives the same result. It throws only for what is not the code's fault: `signal` aborts, or a file cannot be fetched.
 */
export async function runScript(script: Script): Promise<Ran> {
  const { signal } = script;
  signal.throwIfAborted();
  const done = new AbortController();
  // An abort must not wait for the script's turn.
  const aborted = once(signal, "abort", { signal: done.signal }).then(() => Promise.reject(signal.reason));
  try {
    return await Promise.race([aborted, inTurn(runInThread, script)]);
  } finally {
    done.abort();
  }
}

async function runInThread({ signal, ...script }: Script): Promise<Ran> {
  const { url } = await import("./thread.ts");
  signal.throwIfAborted();
  const sources: ScriptFile[] = [];
  const remote = (files: ScriptFile[]): RemoteFile[] =>
    files.map((file) => ({ name: file.name, type: file.type, size: file.size, id: sources.push(file) - 1 }));
  const job: Job = {
    ...script,
    files: remote(script.files),
    rounds: script.rounds.map((round) => round.map((answer) => ({ ...answer, files: remote(answer.files) }))),
  };
  const thread = new Worker(THREAD, {
    eval: true,
    env: {},
    execArgv: ["--unhandled-rejections=strict"],
    // A thread loads only JavaScript, so the TypeScript source runs its build there.
    workerData: { url: url.replace(/(shared\/tools\/sandbox\/thread)\.ts$/, "dist/$1.js"), job },
    resourceLimits: { maxOldGenerationSizeMb: HEAP_MB_MAX, maxYoungGenerationSizeMb: 32, stackSizeMb: 16 },
  });
  const fail = (error: unknown): boolean => thread.emit("error", error);
  thread.on("exit", () => fail(new Error("The sandbox ended with no answer."))).on("error", () => {});

  const { timeoutMs } = script.limits;
  const timeout = AbortSignal.timeout(timeoutMs);
  let logs = "";
  const failed = (problem: string): Ran => ({ kind: "failed", problem, written: [], logs });
  try {
    const reports = on(thread, "message", { signal: AbortSignal.any([signal, timeout]) });
    for (;;) {
      const [report]: [Report] = (await reports.next()).value;
      if (report.kind === "end") return { ...report.outcome, written: report.written, logs };
      if (report.kind === "log") logs += report.text;
      else sources[report.id]?.read().then((bytes) => thread.postMessage(bytes), fail);
    }
  } catch (error) {
    if (codeOf(error) === "ERR_WORKER_OUT_OF_MEMORY") return failed(OUT_OF_MEMORY);
    if (!timeout.aborted) throw error;
    return failed(
      `The code was stopped at its time limit of ${count(timeoutMs / 1000, "second")}. ` +
        "Look for an endless loop or a slow regular expression, or do less in one run.",
    );
  } finally {
    await thread.terminate();
  }
}
