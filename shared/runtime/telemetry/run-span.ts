import type { Ports, Telemetry } from "../../base/ports.ts";
import { parseTraceparent, spanIdOf } from "../../base/trace-context.ts";
import type { CallContext } from "../../engine/record.ts";

/** One attempt at a call, which has just ended. */
export interface Run {
  tool: string;
  startMs: number;
  status: string;
}

/** Exports a span for the tool's own work, under that of its call. The outcome is sent on meanwhile. */
export async function traced<Result>(
  { ports, telemetry }: { ports: Ports; telemetry?: Telemetry },
  { session, surroundings }: { session: string; surroundings: CallContext },
  work: (onRun: (run: Run) => void) => Promise<Result>,
): Promise<Result> {
  const parent = parseTraceparent(surroundings.traceparent);
  let exporting: Promise<void> | undefined;
  const onRun = ({ tool, startMs, status }: Run): void => {
    if (!parent?.isSampled) return;
    const ids = { traceId: parent.traceId, spanId: spanIdOf(ports.randomId()), parentId: parent.spanId };
    const error = status === "error" || status === "timeout" ? status : undefined;
    const attributes = { "gen_ai.conversation.id": session, "wakeloop.status": status };
    exporting = telemetry?.send([
      { ...ids, name: `run ${tool}`, startMs, endMs: ports.clock.now(), error, attributes },
    ]);
  };
  try {
    return await work(onRun);
  } finally {
    await exporting;
  }
}
