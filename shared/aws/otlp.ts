import { ROOT_CONTEXT, SpanKind, SpanStatusCode, TraceFlags, trace } from "@opentelemetry/api";
import { parseKeyPairsIntoRecord } from "@opentelemetry/core";
import { JsonTraceSerializer, ProtobufTraceSerializer } from "@opentelemetry/otlp-transformer";
import { defaultResource, resourceFromAttributes } from "@opentelemetry/resources";
import { AlwaysOnSampler, BasicTracerProvider, type ReadableSpan } from "@opentelemetry/sdk-trace-base";
import { Sha256 } from "@smithy/core/checksum";
import { SignatureV4 } from "@smithy/signature-v4";
import type { TelemetrySettings } from "../agent/telemetry.ts";
import type { Ports, Span } from "../base/ports.ts";
import { credentialsOf } from "./config.ts";
import type { Runtime } from "./connect.ts";

// The SDK's own exporters read `process.env`, try again by themselves and cannot sign a body, so the request is made here.
// Nothing is registered globally, which leaves a tool's own use of OpenTelemetry alone.

interface Sender {
  agent: string;
  name: "step" | "tool";
}

export function otlpExporter(
  { env, modelCredentials }: Runtime,
  { secrets }: Ports,
  { url, isJson, headersSecret, xrayRegion }: TelemetrySettings,
  sender: Sender,
): (spans: readonly Span[], signal: AbortSignal) => Promise<void> {
  const record = recorder(env, sender);
  const serializer = isJson ? JsonTraceSerializer : ProtobufTraceSerializer;
  return async (spans, signal) => {
    const body = serializer.serializeRequest(spans.map(record)) as Uint8Array<ArrayBuffer>;
    const given = headersSecret && (await secrets.get(sender.name === "step" ? "model" : "tool", headersSecret));
    const own = Object.entries(parseKeyPairsIntoRecord(given));
    let headers: Record<string, string> = {
      ...Object.fromEntries(own.map(([name, value]) => [name.toLowerCase(), value])),
      "content-type": isJson ? "application/json" : "application/x-protobuf",
    };
    // The error of `fetch` would quote it.
    if (Object.entries(headers).some(([name, value]) => !/^[\w.-]+$/.test(name) || /[^ -~]/.test(value)))
      throw new Error(`${headersSecret} is not of the form name=value,name=value.`);
    if (xrayRegion !== undefined) {
      const credentials = modelCredentials ?? credentialsOf(env);
      const signer = new SignatureV4({ service: "xray", region: xrayRegion, credentials, sha256: Sha256 });
      const { protocol, hostname, host, pathname: path } = new URL(url);
      const signed = await signer.sign({
        method: "POST",
        protocol,
        hostname,
        path,
        headers: { ...headers, host },
        body,
      });
      const { host: _host, ...rest } = signed.headers;
      headers = rest;
    }
    const response = await fetch(url, { method: "POST", headers, body, signal, redirect: "error" });
    await response.body?.cancel();
    if (!response.ok) throw new Error(`The collector answered with HTTP status ${response.status}.`);
  };
}

/** Makes the SDK's span of one that is over, with the ids that the other functions know it by. */
function recorder(env: Runtime["env"], { agent, name }: Sender): (span: Span) => ReadableSpan {
  let [next, made] = [{ traceId: "", spanId: "" }, undefined as ReadableSpan | undefined];
  const nothing = async (): Promise<void> => {};
  const onEnd = (span: ReadableSpan): void => {
    made = span;
  };
  const attributes = {
    "service.name": agent,
    "faas.name": env.AWS_LAMBDA_FUNCTION_NAME ?? name,
    ...parseKeyPairsIntoRecord(env.OTEL_RESOURCE_ATTRIBUTES),
    ...(env.OTEL_SERVICE_NAME && { "service.name": env.OTEL_SERVICE_NAME }),
  };
  const tracer = new BasicTracerProvider({
    resource: defaultResource().merge(resourceFromAttributes(attributes)),
    sampler: new AlwaysOnSampler(),
    idGenerator: { generateTraceId: () => next.traceId, generateSpanId: () => next.spanId },
    spanProcessors: [{ onStart() {}, onEnd, forceFlush: nothing, shutdown: nothing }],
  }).getTracer("wakeloop");

  return ({ traceId, spanId, parentId, ...span }) => {
    next = { traceId, spanId };
    const parent =
      parentId && trace.setSpanContext(ROOT_CONTEXT, { traceId, spanId: parentId, traceFlags: TraceFlags.SAMPLED });
    const options = {
      kind: span.isClient ? SpanKind.CLIENT : SpanKind.INTERNAL,
      startTime: new Date(span.startMs),
      attributes: { ...span.attributes, "error.type": span.error },
    };
    const started = tracer.startSpan(span.name, options, parent || ROOT_CONTEXT);
    if (span.error !== undefined) started.setStatus({ code: SpanStatusCode.ERROR });
    // The functions' clocks may differ.
    started.end(new Date(Math.max(span.startMs, span.endMs)));
    return made as ReadableSpan;
  };
}
