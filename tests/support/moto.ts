import { spawn } from "node:child_process";
import { once } from "node:events";
import { request as forward } from "node:http";
import { buffer } from "node:stream/consumers";
import { serve } from "../../infra/local/loopback.ts";

const PROGRAM = process.env.WAKELOOP_TEST_MOTO;

/** Whether there is a moto to test on. `.ci/run` installs one. */
export function hasMoto() {
  if (!PROGRAM) console.warn("Skipping the tests that need moto. Set WAKELOOP_TEST_MOTO to the path of moto_server.");
  return Boolean(PROGRAM);
}

/**
 * A moto of its own, on loopback. It is not thread-safe, so a proxy passes it one request at a time, long polls aside.
 * `intercept(call, pass)` may change a call's body or its reply, or answer in moto's place.
 */
export async function startMoto(intercept = (call, pass) => pass(call)) {
  const env = { PATH: process.env.PATH, AWS_EC2_METADATA_DISABLED: "true", MOTO_IAM_LOAD_MANAGED_POLICIES: "true" };
  const child = spawn(PROGRAM, ["-H", "127.0.0.1", "-p", "0"], { env, stdio: ["ignore", "ignore", "pipe"] });
  const moto = { log: "", calls: [] };
  const port = await new Promise((resolve, reject) => {
    child.on("error", reject).on("exit", () => reject(new Error(`moto ended: ${moto.log}`)));
    child.stderr.setEncoding("utf8").on("data", (text) => {
      moto.log = (moto.log + text).slice(-20_000);
      const [, found] = /Running on http:\/\/127\.0\.0\.1:(\d+)/.exec(moto.log) ?? [];
      if (found) resolve(found);
    });
  });

  const send = async ({ method, path, headers, body }) => {
    const { "transfer-encoding": _chunked, expect: _expect, ...rest } = headers;
    const options = { host: "127.0.0.1", port, method, path, headers: { ...rest, "content-length": body.length } };
    const [reply] = await once(forward(options).end(body), "response");
    return { status: reply.statusCode, headers: reply.headers, body: await buffer(reply) };
  };
  let line = Promise.resolve();
  const pass = (call) => {
    if (call.action === "ReceiveMessage" && JSON.parse(call.body).WaitTimeSeconds > 0) return send(call);
    const reply = line.then(() => send(call));
    line = reply.catch(() => {});
    return reply;
  };
  const proxy = await serve(0, async (request, response) => {
    const call = callOf(request, await buffer(request));
    moto.calls.push(`${call.service} ${call.action}`);
    const { status, headers, body } = await intercept(call, pass);
    const length = request.method === "HEAD" ? {} : { "content-length": Buffer.byteLength(body) };
    response.writeHead(status, { ...headers, ...length, connection: "keep-alive" }).end(body);
  });

  const credentials = { accessKeyId: "testing", secretAccessKey: "testing" };
  return Object.assign(moto, {
    url: proxy.url,
    /** For an SDK client. */
    config: {
      region: "us-east-1",
      endpoint: proxy.url,
      credentials,
      forcePathStyle: true,
      useQueueUrlAsEndpoint: false,
    },
    /** For a local host, in place of its own table, queues and bucket. */
    endpoints: Object.fromEntries(["DYNAMODB", "SQS", "S3"].map((name) => [`AWS_ENDPOINT_URL_${name}`, proxy.url])),
    env: {
      AWS_REGION: "us-east-1",
      AWS_ACCESS_KEY_ID: credentials.accessKeyId,
      AWS_SECRET_ACCESS_KEY: credentials.secretAccessKey,
      AWS_ENDPOINT_URL: proxy.url,
      AWS_ENDPOINT_URL_S3_FOR_CLOUDFORMATION: proxy.url.replace("127.0.0.1", "localhost"),
      CDK_S3_FORCE_PATH_STYLE: "true",
    },
    async close() {
      child.removeAllListeners("exit").kill("SIGKILL");
      await Promise.all([once(child, "close"), proxy.close()]);
    },
  });
}

function callOf({ method, url: path, headers }, body) {
  const service = /\/([\w-]+)\/aws4_request/.exec(headers.authorization ?? "")?.[1];
  const isForm = headers["content-type"]?.includes("x-www-form-urlencoded");
  const action =
    headers["x-amz-target"]?.split(".").at(-1) ??
    (isForm ? new URLSearchParams(String(body)).get("Action") : `${method} ${path.split("?")[0]}`);
  return { service, action, method, path, headers, body };
}
