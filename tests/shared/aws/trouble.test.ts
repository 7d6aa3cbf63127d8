import { once } from "node:events";
import { createServer } from "node:net";
import { SendMessageCommand } from "@aws-sdk/client-sqs";
import { expect, onTestFinished, test } from "vitest";
import { sendJson, serve } from "../../../infra/local/loopback.ts";
import { s3Blobs } from "../../../shared/aws/blobs.ts";
import { sqsClient } from "../../../shared/aws/queue.ts";
import { parameterStore } from "../../../shared/aws/secrets.ts";
import { dynamoTable } from "../../../shared/aws/table.ts";
import { send } from "../../../shared/base/http.ts";
import { systemClock } from "../../../shared/base/time/clock.ts";

/** A service that gives these answers in turn, and then the last one again. */
async function serviceThat(...answers) {
  const requests = [];
  const server = await serve(0, async (request, response) => {
    requests.push(request.resume());
    answers[Math.min(requests.length, answers.length) - 1](response);
  });
  onTestFinished(server.close);
  const env = {
    AWS_ACCESS_KEY_ID: "dummy",
    AWS_SECRET_ACCESS_KEY: "dummy",
    AWS_REGION: "us-east-1",
    AWS_ENDPOINT_URL: server.url,
    WAKELOOP_BUCKET: "bucket",
    WAKELOOP_TABLE: "table",
    WAKELOOP_SECRETS_PATH: "/path",
  };
  return { env, requests };
}

const stall = (response) => response.writeHead(200, { "content-length": 2 }).write("{");
const hangUp = (response) => response.writeHead(200, { "content-length": 2 }).write("{", () => response.destroy());
const xml = (status, text) => (response) => response.writeHead(status).end(text);
const json = (status, value) => (response) => sendJson(response, status, value);

test("a body that stalls is given up, with the SDK and without it", async () => {
  const { env } = await serviceThat(stall);
  await expect(s3Blobs(env, 50).get("key")).rejects.toThrow("nothing came for 0.05 s");
  const sent = sqsClient(env, 50).send(new SendMessageCommand({ QueueUrl: "q", MessageBody: "a" }));
  await expect(sent).rejects.toMatchObject({ name: "TimeoutError", $metadata: { attempts: 3 } });
});

test("half an object is never taken for the whole, and a busy service is asked again", async () => {
  const { env } = await serviceThat(hangUp, xml(503, "<Error><Code>SlowDown</Code></Error>"), xml(200, "whole"));
  expect(`${await s3Blobs(env).get("key")}`).toBe("whole");
});

test("the table's client tries again after a broken reply and a throttle, with a signature each time", async () => {
  const throttle = json(400, { __type: "com.amazonaws.dynamodb.v20120810#ThrottlingException" });
  const { env, requests } = await serviceThat(hangUp, throttle, json(200, { Item: { total: { N: "7" } } }));
  expect(await dynamoTable(env).total({ pk: "a", sk: "b" })).toBe(7);
  const signed = expect.stringMatching(/^AWS4-HMAC-SHA256 Credential=dummy\/\d{8}\/us-east-1\/dynamodb\/.*host;/);
  expect(requests.map(({ headers }) => headers.authorization)).toEqual([signed, signed, signed]);
});

test("a refusal has AWS's name and words, and is not repeated", async () => {
  const s3 = await serviceThat(xml(403, "<Error><Code>AccessDenied</Code><Message>&quot;a&quot;</Message></Error>"));
  await expect(s3Blobs(s3.env).delete("key")).rejects.toMatchObject({ name: "AccessDenied", message: '"a"' });
  const ssm = await serviceThat(json(400, { __type: "com.amazon#AccessDeniedException", Message: "No." }));
  const secret = parameterStore(ssm.env, systemClock).get("model", "KEY");
  await expect(secret).rejects.toMatchObject({ name: "AccessDeniedException", message: "No." });
  expect([s3.requests.length, ssm.requests.length]).toEqual([1, 1]);
});

test("a throttled secret is asked for again, and a garbled one is not quoted", async () => {
  const throttle = json(400, { __type: "ThrottlingException" });
  const { env } = await serviceThat(throttle, json(200, { Parameters: [{ Value: "sesame" }] }), xml(200, "sesame"));
  const secrets = parameterStore(env, systemClock);
  expect(await secrets.get("model", "KEY")).toBe("sesame");
  await expect(secrets.get("model", "OTHER")).rejects.toThrow(/^Parameter Store's answer was not JSON\.$/);
});

test("a listing follows its pages", async () => {
  const { env, requests } = await serviceThat(
    xml(200, "<R><KeyCount>1</KeyCount><Key>a&amp;b</Key><NextContinuationToken>1/+=</NextContinuationToken></R>"),
    xml(200, "<R><Key>c</Key></R>"),
  );
  const keys = [];
  for await (const key of s3Blobs(env).list("log/")) keys.push(key);
  expect(keys).toEqual(["a&b", "c"]);
  expect(requests[1].url).toBe("/bucket/?continuation-token=1%2F%2B%3D&list-type=2&prefix=log%2F");
});

test("a clock that is off is set by AWS's refusal", async () => {
  const date = "Tue, 01 Jan 2030 00:00:00 GMT";
  const skewed = (response) => response.writeHead(403, { date }).end("<Code>RequestTimeTooSkewed</Code>");
  const { env, requests } = await serviceThat(skewed, xml(200, "whole"));
  expect(`${await s3Blobs(env).get("key")}`).toBe("whole");
  expect(requests[1].headers["x-amz-date"]).toMatch(/^20300101T00/);
});

test("a handshake that never ends is given up long before a silence would be", async () => {
  const server = createServer((socket) => socket.resume()).listen(0, "127.0.0.1");
  onTestFinished(() => server.close());
  await once(server, "listening");
  const request = send({
    protocol: "https:",
    host: "127.0.0.1",
    port: server.address().port,
    connectMs: 50,
    timeout: 300_000,
  });
  await expect(request).rejects.toMatchObject({
    name: "TimeoutError",
    message: "no connection was made within 0.05 s",
  });
});
