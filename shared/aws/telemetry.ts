import { type TelemetrySettings, telemetrySettings } from "../agent/telemetry.ts";
import { lazy } from "../base/async.ts";
import { messageOf } from "../base/errors.ts";
import type { Ports, Telemetry } from "../base/ports.ts";
import { withTimeout } from "../base/time/timers.ts";
import type { Runtime } from "./connect.ts";

/** After a failure, a process drops its spans for this long, so that a collector which is down costs a turn one timeout. */
export const REST_MS = 30_000;

/** Undefined where nothing is traced. OpenTelemetry's packages load with the first span. */
export function telemetryFor(
  runtime: Runtime,
  ports: Ports,
  agent: string,
  name: "step" | "tool",
): Telemetry | undefined {
  let settings: TelemetrySettings | undefined;
  try {
    settings = telemetrySettings(runtime.env);
  } catch (error) {
    ports.warn(`Nothing is traced. ${messageOf(error)}`);
  }
  if (settings === undefined) return undefined;
  const [{ timeoutMs, capturesText }, given, { clock }] = [settings, settings, ports];
  const exporter = lazy(async () => (await import("./otlp.ts")).otlpExporter(runtime, ports, given, { agent, name }));
  let restUntilMs = 0;
  return {
    capturesText,
    env: runtime.env,
    async send(spans) {
      if (spans.length === 0 || clock.now() < restUntilMs) return;
      try {
        const post = await exporter();
        await withTimeout(clock, timeoutMs, (signal) => post(spans, signal));
      } catch (error) {
        if (clock.now() < restUntilMs) return;
        restUntilMs = clock.now() + REST_MS;
        const cause = error instanceof Error && error.cause ? error.cause : error;
        ports.warn(`Spans could not be exported, and are dropped for ${REST_MS / 1000} s:`, {
          quoted: messageOf(cause),
        });
      }
    },
  };
}
