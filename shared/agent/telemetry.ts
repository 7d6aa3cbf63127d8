import { WakeloopError } from "../base/errors.ts";
import type { Environment } from "./model-settings.ts";

// What OpenTelemetry's standard variables say.

export interface TelemetrySettings {
  url: string;
  isJson: boolean;
  timeoutMs: number;
  capturesText: boolean;
  /** The name of the secret that holds the headers. */
  headersSecret: string;
  /** Set for CloudWatch's endpoint, whose requests are signed. */
  xrayRegion: string | undefined;
}

/** The functions are given the variable's name, and read its value as a secret. */
const HEADERS = "WAKELOOP_OTEL_HEADERS";
const CAPTURE = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT";
const TIMEOUT_MS = { usual: 1000, max: 10_000 };

/** The one for traces counts before the one for all signals. */
function nameOf(env: Environment, setting: string): string {
  return env[`OTEL_EXPORTER_OTLP_TRACES_${setting}`]?.trim()
    ? `OTEL_EXPORTER_OTLP_TRACES_${setting}`
    : `OTEL_EXPORTER_OTLP_${setting}`;
}

function settingOf(env: Environment, setting: string): string {
  return env[nameOf(env, setting)]?.trim() ?? "";
}

export function isTraced(env: Environment): boolean {
  const isOff = env.OTEL_SDK_DISABLED?.trim().toLowerCase() === "true" || env.OTEL_TRACES_EXPORTER?.trim() === "none";
  return settingOf(env, "ENDPOINT") !== "" && !isOff;
}

/** Undefined where nothing is traced. It throws for a setting that could not work. */
export function telemetrySettings(env: Environment): TelemetrySettings | undefined {
  if (!isTraced(env)) return undefined;
  const refuse = (setting: string, problem: string): Error =>
    new WakeloopError("E_TELEMETRY", `${nameOf(env, setting)} ${problem}`);
  const url = URL.parse(settingOf(env, "ENDPOINT"));
  if (url === null || !/^https?:$/.test(url.protocol))
    throw refuse("ENDPOINT", "must be an http or https address, such as http://localhost:4318.");
  if (url.username + url.password !== "")
    throw refuse(
      "ENDPOINT",
      "holds a name or a password. Put it in OTEL_EXPORTER_OTLP_HEADERS, as Authorization=Basic%20….",
    );
  const protocol = settingOf(env, "PROTOCOL") || "http/protobuf";
  if (protocol !== "http/protobuf" && protocol !== "http/json")
    throw refuse(
      "PROTOCOL",
      'must be "http/protobuf" or "http/json". Use the collector\'s HTTP port, which is usually 4318.',
    );
  const timeoutMs = Number(settingOf(env, "TIMEOUT") || TIMEOUT_MS.usual);
  if (!(timeoutMs > 0)) throw refuse("TIMEOUT", "must be a number of milliseconds, such as 2000.");

  if (!nameOf(env, "ENDPOINT").includes("TRACES"))
    url.pathname = url.pathname.replace(/(\/v1\/traces)?\/?$/, "/v1/traces");
  return {
    url: url.href,
    isJson: protocol === "http/json",
    timeoutMs: Math.ceil(Math.min(timeoutMs, TIMEOUT_MS.max)),
    capturesText: /^(true|span_only|span_and_event)$/i.test(env[CAPTURE]?.trim() ?? ""),
    headersSecret: env[HEADERS] ?? (settingOf(env, "HEADERS") && nameOf(env, "HEADERS")),
    xrayRegion: /^xray\.([a-z\d-]+)\.amazonaws\.com(\.cn)?$/.exec(url.hostname)?.[1],
  };
}

/** What the functions need of a machine's environment. None of it is a secret. */
export function telemetryVariables(env: Environment): Record<string, string> {
  const { headersSecret } = telemetrySettings(env) ?? {};
  if (headersSecret === undefined) return {};
  const own = ["ENDPOINT", "PROTOCOL", "TIMEOUT"].map((setting) => nameOf(env, setting));
  const names = [...own, "OTEL_SERVICE_NAME", "OTEL_RESOURCE_ATTRIBUTES", CAPTURE];
  const all = [...names.map((name) => [name, env[name]]), [HEADERS, headersSecret]];
  return Object.fromEntries(all.filter(([, value]) => value));
}
