import { PREPARE_MS, type Tool } from "../../agent/define-tool.ts";
import { revealAll } from "../../agent/secret.ts";
import { conceal } from "../../base/text/conceal.ts";
import { abridge } from "../../base/text/cut.ts";
import { render } from "../../base/text/render.ts";
import { withTimeout } from "../../base/time/timers.ts";
import type { Prepared } from "../../engine/input.ts";
import type { Changes } from "../../engine/outcome.ts";
import type { CallContext } from "../../engine/record.ts";
import type { SessionRef } from "../../storage/keys.ts";
import { queueName, workerOf } from "../../storage/queue/calls.ts";
import type { WorkMessage } from "../../storage/queue/messages.ts";
import type { Worker } from "./attempt.ts";
import { toolRuntime } from "./runtime.ts";

interface Findings {
  changes?: Changes;
  isDoubtful?: true;
}

/** Runs every tool's `prepare` side by side. It takes no claim, since each may run twice. */
export async function prepareTurn(
  worker: Worker,
  ref: SessionRef,
  { turnId, prepareTry, tools }: Extract<WorkMessage, { kind: "prepare" }>,
): Promise<Prepared> {
  const all = tools.map(async ({ name, surroundings }) => {
    const tool = ownTools(worker).find((known) => known.name === name);
    const end = tool && (await prepareTool(worker, ref, tool, `${turnId}_${name}`, surroundings));
    return { tool: name, ...(end ?? { reason: "the code that was asked does not have this tool" }) };
  });
  const ends = await Promise.all(all);
  const unprepared = ends.flatMap(({ tool, reason }) => (reason === undefined ? [] : { tool, reason }));
  return {
    id: turnId,
    kind: "prepared",
    on: queueName(worker.name),
    tools: ends.flatMap(({ tool, changes }) => (changes === undefined ? [] : { tool, changes })),
    unprepared: unprepared.length > 0 ? unprepared : undefined,
    prepareTry,
    isDoubtful: ends.some(({ isDoubtful }) => isDoubtful) || undefined,
  };
}

/** A worker runs only the tools that are marked for it, whatever its queue holds. */
export function ownTools(worker: Worker): Tool[] {
  return worker.agent.tools.filter(({ name }) => workerOf(worker, name) === worker.name);
}

async function prepareTool(
  { agent, ports }: Worker,
  ref: SessionRef,
  tool: Tool,
  id: string,
  surroundings: CallContext,
): Promise<Findings & { reason?: string }> {
  let secrets: Record<string, string> = {};
  const prepare = async (signal: AbortSignal): Promise<Findings> => {
    secrets = await revealAll(ports.secrets, "tool", tool.secrets);
    const runtime = toolRuntime(tool, { agent, storage: ports, ref, id, surroundings, secrets, signal });
    await tool.prepare?.(runtime.ctx);
    const [changes, { untrusted, isDoubtful }] = [runtime.changes(), runtime.doubts()];
    return { changes, isDoubtful: surroundings.custody && changes && (untrusted ?? isDoubtful) };
  };
  try {
    return await withTimeout(ports.clock, Math.min(PREPARE_MS, tool.timeoutSeconds * 1000), prepare);
  } catch (error) {
    const reason = abridge(conceal(render(error), secrets), 100);
    ports.warn(`The prepare of ${tool.name} failed:`, { quoted: reason });
    return { reason };
  }
}
