import { text } from "node:stream/consumers";
import { setImmediate } from "node:timers/promises";
import { expect, onTestFinished, test, vi } from "vitest";
import { serve } from "../../../infra/local/loopback.ts";
import { s3Blobs } from "../../../shared/aws/blobs.ts";
import { eventBridgeScheduler } from "../../../shared/aws/scheduler.ts";
import { dynamoTable } from "../../../shared/aws/table.ts";
import { overHttp } from "../../../shared/models/http.ts";

const CALLERS = {
  DynamoDB(env) {
    const table = dynamoTable(env);
    return () => table.get({ pk: "a", sk: "b" });
  },
  S3(env) {
    const blobs = s3Blobs(env);
    return () => blobs.get("key");
  },
  Scheduler(env) {
    const scheduler = eventBridgeScheduler(env);
    return () => scheduler.delete("name");
  },
  "a model": (env) => async () =>
    text((await overHttp(new URL(env.AWS_ENDPOINT_URL), { headers: {}, body: "{}" })).body),
};

test.each(Object.keys(CALLERS))("connections to %s are kept between calls, and not across a freeze", async (name) => {
  const [seen, cut] = [new Set(), new Set()];
  let resets = 0;
  const server = await serve(0, (request, response) => {
    if (cut.has(request.socket)) {
      resets += 1;
      return void request.socket.resetAndDestroy();
    }
    seen.add(request.resume().socket);
    response.end("{}");
  });
  onTestFinished(server.close);
  const call = CALLERS[name]({
    AWS_ACCESS_KEY_ID: "dummy",
    AWS_SECRET_ACCESS_KEY: "dummy",
    AWS_REGION: "us-east-1",
    AWS_ENDPOINT_URL: server.url,
    WAKELOOP_BUCKET: "bucket",
    WAKELOOP_TABLE: "table",
    WAKELOOP_SCHEDULE_GROUP: "group",
  });
  // As in a freeze, the wall clock moves and no timer fires.
  vi.useFakeTimers({ toFake: ["Date"] });
  onTestFinished(() => vi.useRealTimers());
  const threeCallsAfter = async (durationMs) => {
    vi.setSystemTime(Date.now() + durationMs);
    await Promise.all([call(), call(), call()]);
    await setImmediate();
  };

  for (const durationMs of [0, 4000, 4000, 4000, 4000]) await threeCallsAfter(durationMs);
  expect(seen.size).toBeLessThanOrEqual(3);
  for (const socket of seen) cut.add(socket);
  await threeCallsAfter(60_000);
  expect(resets).toBe(0);
});
