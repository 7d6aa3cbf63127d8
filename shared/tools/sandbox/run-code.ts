import { PARKS, type Parks, SCRIPTED, scriptContextOf } from "../../base/hidden.ts";
import * as is from "../../base/options.ts";
import { defineTool, type Tool, type TurnContext, toolReturn } from "../../index.ts";
import { DEFAULT_LIMITS } from "./limits.ts";
import { MANUAL } from "./manual.ts";

export interface RunCodeOptions {
  /** How long the code may compute. Time that it waits for tools does not count. Defaults to 60. */
  timeoutSeconds?: number;
  /** As on `defineTool`. */
  when?(turn: TurnContext): boolean;
}

const INPUT = { type: "object", properties: { code: { type: "string", pattern: "\\S" } }, required: ["code"] };

/** For loading the sandbox and earlier results, and storing the files. */
const MARGIN_SECONDS = 30;

/** Gives the model `run_code`: JavaScript in a sandbox, with the session's files and the agent's other tools. */
export function runCode(options: RunCodeOptions = {}): Tool {
  is.checkOptions("runCode", options, {
    timeoutSeconds: is.optional(is.positiveNumber(600)),
    when: is.optional(is.aFunction),
  });
  const { timeoutSeconds = DEFAULT_LIMITS.timeoutMs / 1000, when } = options;
  return defineTool({
    ...{ [SCRIPTED]: true },
    name: "run_code",
    description: `Run code, to calculate or to work with files. The person is sent each file that it writes.\n${MANUAL}`,
    input: INPUT,
    when,
    // A run has no effect of its own: it only names the calls that it waits for.
    idempotent: true,
    timeoutSeconds: timeoutSeconds + MARGIN_SECONDS,
    async *run({ code }, ctx) {
      const { runScript } = await import("./sandbox.ts");
      const limits = { ...DEFAULT_LIMITS, timeoutMs: Math.ceil(timeoutSeconds * 1000) };
      const ran = await runScript({ ...(await scriptContextOf(ctx)), code: String(code), limits, signal: ctx.signal });
      for (const { name, bytes, isPicture } of ran.written)
        yield toolReturn(bytes, { category: "file", name, asPicture: isPicture });
      if (ran.kind === "calls") return { [PARKS]: { on: "calls", calls: ran.calls } satisfies Parks };
      if (ran.logs !== "") yield `[Logged]\n${ran.logs.trimEnd()}`;
      if (ran.kind === "failed") throw new Error(ran.problem);
      // Yielded, a long one can be reopened.
      yield ran.text || (ran.written.length === 0 && ran.logs === "" ? "(The code returned nothing.)" : "");
      return undefined;
    },
  });
}
