import type { Environment } from "../model/settings.ts";
import type { Blobs } from "../ports.ts";
import { damaged } from "../storage/format.ts";
import { clientConfig, lazy, setting } from "./config.ts";

/** The SDK's own timeout ends when the headers arrive, so a body that stalls would use up the invocation. */
const DOWNLOAD_MS = 100_000;

export function s3Blobs(env: Environment): Blobs {
  const Bucket = setting(env, "WAKELOOP_BUCKET");
  const s3 = lazy(async () => {
    const { S3Client, ...commands } = await import("./s3-sdk.ts");
    const config = clientConfig(env, "S3", 30_000);
    const client = new S3Client({ ...config, forcePathStyle: config.endpoint !== undefined });
    return { client, ...commands };
  });
  return {
    async put(Key, Body) {
      const { client, PutObjectCommand } = await s3();
      await client.send(new PutObjectCommand({ Bucket, Key, Body }));
    },

    async get(Key) {
      const { client, GetObjectCommand } = await s3();
      const abortSignal = AbortSignal.timeout(DOWNLOAD_MS);
      const { Body } = await client
        .send(new GetObjectCommand({ Bucket, Key }), { abortSignal })
        .catch((error: unknown) => {
          throw error instanceof Error && error.name === "NoSuchKey"
            ? damaged(`The object ${Key}`, "it is missing")
            : error;
        });
      return (await Body?.transformToByteArray()) ?? new Uint8Array();
    },

    async *list(Prefix) {
      const { client, ListObjectsV2Command } = await s3();
      let ContinuationToken: string | undefined;
      do {
        const page = await client.send(new ListObjectsV2Command({ Bucket, Prefix, ContinuationToken }));
        yield* (page.Contents ?? []).flatMap(({ Key }) => Key ?? []);
        ContinuationToken = page.NextContinuationToken;
      } while (ContinuationToken !== undefined);
    },

    async delete(Key) {
      const { client, DeleteObjectCommand } = await s3();
      await client.send(new DeleteObjectCommand({ Bucket, Key }));
    },
  };
}
