import { SendMessageCommand } from "@aws-sdk/client-sqs";
import { expect, onTestFinished, test } from "vitest";
import { serve } from "../../../infra/local/loopback.ts";
import { FakeClock } from "../../../infra/memory/clock.ts";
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

const parameters = (...values) => whole(JSON.stringify({ Parameters: values.map((Value) => ({ Value })) }));
const refusal = (type) => (response) => response.writeHead(400).end(JSON.stringify({ __type: type }));
const throttled = Array(3).fill(refusal("ThrottlingException"));

test.each([[["old"]], [[]]])("a process that is throttled keeps %j, and asks again in five minutes", async (old) => {
  const [env, clock] = [await serviceThat(parameters(...old), ...throttled, parameters("new")), new FakeClock()];
  const [secrets, seen] = [parameterStore(env, clock), []];
  for (const waitMs of [0, 300_000, 299_000, 1000]) {
    await clock.tick(clock.now() + waitMs);
    seen.push(await secrets.get("model", "KEY"));
  }
  expect(seen).toEqual([old[0], old[0], old[0], "new"]);
});

test("a secret is not kept through any other failure, nor made up when there is none to keep", async () => {
  const env = await serviceThat(...throttled, parameters("old"), refusal("AccessDeniedException"));
  const clock = new FakeClock();
  const secrets = parameterStore(env, clock);
  await expect(secrets.get("model", "KEY")).rejects.toMatchObject({ name: "ThrottlingException" });
  expect(await secrets.get("model", "KEY")).toBe("old");
  await clock.tick(clock.now() + 300_000);
  await expect(secrets.get("model", "KEY")).rejects.toMatchObject({ name: "AccessDeniedException" });
});
