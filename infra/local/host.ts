import { randomUUID } from "node:crypto";
import { heartbeatHandler } from "../../functions/heartbeat.ts";
import { stepHandler } from "../../functions/step.ts";
import { toolHandler } from "../../functions/tool.ts";
import { webhookHandler } from "../../functions/webhook.ts";
import type { Agent } from "../../shared/agent/define-agent.ts";
import { type Manifest, manifestOf } from "../../shared/agent/manifest.ts";
import { missingSecret, secret } from "../../shared/agent/secret.ts";
import { connect, type Runtime } from "../../shared/aws/connect.ts";
import { http } from "../../shared/channels/index.ts";
import { WakeloopError } from "../../shared/errors.ts";
import { type Environment, modelSettings, namesProvider } from "../../shared/model/settings.ts";
import { standingSchedules } from "../../shared/schedules/standing.ts";
import { systemClock } from "../../shared/time/clock.ts";
import type { ChannelCode } from "../project/channels.ts";
import { secretsOf } from "../secrets.ts";
import { type Settings, settingsOf, workersOf } from "../settings.ts";
import { Cleanup } from "./cleanup.ts";
import { startCloud } from "./cloud.ts";
import { openDataFolder, removeHostFile } from "./data-folder.ts";
import { serveDemoModel } from "./demo/server.ts";
import { deploySchedules, startFiring } from "./firing.ts";
import { serveFunctionUrl } from "./function-url.ts";
import { localFunction } from "./lambda.ts";
import { startMapping } from "./mapping.ts";
import { expireClaims } from "./recover.ts";

export interface HostOptions {
  agent: Agent;
  channels?: ChannelCode;
  dataDir: string;
  env: Environment;
  warn(text: string): void;
  /** Where the agent's own channels are served. Without it they are not, their secrets are not needed, and no heartbeat fires. */
  port?: number;
  settings?: Settings;
  /** Leaves the tools that have `runOn` to `wakeloop worker`. */
  hasWorkers?: boolean;
}

/** An `http` channel of the host's own, by which commands talk to any agent. */
export interface Door {
  url: string;
  token: string;
}

export interface Host {
  url: string | undefined;
  door: Door;
  /** How the SDK reaches its table and queues. */
  cloudEnv: Environment;
  /** The model's id and address, or undefined for the demo model. */
  model: string | undefined;
  /** Waits up to `patienceMs` for running invocations. Any that are cut short resume on the next start. */
  close(patienceMs?: number): Promise<void>;
}

const DOOR_TOKEN = "WAKELOOP_DOOR_TOKEN";

/** Runs the real handlers on this machine, with all their state in one folder. */
export async function startHost(options: HostOptions): Promise<Host> {
  const cleanup = new Cleanup();
  try {
    return await start(options, cleanup);
  } catch (error) {
    await cleanup.run();
    throw error;
  }
}

async function start(options: HostOptions, cleanup: Cleanup): Promise<Host> {
  const { agent, port, warn, settings = settingsOf(agent) } = options;
  const folder = await openDataFolder(options.dataDir);
  cleanup.add(() => removeHostFile(folder.path).finally(() => folder.level.close()));

  const demo = namesProvider(agent.model, options.env) ? undefined : await serveDemoModel();
  if (demo !== undefined) cleanup.add(() => demo.close());
  const env = { ...options.env, ...(demo && { OPENAI_BASE_URL: demo.url, OPENAI_MODEL: "demo" }) };
  const token = randomUUID();
  const secrets = secretValues(agent, env, port !== undefined).set(`webhook/${DOOR_TOKEN}`, token);
  const model = modelSettings(agent.model, env);

  const cloud = await startCloud(
    { agentName: agent.name, settings, folder, env, secrets, workers: options.hasWorkers ? workersOf(agent) : [] },
    cleanup,
  );
  const runtime: Runtime = {
    env: {
      ...cloud.env,
      OPENAI_BASE_URL: env.OPENAI_BASE_URL,
      OPENAI_MODEL: env.OPENAI_MODEL,
      OPENAI_EMBEDDING_MODEL: options.env.OPENAI_EMBEDDING_MODEL,
    },
    warn,
    modelCredentials: ownCredentials,
  };
  await expireClaims(connect(runtime), agent.name, cloud.abandonedWork);

  const serveWebhook = async (manifest: Manifest, at: number): Promise<string> => {
    const invoke = await localFunction(
      "webhook",
      settings.functions.webhook,
      webhookHandler(manifest, runtime, options.channels?.receivers),
    );
    const server = await serveFunctionUrl(at, invoke);
    cleanup.add(() => server.close());
    return server.url;
  };
  const doorUrl = await serveWebhook({ ...manifestOf(agent), channels: [http({ token: secret(DOOR_TOKEN) })] }, 0);
  const step = await localFunction(
    "step",
    settings.functions.step,
    stepHandler(demo ? forDemo(agent) : agent, runtime, options.channels?.couriers),
  );
  const tool = await localFunction("tool", settings.functions.tool, toolHandler(agent, runtime));
  const heartbeat = await localFunction("heartbeat", settings.functions.heartbeat, heartbeatHandler(agent, runtime));
  await deploySchedules(cloud.schedules, standingSchedules(agent));
  const url = port === undefined ? undefined : await serveWebhook(manifestOf(agent), port);

  // Nothing is taken from a queue until nothing more can fail.
  const mappings = [
    startMapping(runtime, cloud.env.WAKELOOP_INBOX_URL, settings.queues.inbox, step),
    startMapping(runtime, cloud.env.WAKELOOP_WORK_URL, settings.queues.work, tool),
    startFiring(runtime, cloud.schedules, heartbeat, port !== undefined),
  ];
  return {
    url,
    door: { url: doorUrl, token },
    cloudEnv: cloud.env,
    model: demo ? undefined : `${model.id} at ${new URL(model.baseUrl).host}`,
    async close(patienceMs = 2000) {
      const stopped = new AbortController();
      void Promise.all(mappings.map((mapping) => mapping.stop())).then(() => stopped.abort());
      await systemClock.sleep(patienceMs, stopped.signal);
      await cleanup.run();
    },
  };
}

/** The demo speaks Chat Completions alone. */
function forDemo(agent: Agent): Agent {
  return { ...agent, model: { ...agent.model, api: "chat" } };
}

/** Called only to sign a request to Bedrock, which no stand-in can answer. */
async function ownCredentials(): ReturnType<NonNullable<Runtime["modelCredentials"]>> {
  try {
    return await (await import("@aws-sdk/credential-provider-node")).defaultProvider()();
  } catch {
    throw new WakeloopError(
      "E_SECRET_MISSING",
      "Bedrock needs your AWS credentials, and none were found. Sign in, or set AWS_PROFILE.",
    );
  }
}

function secretValues(agent: Agent, env: Environment, servesChannels: boolean): Map<string, string> {
  const values = new Map<string, string>();
  const missing = new Set<string>();
  for (const { kind, name, isOptional } of secretsOf(agent, env)) {
    const value = env[name]?.trim();
    if (value) values.set(`${kind}/${name}`, value);
    else if (!isOptional && (servesChannels || kind === "model" || kind === "tool")) missing.add(name);
  }
  if (missing.size > 0) throw missingSecret(...missing);
  return values;
}
