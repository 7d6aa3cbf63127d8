import { createHash } from "node:crypto";
import { afterEach, expect, test, vi } from "vitest";
import { secretsOf } from "../../../infra/secrets.ts";
import { telemetrySettings, telemetryVariables } from "../../../shared/agent/telemetry.ts";
import { otlpExporter } from "../../../shared/aws/otlp.ts";
import { defineAgent } from "../../../shared/index.ts";

afterEach(() => vi.unstubAllGlobals());

const at = (endpoint, more) => ({ OTEL_EXPORTER_OTLP_ENDPOINT: endpoint, ...more });

test.each([
  [at("http://localhost:4318"), "http://localhost:4318/v1/traces"],
  [at(" https://otel.example/api/ "), "https://otel.example/api/v1/traces"],
  [at("https://otel.example/v1/traces"), "https://otel.example/v1/traces"],
  [
    at("https://otel.example", { OTEL_EXPORTER_OTLP_TRACES_ENDPOINT: "https://own.example/in" }),
    "https://own.example/in",
  ],
  [at(""), undefined],
  [at("https://otel.example", { OTEL_SDK_DISABLED: "True" }), undefined],
])("with %j, spans go to %s", (env, url) => {
  expect([telemetrySettings(env)?.url, telemetrySettings(telemetryVariables(env))?.url]).toEqual([url, url]);
});

test.each([
  [at("localhost:4318"), "must be an http or https address"],
  [at("https://me:word@otel.example"), "Put it in OTEL_EXPORTER_OTLP_HEADERS"],
  [at("http://localhost:4317", { OTEL_EXPORTER_OTLP_PROTOCOL: "grpc" }), "usually 4318"],
  [at("http://localhost:4318", { OTEL_EXPORTER_OTLP_TIMEOUT: "5s" }), "a number of milliseconds"],
])("%j is refused", (env, advice) => expect(() => telemetrySettings(env)).toThrow(advice));

test("the headers are a secret of step and tool, and in no function's environment", () => {
  const env = at("https://otel.example", { OTEL_EXPORTER_OTLP_HEADERS: "key=hidden" });
  const kinds = secretsOf(defineAgent({ name: "a" }), env).flatMap(({ name, kind }) =>
    name.startsWith("OTEL") ? kind : [],
  );
  expect([kinds, JSON.stringify(telemetryVariables(env)).includes("hidden")]).toEqual([["model", "tool"], false]);
});

test("a request to CloudWatch is signed for xray, over its headers and its body", async () => {
  const sent = [];
  vi.stubGlobal("fetch", async (url, init) => sent.push({ url, ...init }) && new Response());
  const env = at("https://xray.eu-west-1.amazonaws.com", {
    OTEL_EXPORTER_OTLP_HEADERS: "x-aws-log-group=spans",
    AWS_ACCESS_KEY_ID: "AKID",
    AWS_SECRET_ACCESS_KEY: "secret",
    AWS_SESSION_TOKEN: "token",
  });
  const ports = { secrets: { get: async (_kind, name) => env[name] } };
  const span = { name: "a", traceId: "1".repeat(32), spanId: "2".repeat(16), startMs: 1, endMs: 2, attributes: {} };
  await otlpExporter({ env }, ports, telemetrySettings(env), { agent: "a", name: "step" })([span], undefined);
  const [{ url, headers, body }] = sent;
  expect([url, headers["x-amz-security-token"], headers["x-amz-content-sha256"]]).toEqual([
    "https://xray.eu-west-1.amazonaws.com/v1/traces",
    "token",
    createHash("sha256").update(body).digest("hex"),
  ]);
  expect(headers.authorization).toMatch(
    /Credential=AKID\/\d{8}\/eu-west-1\/xray\/aws4_request, SignedHeaders=content-type;host;.*x-aws-log-group/,
  );
});
