import { once } from "node:events";
import { isDeepStrictEqual } from "node:util";
import { toolHandler } from "../functions/tool.ts";
import { deployedEnvironment } from "../infra/account/deployed.ts";
import { readHostFile } from "../infra/local/data-folder.ts";
import { startMapping } from "../infra/local/mapping.ts";
import { loadProject } from "../infra/project/load-agent.ts";
import { settingsOf, workersOf } from "../infra/settings.ts";
import { missingSecret } from "../shared/agent/secret.ts";
import type { AwsEnvironment } from "../shared/aws/config.ts";
import { type Runtime, workerUrls } from "../shared/aws/connect.ts";
import { WakeloopError } from "../shared/errors.ts";
import { systemClock } from "../shared/time/clock.ts";
import { answer, tell } from "./terminal.ts";

export interface WorkerOptions {
  agent: string;
  stage: string;
  data?: string;
}

export async function worker(name: string, options: WorkerOptions): Promise<void> {
  const { agent } = await loadProject(options.agent);
  const tools = agent.tools.filter(({ runOn }) => runOn === name);
  if (tools.length === 0) {
    const next =
      workersOf(agent).length > 0
        ? `Use ${workersOf(agent).join(" or ")}.`
        : "Add that to the tools that need this machine.";
    throw new WakeloopError("E_USAGE", `No tool has runOn: "${name}". ${next}`);
  }
  const secretNamed = (secretName: string): string | undefined => process.env[secretName]?.trim() || undefined;
  const missing = tools
    .flatMap(({ secrets }) => Object.values(secrets).map(({ secretName }) => secretName))
    .filter((each) => !secretNamed(each));
  if (missing.length > 0) throw missingSecret(...new Set(missing));

  const env =
    options.data === undefined
      ? await deployedEnvironment({ agent: agent.name, stage: options.stage })
      : await localEnvironment(options.data);
  const url = workerUrls(env)[name];
  if (typeof url !== "string") {
    const next = options.data === undefined ? "Deploy it again." : 'Restart it as "wakeloop dev --workers".';
    throw new WakeloopError("E_NO_WORKER", `The running agent has no queue for the worker "${name}". ${next}`);
  }

  const runtime: Runtime = {
    env,
    warn: tell,
    worker: { name, secrets: { get: async (_kind, secretName) => secretNamed(secretName) } },
  };
  const [handle, { functions, queues }] = [toolHandler(agent, runtime), settingsOf(agent)];
  const mapping = startMapping(runtime, url, queues.work, (event) =>
    handle(event, { getRemainingTimeInMillis: () => functions.tool.timeoutSeconds * 1000 }),
  );
  answer(`The worker ${name} is ready, and runs ${tools.map((tool) => tool.name).join(", ")} for ${agent.name}.`);

  const stopping = new AbortController();
  const stop = (): void => {
    process.off("SIGINT", stop).off("SIGTERM", stop);
    tell("Finishing the calls that are running. Press Ctrl-C again to leave at once.");
    stopping.abort();
  };
  process.on("SIGINT", stop).on("SIGTERM", stop);
  if (options.data === undefined) await once(stopping.signal, "abort");
  else await followHost(options.data, env, stopping.signal);
  await mapping.stop();
}

/** The next host has other ports, and perhaps other code, so a worker that stayed would look ready and serve nothing. */
async function followHost(data: string, env: AwsEnvironment, stopping: AbortSignal): Promise<void> {
  while (isDeepStrictEqual((await readHostFile(data))?.cloudEnv, env)) {
    await systemClock.sleep(1000, stopping);
    if (stopping.aborted) return;
  }
  tell('The "wakeloop dev" that this worker served has ended. Start the worker again once that is running.');
  process.exitCode = 1;
}

async function localEnvironment(data: string): Promise<AwsEnvironment> {
  const running = await readHostFile(data);
  if (running?.dev === undefined)
    throw new WakeloopError("E_NO_HOST", `No host is running on ${data}. Start "wakeloop dev --workers" there first.`);
  return running.cloudEnv;
}
