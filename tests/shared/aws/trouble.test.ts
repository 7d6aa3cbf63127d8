import { SendMessageCommand } from "@aws-sdk/client-sqs";
import { expect, onTestFinished, test } from "vitest";
import { serve } from "../../../infra/local/loopback.ts";
import { s3Blobs } from "../../../shared/aws/blobs.ts";
import { sqsClient } from "../../../shared/aws/queue.ts";
import { parameterStore } from "../../../shared/aws/secrets.ts";
import { systemClock } from "../../../shared/base/time/clock.ts";

/** A service that gives these answers in turn, and then the last one again. */
async function serviceThat(...answers) {
  let requests = 0;
  const server = await serve(0, async (request, response) => {
    request.resume();
    answers[Math.min(++requests, answers.length) - 1](response);
  });
  onTestFinished(server.close);
  const env = {
    AWS_ACCESS_KEY_ID: "dummy",
    AWS_SECRET_ACCESS_KEY: "dummy",
    AWS_REGION: "us-east-1",
    AWS_ENDPOINT_URL: server.url,
    WAKELOOP_BUCKET: "bucket",
    WAKELOOP_SECRETS_PATH: "/path",
  };
  return env;
}

const stall = (response) => response.writeHead(200, { "content-length": 2 }).write("{");
const hangUp = (response) => response.writeHead(200, { "content-length": 2 }).write("{", () => response.destroy());
const whole = (text) => (response) => response.end(text);

test("a body that stalls is given up, after three tries", async () => {
  const env = await serviceThat(stall);
  const givenUp = { name: "TimeoutError", $metadata: { attempts: 3 } };
  await expect(s3Blobs(env, 50).get("key")).rejects.toMatchObject(givenUp);
  const sent = sqsClient(env, 50).send(new SendMessageCommand({ QueueUrl: "q", MessageBody: "a" }));
  await expect(sent).rejects.toMatchObject(givenUp);
});

test("half an object is never taken for the whole, and is asked for again", async () => {
  const env = await serviceThat(hangUp, whole("whole"));
  expect(`${Buffer.from(await s3Blobs(env).get("key"))}`).toBe("whole");
});

test("a garbled secret is not quoted", async () => {
  const env = await serviceThat(whole("sesame"));
  const secret = parameterStore(env, systemClock).get("model", "KEY");
  await expect(secret).rejects.toThrow(/^Parameter Store's answer was not JSON\.$/);
});
