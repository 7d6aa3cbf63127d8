import { realpathSync } from "node:fs";
import { readHostFile, removeHostFile, writeHostFile } from "../../infra/local/data-folder.ts";
import { loadProject } from "../../infra/project/load-agent.ts";
import { lazy } from "../../shared/base/async.ts";
import { type StorageOptions, withStorage } from "../storage.ts";
import { answer, tell } from "../terminal.ts";
import { serveConsoleAgain } from "./door.ts";
import type { Subject } from "./operations.ts";
import { serveConsole } from "./server.ts";

export interface ConsoleOptions extends StorageOptions {
  port: number;
}

/** It never hosts the agent: a host would resume the very turn that someone has come to look into. */
export function openConsole(options: ConsoleOptions): Promise<void> {
  const { data, stage, port } = options;
  const asWritten = lazy(async () => (await loadProject(options.agent)).agent);
  return withStorage(options, async (ports, agent, env, isAlone) => {
    if (stage !== undefined) return serveUntilStopped(port, { agent, ports, env, stage, asWritten, isRunning: true });
    const host = await readHostFile(data);
    const isDemo = host?.dev !== undefined && host.dev.model === undefined;
    const subject = { agent, ports, env, data, asWritten, isDemo, isRunning: host?.dev !== undefined };
    if (host !== undefined) return serveUntilStopped(port, subject);
    // This process has the folder's lock, so other commands must reach the storage through it.
    const cloudEnv = { ...env, ...(isAlone && { WAKELOOP_STORAGE_ONLY: "true" }) };
    await writeHostFile(data, { agentFile: realpathSync(options.agent), cloudEnv });
    await serveUntilStopped(port, subject, port === 0 ? data : undefined).finally(() => removeHostFile(data));
  });
}

/** With `data`, it takes the address that the folder's console last had. */
async function serveUntilStopped(port: number, subject: Subject, data?: string): Promise<void> {
  const stopped = new Promise((stop) => process.once("SIGINT", stop).once("SIGTERM", stop));
  const server = await (data === undefined
    ? serveConsole(port, () => subject)
    : serveConsoleAgain(data, () => subject));
  answer(`The console is at ${server.address}`);
  if (!subject.isRunning)
    tell('The agent is not running, so it cannot chat. For that, end this and run "wakeloop dev".');
  await stopped;
  await server.close();
}
