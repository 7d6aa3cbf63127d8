import { type Agent, toolsOf } from "../shared/agent/define-agent.ts";
import { TIMEOUT_SECONDS_DEFAULT } from "../shared/agent/define-tool.ts";
import { isStreaming, streamSecondsOf } from "../shared/agent/manifest.ts";

// The one source of function and queue settings, for the CDK stack, the local host and the simulation.

export type FunctionName = "webhook" | "step" | "tool" | "heartbeat";
export type QueueName = "inbox" | "work";

export interface FunctionSettings {
  timeoutSeconds: number;
  memoryMb: number;
  /** Without it, Lambda stops a function that feeds its own queue at about the 16th hop. */
  allowsRecursion: boolean;
}

export interface QueueSettings {
  consumer: "step" | "tool";
  fifo: boolean;
  /** A batch shares one timeout, and one refused message takes the rest with it. */
  batchSize: 1;
  visibilitySeconds: number;
  maxReceiveCount: number;
  retentionSeconds: number;
}

export interface Settings {
  functions: Record<FunctionName, FunctionSettings>;
  queues: Record<QueueName, QueueSettings>;
  /** The inbox then holds words that must be kept nowhere once they have been taken. */
  masksMessages?: boolean;
  /** `step` then invokes `tool`. */
  hasPrepare?: boolean;
  /** Undefined for an agent without the `http` channel. */
  http?: HttpSettings;
}

export interface HttpSettings {
  isStreaming: boolean;
  hasToken: boolean;
  hasJwt: boolean;
  hasPages?: boolean;
}

/** These allow ten seconds or more for an acknowledgement, where Slack, Discord and Feishu allow three. */
const PATIENT_CHANNELS = ["http", "telegram", "whatsapp", "github"];

export const TABLE = { partitionKey: "pk", sortKey: "sk", timeToLive: "expiresAt" } as const;

/** The names of an agent's workers. Each has a queue of its own, with the work queue's settings and dead letters. */
export function workersOf(agent: Agent): string[] {
  return [...new Set(toolsOf(agent).flatMap(({ runOn }) => runOn ?? []))];
}

export function settingsOf(agent: Agent): Settings {
  const longestCall = Math.ceil(
    Math.max(TIMEOUT_SECONDS_DEFAULT, ...toolsOf(agent).map((tool) => tool.timeoutSeconds)),
  );
  const { channels = [] } = agent;
  const functions: Settings["functions"] = {
    webhook: {
      timeoutSeconds: streamSecondsOf({ channels }) + 5,
      memoryMb: webhookMbOf(channels),
      allowsRecursion: false,
    },
    step: { timeoutSeconds: 600, memoryMb: 512, allowsRecursion: true },
    tool: { timeoutSeconds: longestCall + 60, memoryMb: 1024, allowsRecursion: true },
    heartbeat: { timeoutSeconds: 120, memoryMb: 256, allowsRecursion: false },
  };
  const queue = (consumer: QueueSettings["consumer"], fifo: boolean): QueueSettings => ({
    consumer,
    fifo,
    batchSize: 1,
    visibilitySeconds: functions[consumer].timeoutSeconds + 30,
    // With our backoff, a message rides out a quarter of an hour of failures before it becomes a dead letter.
    maxReceiveCount: 20,
    retentionSeconds: 14 * 24 * 60 * 60,
  });
  const queues = { inbox: queue("step", true), work: queue("tool", false) };
  const hasPrepare = agent.tools.some(({ prepare, runOn }) => prepare && runOn === undefined) || undefined;
  return { functions, queues, masksMessages: agent.masksMessages, hasPrepare, http: httpSettingsOf({ channels }) };
}

/** On `http` it waits through whole turns, which is billed by its size. A larger one starts sooner, which other channels may need. */
function webhookMbOf(channels: Agent["channels"]): number {
  const names = channels.map(({ name }) => name);
  return names.includes("http") && names.every((name) => PATIENT_CHANNELS.includes(name)) ? 384 : 512;
}

export function httpSettingsOf(agent: Pick<Agent, "channels">): HttpSettings | undefined {
  const http = agent.channels.find(({ name }) => name === "http");
  if (http === undefined) return undefined;
  const [hasToken, hasJwt] = [http.secrets.receiver.token !== undefined, http.options.jwt !== undefined];
  return {
    isStreaming: isStreaming(agent),
    hasToken,
    hasJwt,
    hasPages: http.options.cors === undefined ? undefined : true,
  };
}
