import { WakeloopError } from "../shared/base/errors.ts";
import { readOutput } from "../shared/inspect/output.ts";
import { findTurn, isReference } from "../shared/inspect/reference.ts";
import { readTimeline } from "../shared/inspect/timeline.ts";
import { type OperatorOptions, withStorage } from "./storage.ts";
import { answer, printJson } from "./terminal.ts";
import { readSentPrompt, showOutput, showPrompt } from "./trace-prompt.ts";
import { showTimeline } from "./trace-waterfall.ts";

export interface TraceOptions extends OperatorOptions {
  limit: number;
  before?: string;
  prompt?: string;
  output?: string;
  from?: number;
}

/** A file or a pager has no width, and is given enough for most lines. */
const COLUMNS_IN_PIPE = 200;

export async function trace(given: string, options: TraceOptions): Promise<void> {
  const { prompt, output, from, stage } = options;
  if (from !== undefined && output === undefined)
    throw new WakeloopError("E_BAD_OFFSET", "--from is an offset in a call's output. Name the call with --output.");
  const print = <T>(value: T, show: (value: T) => string): void =>
    options.json ? printJson(value) : answer(show(value));
  await withStorage(options, async (ports, agent) => {
    const turn = isReference(given) ? { ...(await findTurn(ports, agent.name, given)), limit: 1 } : undefined;
    const { session, before, limit } = turn ?? { ...options, session: given };
    if (prompt !== undefined) return print(await readSentPrompt(ports, { agent, stage }, session, prompt), showPrompt);
    if (output !== undefined) return print(await readOutput(ports, agent.name, session, output, { from }), showOutput);
    const timeline = await readTimeline(ports, agent.name, session, { before, limit });
    print(timeline, () => showTimeline(timeline, process.stdout.columns || COLUMNS_IN_PIPE, ports.clock.now()));
  });
}
