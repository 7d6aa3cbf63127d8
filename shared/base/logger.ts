import { messageOf, WakeloopError } from "./errors.ts";
import type { Logger, Warning, Where } from "./ports.ts";

/** For a person at a terminal, who may see everything, and wants no line for each step. */
export function plainLogger(print: (text: string) => void): Logger {
  return { warn: (text, { quoted } = {}) => print(quoted === undefined ? text : `${text} ${quoted}`), report() {} };
}

/** Adds `where` to each line. It is read each time, so it may be filled in as the work goes on. */
export function writingAt<Given extends Logger>(ports: Given, where: Where): Given {
  return {
    ...ports,
    warn: (text: string, more?: Warning) => ports.warn(text, { ...where, ...more }),
    report: (report: Parameters<Logger["report"]>[0]) => ports.report({ ...where, ...report }),
  };
}

/** Our own errors and those of AWS and the network hold no one's words. Any other may. */
export function warnOf({ warn }: Pick<Logger, "warn">, text: string, error: unknown): void {
  if (!(error instanceof Error)) warn(text, { quoted: String(error) });
  else if (error instanceof WakeloopError || "$metadata" in error || "syscall" in error)
    warn(`${text} ${messageOf(error)}`);
  else warn(text, { quoted: messageOf(error), error });
}
