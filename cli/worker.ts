import { toolHandler } from "../functions/tool.ts";
import { deployedEnvironment } from "../infra/account/deployed.ts";
import { type HostFile, readHostFile } from "../infra/local/data-folder.ts";
import { startMapping } from "../infra/local/mapping.ts";
import { Swappable } from "../infra/local/swappable.ts";
import type { Project } from "../infra/project/load-agent.ts";
import { Reloader } from "../infra/project/reloader.ts";
import { settingsOf, workersOf } from "../infra/settings.ts";
import { type Agent, toolsOf as allToolsOf } from "../shared/agent/define-agent.ts";
import { missingSecret } from "../shared/agent/secret.ts";
import { familyOf } from "../shared/agent/subagents.ts";
import { telemetryVariables } from "../shared/agent/telemetry.ts";
import type { AwsEnvironment } from "../shared/aws/config.ts";
import { type Runtime, workerUrls } from "../shared/aws/connect.ts";
import { messageOf, WakeloopError } from "../shared/base/errors.ts";
import { systemClock } from "../shared/base/time/clock.ts";
import { answer, tell } from "./terminal.ts";

export interface WorkerOptions {
  agent: string;
  stage: string;
  data?: string;
}

type Handler = Parameters<typeof startMapping>[3];

export async function worker(name: string, { data, ...options }: WorkerOptions): Promise<void> {
  const reloader = new Reloader(options.agent);
  const { agent } = await reloader.load(async (project) => project);
  const tools = toolsOf(agent, name);
  const host = data === undefined ? undefined : await runningDev(data);
  const env = host?.cloudEnv ?? (await deployedEnvironment({ agent: agent.name, stage: options.stage }));
  const url = workerUrls(env)[name];
  if (typeof url !== "string") {
    const next = data === undefined ? "Deploy it again." : 'Restart it as "wakeloop dev --workers".';
    throw new WakeloopError("E_NO_WORKER", `The running agent has no queue for the worker "${name}". ${next}`);
  }

  const live = new Swappable(handlerOf(agent, name, env));
  let [loads, following] = [host?.dev?.loads, Promise.resolve(true)];
  /** Reloads if `dev` has. False once it has ended: the next has other ports, so a worker that stayed would serve nothing. */
  async function follow(folder: string): Promise<boolean> {
    const now = await readHostFile(folder);
    if (now === undefined || now.cloudEnv.AWS_SESSION_TOKEN !== env.AWS_SESSION_TOKEN) return false;
    if (now.dev?.loads === loads) return true;
    loads = now.dev?.loads;
    const swap = async (next: Project): Promise<void> => live.swap(handlerOf(next.agent, name, now.cloudEnv));
    await reloader.load(swap).then(
      () => tell(`Reloaded the worker ${name}.`),
      (error: unknown) =>
        tell(`${messageOf(error)}\nNot reloaded: the worker still runs the last version that loaded.`),
    );
    return true;
  }
  const isServing = (): Promise<boolean> => {
    if (data !== undefined) following = following.then(() => follow(data));
    return following;
  };

  const mapping = startMapping({ env, warn: tell }, url, settingsOf(agent).queues.work, async (event) => {
    // The call may be for a tool that is a moment old.
    await isServing();
    return live.run((handle) => handle(event));
  });
  answer(`The worker ${name} is ready, and runs ${tools.map((tool) => tool.name).join(", ")} for ${agent.name}.`);

  const stopping = new AbortController();
  const stop = (): void => {
    process.off("SIGINT", stop).off("SIGTERM", stop);
    tell("Finishing the calls that are running. Press Ctrl-C again to leave at once.");
    stopping.abort();
  };
  process.on("SIGINT", stop).on("SIGTERM", stop);
  while (!stopping.signal.aborted && (await isServing())) await systemClock.sleep(1000, stopping.signal);
  if (!stopping.signal.aborted) {
    tell('The "wakeloop dev" that this worker served has ended. Start the worker again once that is running.');
    process.exitCode = 1;
  }
  await mapping.stop();
}

/** It refuses a worker that has no tool, or lacks a secret of one. */
function toolsOf(agent: Agent, name: string): Agent["tools"] {
  const tools = allToolsOf(agent).filter(({ runOn }) => runOn === name);
  if (tools.length === 0) {
    const next =
      workersOf(agent).length > 0
        ? `Use ${workersOf(agent).join(" or ")}.`
        : "Add that to the tools that need this machine.";
    throw new WakeloopError("E_USAGE", `No tool has runOn: "${name}". ${next}`);
  }
  const hooks = familyOf(agent).flatMap((each) =>
    each.hooks.afterTool && each.tools.some(({ runOn }) => runOn === name) ? each.hooks : [],
  );
  const missing = [...tools, ...hooks]
    .flatMap(({ secrets = {} }) => Object.values(secrets).map(({ secretName }) => secretName))
    .filter((each) => !process.env[each]?.trim());
  if (missing.length > 0) throw missingSecret([...new Set(missing)]);
  return tools;
}

function handlerOf(agent: Agent, name: string, env: AwsEnvironment): Handler {
  toolsOf(agent, name);
  const own = { ...process.env };
  const runtime: Runtime = {
    env: { ...env, ...telemetryVariables(own) },
    warn: tell,
    worker: { name, secrets: { get: async (_kind, secretName) => own[secretName]?.trim() || undefined } },
  };
  const [handle, { functions }] = [toolHandler(agent, runtime), settingsOf(agent)];
  return (event) => handle(event, { getRemainingTimeInMillis: () => functions.tool.timeoutSeconds * 1000 });
}

async function runningDev(data: string): Promise<HostFile> {
  const running = await readHostFile(data);
  if (running?.dev === undefined)
    throw new WakeloopError("E_NO_HOST", `No host is running on ${data}. Start "wakeloop dev --workers" there first.`);
  return running;
}
