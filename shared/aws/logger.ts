import type { Environment } from "../agent/model-settings.ts";
import type { Logger, Metrics } from "../base/ports.ts";
import { framesOf } from "./frames.ts";

// One line of JSON for each entry, with metrics in CloudWatch's embedded format. Powertools would do the same, and
// add about 15 ms to every cold start.

const NAMESPACE = "Wakeloop";
const UNITS: Record<keyof Metrics, string> = {
  Tokens: "Count",
  ModelTime: "Milliseconds",
  FailedTurns: "Count",
  FailedCalls: "Count",
};

/** On Lambda, `console` would put a prefix before each line, and CloudWatch would then find no metric in it. */
export function jsonLogger(
  env: Environment,
  write = (line: string): unknown => process.stdout.write(`${line}\n`),
): Logger {
  const isVerbose = env.WAKELOOP_LOG === "verbose";
  const agent = env.WAKELOOP_SECRETS_PATH?.replace(/^\/wakeloop\//, "");
  const print = (level: string, message: string, fields: object): void =>
    void write(JSON.stringify({ level, time: new Date().toISOString(), agent, message, ...fields }));
  return {
    warn(text, { quoted, error, ...where } = {}) {
      const cause = quoted === undefined || isVerbose ? quoted : "(left out, unless WAKELOOP_LOG is verbose)";
      print("WARN", text, { ...where, cause, error: error?.name, stack: error && framesOf(error) });
    },
    report({ message, metrics = {}, details, ...fields }) {
      const values = Object.entries(metrics).filter(([, value]) => value > 0);
      const Metrics = values.map(([Name]) => ({ Name, Unit: UNITS[Name as keyof Metrics] }));
      const _aws = {
        Timestamp: Date.now(),
        CloudWatchMetrics: [{ Namespace: NAMESPACE, Dimensions: [["agent"]], Metrics }],
      };
      print("INFO", message, {
        ...fields,
        ...details,
        ...Object.fromEntries(values),
        ...(values.length > 0 && { _aws }),
      });
    },
  };
}
