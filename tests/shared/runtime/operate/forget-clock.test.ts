import { expect, onTestFinished, test } from "vitest";
import { awsClock } from "../../../../cli/aws-clock.ts";
import { sendJson, serve } from "../../../../infra/local/loopback.ts";

test.each([-240_000, 0, 240_000])(
  "a deletion is timed by AWS's clock, when that is %i ms from ours",
  async (skewMs) => {
    const server = await serve(0, (_request, response) =>
      sendJson(response.setHeader("date", new Date(Date.now() + skewMs).toUTCString()), 200, {}),
    );
    onTestFinished(() => server.close());
    const keys = { AWS_REGION: "us-east-1", AWS_ACCESS_KEY_ID: "test", AWS_SECRET_ACCESS_KEY: "test" };
    const clock = await awsClock({ ...keys, AWS_ENDPOINT_URL: server.url, WAKELOOP_TABLE: "table" }, "test");
    const [beforeMs, deletedAtMs] = [Date.now() + skewMs, clock.now()];
    await clock.sleep(clock.leadMs);
    expect(deletedAtMs).toBeGreaterThanOrEqual(beforeMs);
    expect(deletedAtMs).toBeLessThan(Date.now() + skewMs);
  },
);
