import { toolHandler } from "../functions/tool.ts";
import { deployedEnvironment } from "../infra/deployed.ts";
import { readHostFile } from "../infra/local/data-folder.ts";
import { startMapping } from "../infra/local/mapping.ts";
import { loadProject } from "../infra/project/load-agent.ts";
import { settingsOf, workersOf } from "../infra/settings.ts";
import { missingSecret } from "../shared/agent/secret.ts";
import type { AwsEnvironment } from "../shared/aws/config.ts";
import { type Runtime, workerUrls } from "../shared/aws/connect.ts";
import { WakeloopError } from "../shared/errors.ts";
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
      ? await deployedEnvironment(agent.name, options.stage)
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

  await new Promise((stop) => process.once("SIGINT", stop).once("SIGTERM", stop));
  tell("Finishing the calls that are running. Press Ctrl-C again to leave at once.");
  await mapping.stop();
}

async function localEnvironment(data: string): Promise<AwsEnvironment> {
  const running = await readHostFile(data);
  if (running?.dev === undefined)
    throw new WakeloopError("E_NO_HOST", `No host is running on ${data}. Start "wakeloop dev --workers" there first.`);
  return running.cloudEnv;
}
