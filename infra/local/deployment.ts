import type { SQSBatchResponse, SQSEvent } from "aws-lambda";
import { heartbeatHandler } from "../../functions/heartbeat.ts";
import { stepHandler } from "../../functions/step.ts";
import { toolHandler } from "../../functions/tool.ts";
import { webhookHandler } from "../../functions/webhook.ts";
import { BUILT_IN } from "../../shared/agent/channel.ts";
import { type Agent, modelsOf } from "../../shared/agent/define-agent.ts";
import { type Manifest, manifestOf } from "../../shared/agent/manifest.ts";
import { checkReachable, type Environment, modelSettings, namesProvider } from "../../shared/agent/model-settings.ts";
import { missingSecret, secret } from "../../shared/agent/secret.ts";
import { telemetryVariables } from "../../shared/agent/telemetry.ts";
import { checkTranscribes, speechModelOf } from "../../shared/agent/transcribe-options.ts";
import type { Runtime } from "../../shared/aws/connect.ts";
import { connect } from "../../shared/aws/connect.ts";
import type { StreamHandler } from "../../shared/aws/response-stream.ts";
import { messageOf } from "../../shared/base/errors.ts";
import type { Blobs } from "../../shared/base/ports.ts";
import { http } from "../../shared/channels/index.ts";
import { updateRegister } from "../../shared/storage/register.ts";
import { ownCredentials } from "../account/own-credentials.ts";
import type { PresignedBucket } from "../memory/presigned.ts";
import type { ChannelCode } from "../project/channels.ts";
import { secretsOf } from "../secrets.ts";
import { type Settings, settingsOf, workersOf } from "../settings.ts";
import type { Cloud, Resources } from "./cloud.ts";
import { forDemo } from "./demo/script.ts";
import { type InvokeUrl, localStreaming } from "./function-url.ts";
import { type Invoke, localFunction } from "./lambda.ts";

/** What may change while a host runs. */
export interface Version {
  agent: Agent;
  channels?: ChannelCode;
  env: Environment;
  settings?: Settings;
}

/** What stays, from one version to the next. */
export interface Site {
  servesChannels: boolean;
  hasWorkers: boolean;
  doorToken: string;
  demoUrl(): Promise<string>;
  bucket: PresignedBucket;
  warn(text: string): void;
}

/** One version's functions. */
export interface Deployment {
  webhook: InvokeUrl;
  door: InvokeUrl;
  step: Invoke<SQSEvent, SQSBatchResponse>;
  tool: Invoke<SQSEvent, SQSBatchResponse>;
  heartbeat: Invoke<unknown, void>;
  runtime: Runtime;
  blobs: Blobs;
  cloudEnv: Cloud["env"];
  /** The model's id and address, or undefined for the demo model. */
  model: string | undefined;
}

export interface Plan {
  resources: Resources;
  deploy(cloudEnv: Cloud["env"]): Promise<Deployment>;
}

const DOOR_TOKEN = "WAKELOOP_DOOR_TOKEN";

/** Finds what a version needs, and refuses it if a secret or the model is missing. It changes nothing. */
export async function planOf(version: Version, site: Site): Promise<Plan> {
  const { agent, channels, settings = settingsOf(agent) } = version;
  const isDemo = !namesProvider(agent.model, version.env);
  const env: Environment = {
    ...version.env,
    ...(isDemo && { OPENAI_BASE_URL: await site.demoUrl(), OPENAI_MODEL: "demo" }),
  };
  const secrets = secretValues(agent, env, site.servesChannels).set(`webhook/${DOOR_TOKEN}`, site.doorToken);
  const model = modelSettings(agent.model, env);
  for (const each of modelsOf(agent)) checkReachable(each, env);
  checkTranscribes(speechModelOf(agent), env);

  async function deploy(cloudEnv: Cloud["env"]): Promise<Deployment> {
    const { OPENAI_BASE_URL, OPENAI_MODEL, OPENAI_EMBEDDING_MODEL, WAKELOOP_LOG } = env;
    const runtime: Runtime = {
      env: {
        ...cloudEnv,
        ...telemetryVariables(env),
        OPENAI_BASE_URL,
        OPENAI_MODEL,
        OPENAI_EMBEDDING_MODEL,
        WAKELOOP_LOG,
      },
      warn: site.warn,
      presign: async (request) => site.bucket.sign(cloudEnv.WAKELOOP_URL?.replace(/\/$/, "") ?? "", request),
      modelCredentials: () => ownCredentials(process.env),
    };
    const ports = connect(runtime);
    // A register that cannot be read fails the calls that need it, and need not keep the agent from starting.
    await updateRegister(ports, agent).catch((error: unknown) => site.warn(messageOf(error)));
    const { functions } = settings;
    const webhook = async (manifest: Manifest): Promise<InvokeUrl> => {
      const handler = webhookHandler(manifest, runtime, channels?.receivers, localStreaming);
      const invoke = await localFunction("webhook", functions.webhook, async (call: Parameters<StreamHandler>) =>
        handler(...call),
      );
      return async (event, _trace, out) => (await invoke([event, out])) ?? undefined;
    };
    const stepping = stepHandler(isDemo ? forDemo(agent) : agent, runtime, channels?.couriers);
    return {
      webhook: await webhook(manifestOf(agent)),
      door: await webhook({ ...manifestOf(agent), channels: [http({ token: secret(DOOR_TOKEN) })] }),
      step: await localFunction("step", functions.step, stepping),
      tool: await localFunction<SQSEvent, SQSBatchResponse>("tool", functions.tool, toolHandler(agent, runtime)),
      heartbeat: await localFunction("heartbeat", functions.heartbeat, heartbeatHandler(agent, runtime)),
      runtime,
      blobs: ports.blobs,
      cloudEnv,
      model: isDemo ? undefined : `${model.id} at ${new URL(model.baseUrl).host}`,
    };
  }
  return { resources: { settings, env, secrets, workers: site.hasWorkers ? workersOf(agent) : [] }, deploy };
}

function secretValues(agent: Agent, env: Environment, servesChannels: boolean): Map<string, string> {
  const values = new Map<string, string>();
  const missing = new Set<string>();
  for (const { kind, name, isOptional } of secretsOf(agent, env)) {
    const value = env[name]?.trim();
    if (value) values.set(`${kind}/${name}`, value);
    else if (!isOptional && (servesChannels || kind === "model" || kind === "tool")) missing.add(name);
  }
  const platform = agent.channels.find(
    ({ module, secrets }) =>
      module?.startsWith(BUILT_IN) && Object.values(secrets.courier).some(({ secretName }) => missing.has(secretName)),
  );
  if (missing.size > 0)
    throw missingSecret(
      [...missing],
      platform && ` "wakeloop connect ${platform.name}" asks for that platform's secrets, and checks them.`,
    );
  return values;
}
