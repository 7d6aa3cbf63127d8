import { expect, onTestFinished, test, vi } from "vitest";
import { serve } from "../../infra/local/loopback.ts";
import { s3Blobs } from "../../shared/aws/blobs.ts";

test("a download whose body stalls ends at its deadline", async () => {
  const deadline = new AbortController();
  const timeout = vi.spyOn(AbortSignal, "timeout").mockReturnValue(deadline.signal);
  const server = await serve(0, async (_request, response) => {
    // More than the sockets hold, so the client has the headers by the time that it is written.
    const start = Buffer.alloc(16 * 1024 * 1024);
    response.writeHead(200, { "content-length": start.length + 1 }).write(start, () => deadline.abort());
  });
  onTestFinished(() => timeout.mockRestore());
  onTestFinished(server.close);
  const credentials = { AWS_ACCESS_KEY_ID: "dummy", AWS_SECRET_ACCESS_KEY: "dummy" };
  const env = { ...credentials, AWS_REGION: "us-east-1", AWS_ENDPOINT_URL_S3: server.url, WAKELOOP_BUCKET: "bucket" };
  await expect(s3Blobs(env).get("key")).rejects.toThrow(/aborted/i);
  expect(timeout).toHaveBeenCalledWith(100_000);
});
