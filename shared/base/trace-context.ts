// W3C Trace Context. It is carried with every message and call, so it cannot wait for OpenTelemetry's packages to load.

const TRACEPARENT = /^(?!ff)[\da-f]{2}-(?!0{32})([\da-f]{32})-(?!0{16})([\da-f]{16})-([\da-f]{2})(?:-|$)/;

export interface TraceContext {
  traceId: string;
  spanId: string;
  isSampled: boolean;
}

/** Undefined for whatever is not a valid `traceparent`. */
export function parseTraceparent(header: string | null | undefined): TraceContext | undefined {
  const [, traceId, spanId = "", flags = ""] = TRACEPARENT.exec(header?.trim() ?? "") ?? [];
  return traceId === undefined ? undefined : { traceId, spanId, isSampled: Number.parseInt(flags, 16) % 2 === 1 };
}

export function formatTraceparent({ traceId, spanId, isSampled }: TraceContext): string {
  return `00-${traceId}-${spanId}-${isSampled ? "01" : "00"}`;
}

/** The span of a turn or a call. Every function can tell it from that id, whose end is random. */
export function spanIdOf(id: string): string {
  return id.slice(-16);
}
